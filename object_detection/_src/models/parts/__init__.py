"""The necks, heads, losses and base classes that several detector architectures share."""
