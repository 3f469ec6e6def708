"""What families share to fit a config to the data and the time budget, without TensorFlow."""
