"""Converts between class ids and the columns of a network's class logits.

A class is identified everywhere by its label-map id, which counts from 1. The only exceptions are a
network's own tensors: its logits, its one-hot targets and its raw detections. They identify a class
by its column in the logits, which counts from 0. The two functions in this module convert between
ids and columns wherever data enters or leaves a network.
"""

from typing import Any


def ids_of_columns(columns: Any) -> Any:
    """Converts 0-based logit columns to 1-based class ids. Takes a number, array or tensor."""
    return columns + 1


def columns_of_ids(ids: Any) -> Any:
    """Converts 1-based class ids to 0-based logit columns. Takes a number, array or tensor."""
    return ids - 1
