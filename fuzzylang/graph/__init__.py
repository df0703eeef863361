"""A model as a graph of arithmetic, and its evaluation in NumPy."""
