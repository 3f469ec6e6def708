"""The training loop, its hooks, and evaluation."""
