"""The detection models: a folder for each family, and what the families share."""
