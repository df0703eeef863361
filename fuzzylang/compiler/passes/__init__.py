"""Compiler passes: each takes a graph, and gives an optimised graph, an analysis or a schedule."""
