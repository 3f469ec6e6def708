"""Defines the stored formats (run folders, prepared data, export metadata) and their migrations."""
