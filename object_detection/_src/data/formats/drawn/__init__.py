"""Turns the shapes, brush strokes and points drawn in a labelling tool into objects."""
