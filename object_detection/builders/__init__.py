"""Config messages in, objects out."""
