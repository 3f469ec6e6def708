"""Reads the user's data sets from files or memory, and joins them into one.

Classes are renamed and selected before the data sets are joined.
"""
