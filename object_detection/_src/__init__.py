"""The package's private implementation. Any of it may change in any version."""
