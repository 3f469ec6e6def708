"""Builds, simplifies and quantizes the graph of an ONNX export."""
