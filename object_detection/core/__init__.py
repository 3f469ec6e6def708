"""The standard dict keys and the parser base class, at upstream's `core` import paths."""
