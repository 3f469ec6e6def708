"""Divides a data set into training and evaluation images that share no picture."""
