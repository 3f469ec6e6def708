"""Augmentations that users write in Python: functions on arrays, and Albumentations pipelines."""
