"""Holds the data classes and file helpers that all annotation writers share."""
