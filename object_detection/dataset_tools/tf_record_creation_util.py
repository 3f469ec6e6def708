"""Opens the shards of a data set for writing."""

import contextlib

import tensorflow as tf


def open_sharded_output_tfrecords(
    exit_stack: contextlib.ExitStack, base_path: str, num_shards: int
) -> list[tf.io.TFRecordWriter]:
    """Returns a writer for each of BASE-00000-of-00010 and so on. The stack closes them."""
    paths = (f"{base_path}-{index:05}-of-{num_shards:05}" for index in range(num_shards))
    return [exit_stack.enter_context(tf.io.TFRecordWriter(path)) for path in paths]
