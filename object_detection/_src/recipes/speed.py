"""Measures the CPU's matmul throughput, which is used to plan a training run."""

import time

import tensorflow as tf

from object_detection._src.base.runtime import has_fast_bfloat16

_MATRIX_SIDE = 1024
# Longer than a container's scheduling period, so that a limit on its processor time shows.
_ROUND_SECONDS = 0.15
_ROUNDS = 3


def measure_gflops(*, mixed_precision: bool) -> float:
    """Returns the CPU's GFLOP/s on a large matmul, in the precision that training would use."""
    dtype = tf.float32
    if mixed_precision and has_fast_bfloat16():
        dtype = tf.bfloat16
    with tf.device("CPU"):
        matrix = tf.ones([_MATRIX_SIDE, _MATRIX_SIDE], dtype)
        tf.matmul(matrix, matrix)  # The first call also generates the kernel.
        # A shared machine's speed varies, and a plan for its best moments would overrun.
        return min(_measure_once(matrix) for _ in range(_ROUNDS))


def _measure_once(matrix: tf.Tensor) -> float:
    """Multiplies `matrix` by itself repeatedly for `_ROUND_SECONDS`, and returns the GFLOP/s."""
    started = time.perf_counter()
    products = 0
    while time.perf_counter() - started < _ROUND_SECONDS:
        tf.matmul(matrix, matrix)
        products += 1
    return products * 2 * _MATRIX_SIDE**3 / 1e9 / (time.perf_counter() - started)
