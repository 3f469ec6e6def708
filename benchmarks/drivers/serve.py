"""Calls a SavedModel on one image, as a user's script would, with nothing but TensorFlow."""

import itertools
import sys

import tensorflow as tf

detect = tf.saved_model.load(sys.argv[1])
image = tf.io.decode_jpeg(tf.io.read_file(sys.argv[2]))[tf.newaxis]
for step in itertools.count(1):
    detect(image)["detection_boxes"].numpy()
    print(f"Step {step}", flush=True)
