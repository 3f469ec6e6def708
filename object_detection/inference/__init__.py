"""Upstream's tools that run a frozen graph on TFRecords, and store the detections in them."""
