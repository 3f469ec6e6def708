"""Images and videos in, detections and drawings out, without TensorFlow."""
