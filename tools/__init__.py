"""Developer scripts that generate configs, test fixtures and reference values."""
