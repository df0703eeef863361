"""One model and one data set give one Fit."""
