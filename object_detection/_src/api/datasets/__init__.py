"""The public `Dataset`, and the adapters that feed it from arrays and from other libraries."""
