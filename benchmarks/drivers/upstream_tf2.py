"""Upstream's TF2 trainer, made to print a line after every step instead of every hundredth."""

import sys

import tensorflow as tf

from object_detection import model_lib_v2

config, model_dir, steps = sys.argv[1:]
model_lib_v2.LOG_EVERY = 1
tf.get_logger().setLevel("INFO")
with tf.distribute.MirroredStrategy().scope():
    model_lib_v2.train_loop(
        config, model_dir, train_steps=int(steps), use_tpu=False, num_steps_per_iteration=1
    )
