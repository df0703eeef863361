"""Statements to a checked model, reporting every mistake on the way."""
