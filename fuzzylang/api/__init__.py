"""A function for each command. `fuzzylang/__init__.py` imports each module only when it is used."""
