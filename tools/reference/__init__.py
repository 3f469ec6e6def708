"""Writes and reads tests/reference: upstream's numbers for whole models."""
