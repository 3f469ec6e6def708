"""Writes and reads tests/reference, which holds upstream's outputs for whole models."""
