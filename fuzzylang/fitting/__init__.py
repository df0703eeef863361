"""Binding a model to data, fitting it, predicting from it and exporting it, and running many fits at once."""
