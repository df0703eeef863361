"""Looking for better rule bases: annealing proposes them, a quick estimate screens them, the best are weighed."""
