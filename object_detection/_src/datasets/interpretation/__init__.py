"""Decides what the labeller meant, where that takes more than one annotation file to tell."""
