"""Rounds a layer's weights so that their rounding errors cancel (GPTQ, Frantar et al. 2023).

The weights are rounded one after another. Because a layer's inputs are correlated, each rounding
error can be offset by adjusting the weights that are not rounded yet. The results stay in float32,
but have exactly the values that ONNX Runtime's quantizer can later store as integers.
"""

import numpy as np

from object_detection._src.export.onnx_graphs.statistics import Floats

# Weights have 7 bits. An x86 processor without VNNI sums pairs of products in 16 bits, and with
# 8-bit weights those sums overflow, so that the same file would give worse results there.
MAX_LEVEL = 64
# The share of the mean variance that is added to each input's. It keeps the rounding from relying
# on correlations that only the calibration images have.
_DAMPING = 0.01
_BLOCK_ROWS = 64  # The errors of this many rows are passed on in one matrix product.


def rounded(kernel: Floats, moments: Floats) -> Floats:
    """Rounds a kernel [K, N] to 7-bit levels with GPTQ, and returns the result as floats.

    Each of the N output channels has its own scale.

    Args:
        kernel: The weights from K inputs to N outputs.
        moments: [K, K]: the sum of `x.T @ x` over the layer's inputs `x` [rows, K].
    """
    peaks = np.abs(kernel).max(axis=0)
    scales = np.where(peaks > 0, peaks / MAX_LEVEL, 1)
    order = np.argsort(-np.diagonal(moments), kind="stable")  # The largest inputs come first.
    exact = kernel[order] / scales
    feedback = _feedback(moments[np.ix_(order, order)])
    # The quantizer derives each scale from the largest weight, so that weight must not move.
    is_peak = np.abs(kernel[order]) == peaks
    lowest = np.where(is_peak, exact.round(), -MAX_LEVEL)
    highest = np.where(is_peak, exact.round(), MAX_LEVEL)

    levels = np.empty_like(exact)
    errors = np.empty_like(exact)
    for start in range(0, len(exact), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        targets = exact[block] + feedback[block, :start] @ errors[:start]
        for row, target in enumerate(targets, start):
            target += feedback[row, start:row] @ errors[start:row]
            levels[row] = target.round().clip(lowest[row], highest[row])
            errors[row] = exact[row] - levels[row]
    return (levels * scales)[np.argsort(order)]


def _feedback(moments: Floats) -> Floats:
    """Returns GPTQ's error feedback weights, as a lower triangular matrix [K, K].

    Entry [i, j] is the share of kernel row j's rounding error that is added to the later row i.

    The weights come from an LDL decomposition, which is equivalent to GPTQ's updates and needs no
    matrix inverse (Chee et al. 2023).
    """
    damped = moments.astype(np.float64)
    damped[np.diag_indices_from(damped)] += _DAMPING * np.diagonal(damped).mean() or 1.0
    upper = np.linalg.cholesky(damped[::-1, ::-1])[::-1, ::-1]
    return np.ascontiguousarray((upper / np.diagonal(upper)).T, np.float32)
