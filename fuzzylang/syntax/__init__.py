"""Parses .fbl text into statements, and prints statements as text. Nothing here knows what a name means."""
