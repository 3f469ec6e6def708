"""An export that needs no training, and whose scores a test sets by an image's colour."""

import json

import numpy as np
import onnx
from PIL import Image

from object_detection._src.artifacts.card import KEY

_GRAPH = """
<ir_version: 8, opset_import: ["": 13]>
colors (uint8[1, H, W, 3] image) => (
    float[1, 3, 4] detection_boxes, float[1, 3] detection_scores,
    float[1, 3] detection_classes, float[1] num_detections
) <float most = {255.0}> {
    detection_boxes = Constant <value = float[1, 3, 4] {
        0.1, 0.1, 0.4, 0.4,  0.5, 0.5, 0.9, 0.9,  0.1, 0.6, 0.4, 0.9
    }> ()
    detection_classes = Constant <value = float[1, 3] {1.0, 2.0, 3.0}> ()
    num_detections = Constant <value = float[1] {3.0}> ()
    pixels = Cast <to = 1> (image)
    levels = ReduceMax <axes = [1, 2], keepdims = 0> (pixels)
    detection_scores = Div (levels, most)
}
"""


def write_color_detector(
    path="model.onnx", *, family="anchor_free", config="", has_card=True, **card
):
    """Red's level is a cat's score, green's a dog's and blue's a bird's."""
    model = onnx.parser.parse_model(_GRAPH)
    resizer = "image_resizer { fixed_shape_resizer { height: 64 width: 64 } }"
    values = {
        "version": 1,
        "names": {1: "cat", 2: "dog", 3: "bird"},
        "record_names": {},
        "config": f"model {{ {family} {{ num_classes: 3 {resizer} }} }} {config}",
    }
    if has_card:
        model.metadata_props.add(key=KEY, value=json.dumps(values | card))
    onnx.save(model, str(path))
    return str(path)


def scoring(*, cat=0.0, dog=0.0, bird=0.0, seed=0):
    """Returns an image with these scores. Images of two seeds look different."""
    pattern = np.random.default_rng(seed).random((6, 8, 1))
    pixels = pattern / pattern.max() * [cat, dog, bird] * 255
    return Image.fromarray(pixels.round().astype(np.uint8)).resize((96, 72), Image.NEAREST)
