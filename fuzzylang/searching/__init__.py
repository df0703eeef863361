"""Searching for better rule bases: annealing proposes them, a rough evidence screens them, the best are fitted."""
