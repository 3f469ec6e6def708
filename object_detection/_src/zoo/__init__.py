"""Lists the models that users can select by name.

They are this package's own models (the presets), and detectors that others have pretrained.
"""
