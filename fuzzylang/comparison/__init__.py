"""Fits on the same rows, their baselines, their ranking and its warnings; saved fits."""
