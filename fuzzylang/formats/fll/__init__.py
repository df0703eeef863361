"""fuzzylite's .fll files."""
