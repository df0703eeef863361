"""A checked model to Numba source, and that to a kernel."""
