"""Benchmarks of this package's speed and accuracy. docs/performance.md has the results."""
