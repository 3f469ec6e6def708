"""Upstream's evaluators, under their own names."""
