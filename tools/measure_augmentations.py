"""Records statistics of upstream's random geometric augmentations, for tests to compare with.

Each augmentation config in `CASES` is applied to one test image many times. The quantiles of each
statistic, such as the output's height or a box's position, are written to the file `TABLE`. The
tests import `CASES` and `measure` from here, to compute the same statistics for this package.

Run this file as a script, in upstream's TF2 environment, which `tools/environments.py` creates:

    UPSTREAM/tf2/bin/python tools/measure_augmentations.py

The script imports nothing from this project, because upstream's package is also named
`object_detection`.
"""

import importlib
import types
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from numpy.typing import NDArray

TABLE = Path(__file__).parents[1] / "tests" / "support" / "augmentation_quantiles.tsv"
LEVELS = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
_DRAWS = 4000
_ABSENT = -999.0  # Stands for each measure of an object that was dropped.

_UPSTREAM_MODULES = (
    "builders.preprocessor_builder",
    "core.preprocessor",
    "protos.preprocessor_pb2",
    "utils.autoaugment_utils",
)

_SIZE = (96, 128)
_BOXES = ((8, 10, 48, 42), (40, 64, 88, 120), (66, 20, 80, 38))  # ymin, xmin, ymax, xmax in pixels.
_CROP = "min_object_covered: 0.5 min_area: 0.2 max_area: 0.6 overlap_thresh: 0.6 random_coef: 0.2"
_SHAPE = "min_aspect_ratio: 0.6 max_aspect_ratio: 1.8"
_PAD = "min_padded_size_ratio: [0.8, 1.2] max_padded_size_ratio: [1.5, 2.5]"
_JITTER_MODES = (
    *("DEFAULT", "EXPAND", "SHRINK"),
    *("EXPAND_SYMMETRIC", "SHRINK_SYMMETRIC", "EXPAND_SYMMETRIC_XY", "SHRINK_SYMMETRIC_XY"),
)
# The settings of each case, by the augmentation's name.
_SETTINGS = {
    "random_horizontal_flip": ["", "probability: 0.25"],
    "random_vertical_flip": ["probability: 0.25"],
    "random_rotation90": ["probability: 0.75"],
    "random_image_scale": ["", "min_scale_ratio: 0.3 max_scale_ratio: 0.9"],
    "random_downscale_to_target_pixels": [
        "random_coef: 0.25 min_target_pixels: 2000 max_target_pixels: 15000"
    ],
    "resize_image": ["new_height: 60 new_width: 150"],
    "random_resize_method": ["target_height: 60 target_width: 150"],
    "random_self_concat_image": [
        "concat_vertical_probability: 0.25 concat_horizontal_probability: 0.65"
    ],
    "random_crop_image": ["", f"{_CROP} {_SHAPE} clip_boxes: false"],
    "random_crop_to_aspect_ratio": ["", "aspect_ratio: 3 overlap_thresh: 0.6 clip_boxes: false"],
    "random_pad_image": [
        "",
        "min_image_height: 120 min_image_width: 100 max_image_height: 150 max_image_width: 300 "
        "pad_color: [200, 100, 50]",
    ],
    "random_absolute_pad_image": ["max_height_padding: 40 max_width_padding: 90"],
    "random_crop_pad_image": [
        "",
        f"{_CROP} {_SHAPE} {_PAD} clip_boxes: false pad_color: [200, 100, 50]",
        "min_padded_size_ratio: [0, 0] max_padded_size_ratio: [1, 1]",
    ],
    "ssd_random_crop": ["", f"operations {{ {_CROP} {_SHAPE} }}"],
    "ssd_random_crop_pad": ["", f"operations {{ {_CROP} {_SHAPE} {_PAD} pad_color_g: 200 }}"],
    "ssd_random_crop_fixed_aspect_ratio": [
        "",
        f"aspect_ratio: 0.6 operations {{ {_CROP} clip_boxes: false }}",
    ],
    "ssd_random_crop_pad_fixed_aspect_ratio": [
        "",
        f"aspect_ratio: 2 operations {{ {_CROP} {_SHAPE} clip_boxes: false }}",
        f"aspect_ratio: 0.7 {_PAD} operations {{ {_CROP} {_SHAPE} }}",
    ],
    "random_square_crop_by_scale": ["", "max_border: 10 scale_min: 0.3 scale_max: 1 num_scales: 3"],
    "random_scale_crop_and_pad_to_square": ["output_size: 100", "output_size: 64 scale_min: 1.2"],
    "random_jitter_boxes": [f"ratio: 0.4 jitter_mode: {mode}" for mode in _JITTER_MODES],
    "random_black_patches": ["", "max_black_patches: 2 probability: 0.8 size_to_image_ratio: 0.5"],
    "autoaugment_image": [""],
}
CASES = [f"{name} {{ {text} }}" for name, texts in _SETTINGS.items() for text in texts]

# An image [H, W, 3], boxes [N, 4] as fractions (ymin, xmin, ymax, xmax), and classes [N] from 1.
Scene = tuple[NDArray[Any], NDArray[Any], NDArray[Any]]


def scene(case: str) -> Scene:
    """Returns the test image for the augmentation config `case`, with its boxes and classes.

    The image shows a red, a green and a blue rectangle on a dark background. Their classes are 1, 2
    and 3.
    """
    # Upstream's AutoAugment keeps a sliver of an object that it pushes out of view, and we do not.
    margin = 104 if case.startswith("autoaugment") else 0
    size = np.add(_SIZE, 2 * margin)
    boxes = np.add(_BOXES, margin)
    image = np.full((*size, 3), 40, np.float32)
    for channel, (top, left, bottom, right) in enumerate(boxes):
        image[top:bottom, left:right, channel] = 255
    classes = np.arange(1, len(boxes) + 1, dtype=np.int32)
    return image, (boxes / np.tile(size, 2)).astype(np.float32), classes


def measure(results: Iterable[Scene]) -> dict[str, NDArray[np.float64]]:
    """Measures augmented images: their size, mean colour, object count and box coordinates.

    Returns an array for each statistic's name, with one value for each image. Lengths are in
    pixels, and colours are from 0 to 255.
    """
    rows = [_measures(*map(np.asarray, result)) for result in results]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _measures(image: NDArray[Any], boxes: NDArray[Any], classes: NDArray[Any]) -> dict[str, float]:
    height, width = image.shape[:2]
    values = {"height": height, "width": width, "aspect_percent": 100 * width / height}
    values |= {"red": image[..., 0].mean(), "green": image[..., 1].mean()}
    values["objects_percent"] = 100 * len(boxes) / len(_BOXES)
    for label in range(1, len(_BOXES) + 1):
        own = boxes[classes == label] * [height, width, height, width]
        top, left, bottom, right = own[-1] if len(own) else np.zeros(4)
        lengths = {"top": top, "left": left, "height": bottom - top, "width": right - left}
        values |= {f"{name}_{label}": x if len(own) else _ABSENT for name, x in lengths.items()}
    return values


def _upstream(case: str) -> Callable[[], Scene]:
    builder, preprocessor, protos, policies = (
        importlib.import_module(f"object_detection.{name}") for name in _UPSTREAM_MODULES
    )
    # AutoAugment needs tf.contrib, whose image functions moved to TensorFlow Addons.
    vars(policies).update(
        contrib_image=importlib.import_module("tensorflow_addons.image"),
        contrib_training=types.SimpleNamespace(HParams=types.SimpleNamespace),
    )
    keys = ("image", "groundtruth_boxes", "groundtruth_classes")
    with tf.Graph().as_default():  # In a tf.function, some of them give empty results.
        tf.compat.v1.set_random_seed(0)
        step = builder.build(text_format.Parse(case, protos.PreprocessingStep()))
        image, boxes, classes = scene(case)
        inputs = [
            tf.compat.v1.placeholder_with_default(image[np.newaxis], [1, None, None, 3]),
            tf.compat.v1.placeholder_with_default(boxes, [None, 4]),
            tf.compat.v1.placeholder_with_default(classes, [None]),
        ]
        tensors = dict(zip(keys, inputs, strict=True), groundtruth_weights=tf.ones(len(classes)))
        result = preprocessor.preprocess(tensors, [step])
        outputs = result[keys[0]][0], result[keys[1]], result[keys[2]]
        return tf.compat.v1.Session().make_callable(outputs)


def main() -> None:
    tf.compat.v1.disable_control_flow_v2()  # With it, seeded branches draw the same numbers.
    lines = []
    for case in CASES:
        print(case, flush=True)
        draw = _upstream(case)
        lines.append(f"# {case}")
        for name, values in measure(draw() for _ in range(_DRAWS)).items():
            quantiles = np.quantile(values, LEVELS, method="nearest")
            lines.append("\t".join([name, *(f"{round(x, 1):g}" for x in quantiles)]))
    TABLE.write_text("\n".join(lines) + "\n")


def read_table() -> dict[str, dict[str, NDArray[np.float64]]]:
    """Returns upstream's stored quantiles (at `LEVELS`), by test case and by statistic."""
    table: dict[str, dict[str, NDArray[np.float64]]] = {}
    for block in TABLE.read_text().split("# ")[1:]:
        case, *rows = block.splitlines()
        table[case] = {name: np.array(x, float) for name, *x in map(str.split, rows)}
    return table


if __name__ == "__main__":
    main()
