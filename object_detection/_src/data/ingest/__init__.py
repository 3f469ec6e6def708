"""Matches annotations to images, validates both, and decides a data set's classes."""
