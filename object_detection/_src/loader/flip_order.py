"""Finds which of a model's keypoints swap places when an image is mirrored."""

from typing import Any

from object_detection._src.config.augmentations import flips_in
from object_detection._src.config.model_block import keypoint_names
from object_detection._src.structures.skeleton import Skeleton


def keypoint_flip_order(config: Any) -> list[int]:
    """Returns the order of a pipeline config's keypoints after a flip, or [] if none is known.

    The config's `keypoint_flip_permutation` is used if set. Otherwise the order is derived from
    keypoint names such as "left_eye" and "right_eye".
    """
    for flip in flips_in(config.train_config):
        if flip.keypoint_flip_permutation:
            return list(flip.keypoint_flip_permutation)
    return Skeleton(tuple(keypoint_names(config))).flip_permutation or []
