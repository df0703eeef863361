"""Spreadsheets as people save them, read into the rows that a model is scored on."""
