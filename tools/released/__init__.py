"""Stores what the released commits write, for the tests in tests/released."""
