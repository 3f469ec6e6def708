"""What the installed `object-detection` command calls."""

from object_detection._src.cli.verbs import main

__all__ = ["main"]
