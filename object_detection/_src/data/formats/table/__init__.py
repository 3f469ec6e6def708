"""Reads CSV files with one box in each row."""
