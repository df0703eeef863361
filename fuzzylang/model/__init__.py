"""A checked model as frozen data, and the catalogues of what the language offers."""
