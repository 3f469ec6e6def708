"""The decoder of `tf.train.Example` records, at upstream's import path."""
