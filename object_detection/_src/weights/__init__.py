"""Finds, reads and writes checkpoints, in upstream's key layouts."""
