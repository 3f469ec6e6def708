"""Augmentations: functions of a `Sample` and a `Random`, with their settings as keywords."""
