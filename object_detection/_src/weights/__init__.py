"""Finds, downloads, reads and writes checkpoints, whose keys follow upstream's layouts."""
