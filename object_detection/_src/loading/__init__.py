"""Opens a model in any stored format, or by name, behind one `Runner`."""
