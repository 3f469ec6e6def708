"""Tools that run a frozen graph on TFRecords, and write copies with the detections added."""
