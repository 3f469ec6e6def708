"""A self-test for pretrained COCO detectors: detecting a stop sign in a synthetic image.

The test runs when downloaded weights are first used. Weights can load without error and still give
wrong results, if our input normalization, class order or box coder differs from that used in their
training. Only running the model reveals this.
"""

import contextlib
import math
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from object_detection._src.base.errors import UserError
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.ops.graphs import traced
from object_detection._src.structures.boxes import iou

MIN_SCORE = 0.3
MIN_IOU = 0.7

_STOP_SIGN = "stop sign"
# Neither square nor centred, so that swapped axes and wrong padding move the box.
_HEIGHT = 480
_WIDTH = 640
_SIGN_TOP = 60
_SIGN_LEFT = 340
_SIGN_SIDE = 200
_MARKER = "found_the_stop_sign"  # An empty file beside the checkpoint, in the cache.


class FailedWeightsError(UserError):
    """Raised if a pretrained detector fails its self-test, which is to detect a drawn stop sign."""


class Sighting(NamedTuple):
    """The score and IoU of a detector's top stop sign detection. Both are 0 if it found none."""

    score: float
    iou: float  # With the box of the sign that was drawn.

    @property
    def passes(self) -> bool:
        return self.score >= MIN_SCORE and self.iou >= MIN_IOU


def is_proven(prefix: str) -> bool:
    """Returns whether the cached checkpoint at `prefix` has already passed the stop sign test."""
    return Path(prefix).with_name(_MARKER).exists()


def prove(name: str, model: Model, class_names: Mapping[int, str], prefix: str) -> None:
    """Tests that a detector finds a stop sign in a synthetic image.

    On success, an empty file is written beside the checkpoint, so that the test need not run again.

    Args:
        name: The detector's name, for the error.
        model: The detector, with its pretrained weights loaded.
        class_names: The detector's class names by id.
        prefix: The path prefix of the detector's checkpoint in the download cache.

    Raises:
        FailedWeightsError: If the detector misses or misplaces the sign.
    """
    sighting = look_for_stop_sign(model, class_names)
    if not sighting.passes:
        raise FailedWeightsError(
            f"The pretrained weights of {name} failed a self-test, in which the model must detect "
            f"a drawn stop sign. The best detection has a score of {sighting.score:.2f} and an "
            f"IoU of {sighting.iou:.2f}, but needs at least {MIN_SCORE} and {MIN_IOU}. Either the "
            "download is damaged, or this package loads it incorrectly. Please report this, and "
            "choose another model. To fine-tune from these weights anyway, give the checkpoint "
            f"{prefix} instead of the model's name."
        )
    with contextlib.suppress(OSError):  # With a read-only cache, the check runs on every use.
        Path(prefix).with_name(_MARKER).touch()


def look_for_stop_sign(model: Model, class_names: Mapping[int, str]) -> Sighting:
    """Runs a detector on a synthetic image, and returns the score and IoU of its top stop sign."""
    image = tf.constant(draw_scene())
    detect = traced(
        lambda pixels: model.detector.postprocess(model.outputs_for(pixels)),
        tf.TensorSpec.from_tensor(image),
    )
    found = detect(image).of_image(0)
    sign = np.array([[_SIGN_TOP, _SIGN_LEFT, _SIGN_TOP + _SIGN_SIDE, _SIGN_LEFT + _SIGN_SIDE]])
    for row, class_id in enumerate(found.classes.tolist()):
        if class_names.get(class_id) == _STOP_SIGN:
            box = found.boxes[[row]] * [_HEIGHT, _WIDTH, _HEIGHT, _WIDTH]
            return Sighting(float(found.scores[row]), iou(box, sign).item())
    return Sighting(score=0.0, iou=0.0)


def draw_scene() -> NDArray[np.uint8]:
    """Draws the test image, a stop sign on a pole against sky and grass, as RGB [480, 640, 3]."""
    sky = np.linspace((95, 150, 220), (205, 222, 240), _HEIGHT).astype(np.uint8)
    image = Image.fromarray(np.repeat(sky[:, np.newaxis], _WIDTH, axis=1))
    draw = ImageDraw.Draw(image)
    x = _SIGN_LEFT + _SIGN_SIDE / 2
    y = _SIGN_TOP + _SIGN_SIDE / 2
    draw.rectangle((0, 0.82 * _HEIGHT, _WIDTH, _HEIGHT), fill=(88, 122, 66))
    draw.rectangle((x - 6, y, x + 6, 0.95 * _HEIGHT), fill=(120, 120, 125))
    radius = _SIGN_SIDE / 2 / math.cos(math.pi / 8)  # To the octagon's corners.
    draw.regular_polygon((x, y, radius), 8, fill=(240, 240, 240))
    draw.regular_polygon((x, y, 0.94 * radius), 8, fill=(190, 22, 30))
    font = ImageFont.load_default(0.32 * _SIGN_SIDE)
    draw.text((x, y), "STOP", fill=(245, 245, 245), font=font, anchor="mm", stroke_width=2)
    return np.asarray(image)
