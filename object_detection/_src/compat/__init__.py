"""The machinery behind the modules that have upstream's import paths."""
