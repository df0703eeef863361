"""Turns statements into a checked model, and reports all their mistakes in one pass."""
