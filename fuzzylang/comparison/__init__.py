"""Comparing fits on the same rows: baselines, the ranking, checks and warnings, descriptions of terms, saved fits."""
