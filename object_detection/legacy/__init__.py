"""Upstream's legacy `train` and `eval` scripts, and the functions that those scripts call."""
