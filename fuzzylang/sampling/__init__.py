"""The integral of a likelihood over the unit cube. Nothing here knows about fuzzy logic."""
