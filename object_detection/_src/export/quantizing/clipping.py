"""Chooses an activation's 8-bit range from a histogram of its values.

Outliers are clipped, because a range that included them would round all other values coarsely.
"""

import numpy as np

from object_detection._src.export.quantizing.graphs import Floats

BINS = 512
HARD_SWISH_FLOOR = -3.0  # Hard swish maps every lower input to 0.
# The candidates for each end of a range, as fractions of the extreme value at that end.
_CLIP_FRACTIONS = np.linspace(0.2, 1, 17)


def bin_centers(span: Floats) -> Floats:
    """Returns the centres of the histogram's bins over `span`, which is (low, high)."""
    return span[0] + (np.arange(BINS, dtype=np.float32) + 0.5) * (span[1] - span[0]) / BINS


def best_range(values: Floats, counts: Floats) -> tuple[float, float]:
    """Returns the 8-bit range that minimizes the squared error of rounding plus clipping.

    `values` are a histogram's bin centres, and `counts` are the bins' counts.
    """
    low_grid, high_grid = np.meshgrid(
        _CLIP_FRACTIONS * min(values[0], 0), _CLIP_FRACTIONS * values[-1]
    )
    lows = low_grid.ravel()
    highs = high_grid.ravel()
    clipped_off = values - values.clip(lows[:, np.newaxis], highs[:, np.newaxis])
    clipping_errors = clipped_off**2 @ counts
    # Rounding to a step of s has a mean squared error of s**2 / 12.
    rounding_errors = counts.sum() * ((highs - lows) / 255) ** 2 / 12
    best = np.argmin(clipping_errors + rounding_errors)
    return float(lows[best]), max(float(highs[best]), 1e-3)
