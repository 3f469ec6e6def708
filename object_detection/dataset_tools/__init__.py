"""Upstream's converters to TFRecords. `object-detection prepare` reads more, and checks it."""
