"""Reads and writes annotation formats, with one module per format. `registry` lists them."""
