"""A checked model to a graph of nodes, that graph through passes, and the result as Numba, C or Python."""
