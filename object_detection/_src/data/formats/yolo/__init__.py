"""Reads and writes YOLO label files, and the YAML file that describes a YOLO data set."""
