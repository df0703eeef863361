"""The user's files and our own: reading, and writing atomically."""
