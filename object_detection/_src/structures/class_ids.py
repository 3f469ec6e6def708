"""Converts between class ids and the columns of a network's class logits.

A class is identified everywhere by its label-map id, which counts from 1. Only a network's own
tensors (logits, one-hot targets, and the detections that it picks) count classes from 0, as
columns. Wherever data enters or leaves a network, one of these two functions is called.
"""

from typing import Any


def ids_of_columns(columns: Any) -> Any:
    """Converts 0-based logit columns to 1-based class ids. Takes a number, array or tensor."""
    return columns + 1


def columns_of_ids(ids: Any) -> Any:
    """Converts 1-based class ids to 0-based logit columns. Takes a number, array or tensor."""
    return ids - 1
