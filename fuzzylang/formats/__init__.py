"""Imports and exports the files of MATLAB, jFuzzyLogic and fuzzylite, and converts to .fbl, C and Python."""
