"""Upstream's oldest entry points."""
