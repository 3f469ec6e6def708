"""Generates the fixtures in tests/released, which are files that earlier releases wrote."""
