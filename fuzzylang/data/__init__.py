"""Reads spreadsheets, as people save them, and data frames into the rows that a model is scored on."""
