"""Uses a model's detections to find likely label errors, and to choose images to label next."""
