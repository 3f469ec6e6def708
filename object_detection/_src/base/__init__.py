"""Errors, findings, file access, input limits and console output, which every layer uses."""
