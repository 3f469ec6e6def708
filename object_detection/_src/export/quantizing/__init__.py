"""Prepares a frozen network for 8-bit quantization, which TFLite's converter then performs."""
