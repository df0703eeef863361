"""Text to statements. Nothing here knows what a name means."""
