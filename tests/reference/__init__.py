"""A plain NumPy interpreter of the language. It shares no arithmetic with the product, which is tested against it."""
