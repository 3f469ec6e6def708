"""Implements `inspect`: an HTML page that shows a data set and its likely label mistakes."""
