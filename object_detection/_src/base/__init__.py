"""Errors, findings, files, limits and the console, for every layer."""
