"""Config messages to detectors, and to the parts that families share."""
