"""Lists the presets and pretrained detectors that users can select by name."""
