"""Writes the folders and graphs of upstream's export scripts."""
