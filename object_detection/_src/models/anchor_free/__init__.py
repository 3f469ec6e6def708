"""A one-stage detector with one box per location."""
