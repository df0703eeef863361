"""The evidence: a likelihood's integral over a standard normal prior. Nothing here knows about fuzzy logic."""
