"""Reads each source of labelled images, applies the class options, and joins several sources."""
