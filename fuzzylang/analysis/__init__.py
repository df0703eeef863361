"""Analyses of models and fits: criteria, validation, prediction, explanation, sensitivity, power and simulation."""
