"""Passes: each takes a graph, and gives a better one or a plan for working it out."""
