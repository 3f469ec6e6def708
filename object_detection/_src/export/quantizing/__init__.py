"""Readies a frozen network for 8 bits. TFLite's converter then does the rounding."""
