"""Finds, downloads, reads and writes checkpoints, which use the same keys as upstream's."""
