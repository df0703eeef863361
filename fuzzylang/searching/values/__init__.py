"""The search over rules that conclude values, lines or classes, on terms that it may cut for itself."""
