"""A model's prediction as C or Python source that runs without fuzzylang."""
