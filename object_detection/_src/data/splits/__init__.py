"""Splits a data set for training and evaluation, so that no image or duplicate is in both."""
