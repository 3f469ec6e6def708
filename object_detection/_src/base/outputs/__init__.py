"""Writes output so that it is complete or absent, and never replaces a user's file."""
