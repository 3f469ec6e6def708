"""Implements training and data preparation, for `fit` and the commands `train` and `prepare`."""
