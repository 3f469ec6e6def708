"""Implements `fit` and the commands `train` and `prepare`: from labelled images to a run."""
