"""Upstream's tools that add a frozen graph's detections to records."""
