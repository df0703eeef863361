"""Back ends. They print what the passes decided, and name things by index: the user's text never becomes code."""
