"""Opens the shards of a TFRecord data set for writing."""

import contextlib

import tensorflow as tf


def open_sharded_output_tfrecords(
    exit_stack: contextlib.ExitStack, base_path: str, num_shards: int
) -> list[tf.io.TFRecordWriter]:
    """Returns one writer per shard, for files named like `base_path`-00000-of-00010.

    The writers are closed when `exit_stack` exits.
    """
    paths = (f"{base_path}-{index:05}-of-{num_shards:05}" for index in range(num_shards))
    return [exit_stack.enter_context(tf.io.TFRecordWriter(path)) for path in paths]
