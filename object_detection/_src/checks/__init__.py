"""Checks that run before the first training step. They report problems, and change nothing."""
