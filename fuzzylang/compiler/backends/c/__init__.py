"""A model's prediction as C99 that runs without fuzzylang."""
