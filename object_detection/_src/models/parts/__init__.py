"""The necks, heads, losses and base classes that several families share."""
