"""MATLAB's .fis files."""
