"""Prepares a frozen network for 8-bit quantization, which TFLite or ONNX Runtime then performs."""
