"""Annotations in, records out."""
