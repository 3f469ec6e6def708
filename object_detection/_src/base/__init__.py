"""Utilities for the whole package: errors, warnings, file access, size limits and logging."""
