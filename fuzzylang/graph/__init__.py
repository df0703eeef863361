"""A model as a graph of arithmetic: lowering, printing, and NumPy evaluation of rules, priors and likelihoods."""
