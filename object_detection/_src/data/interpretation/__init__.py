"""Resolves ambiguous annotations by looking at the images and at other annotation files."""
