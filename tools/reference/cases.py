"""Defines a reference case: a model's config, weights and input, for comparing with upstream.

Most of the weights are generated from a seed, and only a few are stored. Upstream's environments
also import this module, so it needs only NumPy and runs on Python 3.7. It uses
`np.random.RandomState`, whose output is the same in every NumPy version.
"""

from __future__ import annotations

import json
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]

FOLDER = Path(__file__).parents[2] / "tests" / "reference"
TF2_SUFFIX = "/.ATTRIBUTES/VARIABLE_VALUE"
SAMPLE_SIZE = 512
SKETCH_SIZE = 16

# What each case with gradients adds to its config. tests/reference/README.md says why.
GRADIENT_OVERRIDES = {
    "tf1_mask_rcnn_inception_v2": "",
    "tf2_centernet_mobilenet_v2_fpn": "",
    "tf2_faster_rcnn_resnet50_v1": "faster_rcnn { use_static_shapes: false "
    "feature_extractor { batch_norm_trainable: false } }",
    "tf2_ssd_mobilenet_v2_fpnlite": "ssd { freeze_batchnorm: true }",
}

# The centre and the half width of each kind of weight's uniform distribution, kernels apart.
_RANGES = {
    "bias": (0.0, 0.1),
    "biases": (0.0, 0.1),
    "moving_mean": (0.0, 0.1),
    "beta": (0.1, 0.2),
    "gamma": (1.0, 0.2),
    "moving_variance": (1.0, 0.2),
    "bifpn_combine_weights": (1.0, 0.6),
}


class Case:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = FOLDER / name
        self.config_path = self.folder / "pipeline.config"
        self.has_masks = "mask" in name
        # For gradients. CenterNet cannot freeze its batch norm, and is otherwise the same.
        self.is_training = "centernet" not in name
        self._stored = np.load(self.folder / "inputs.npz")
        self._about = json.loads(self._stored["about"].tobytes())

    @property
    def object_graph(self) -> bytes | None:
        """The serialized object graph of upstream's TF2 checkpoint, or None for a TF1 case."""
        return self._stored["object_graph"].tobytes() if "object_graph" in self._stored else None

    def weights(self) -> dict[str, Array]:
        """Returns the value of each variable in this case's upstream checkpoint, by its key."""
        calibrated = self._stored["calibrated"].astype(np.float32)
        start = 0
        values = {}
        for key, shape, source in self._about["variables"]:
            if source == "generated":
                values[key] = _generated_weight(key, shape, self._about["salt"])
            elif source == "stored":
                end = start + int(np.prod(shape))
                values[key] = calibrated[start:end].reshape(shape)
                start = end
            else:  # A step or a count of saves.
                values[key] = np.zeros(shape, np.int64)
        return values

    def write_checkpoint(self, folder: Path) -> str:
        """Writes the weights as upstream's trainer would, and returns the checkpoint's prefix."""
        import tensorflow as tf

        entries: dict[str, Any] = self.weights()
        if self.object_graph:
            entries["_CHECKPOINTABLE_OBJECT_GRAPH"] = self.object_graph
        prefix = str(folder / ("ckpt-0" if self.object_graph else "model.ckpt"))
        tf.raw_ops.SaveV2(
            prefix=prefix,
            tensor_names=list(entries),
            shape_and_slices=[""] * len(entries),
            tensors=list(map(tf.constant, entries.values())),
        )
        return prefix

    def expected(self) -> dict[str, Array]:
        """Returns upstream's outputs for this case, by name.

        A large output X is not stored whole. The key `X#sample` has the values that `sample` picks
        from it, and the key `X#shape` has its shape.
        """
        return dict(np.load(self.folder / "expected.npz"))

    def image(self, seed_offset: int = 0) -> Array:
        """Returns the case's uint8 input image [H, W, 3]. `seed_offset` selects another image."""
        about = self._about["image"]
        return _image(about["height"], about["width"], about["seed"] + seed_offset)


def _generated_weight(key: str, shape: list[int], salt: str) -> Array:
    unit = np.random.RandomState(zlib.crc32((salt + key).encode())).uniform(-1, 1, shape)
    kind = key.replace(TF2_SUFFIX, "").rpartition("/")[2]
    if kind in _RANGES:
        centre, half_width = _RANGES[kind]
        return np.asarray(centre + half_width * unit, np.float32)
    fan_in = np.prod(shape[:2] if kind.startswith("depthwise") else shape[:-1])
    return np.asarray(unit * np.sqrt(3 / fan_in), np.float32)


def _image(height: int, width: int, seed: int) -> Array:
    """Generates a test image of gradients, striped shapes and noise, in integer arithmetic."""
    rng = np.random.RandomState(seed)

    def draw(low: int, high: int, size: Any = None) -> Any:
        return rng.randint(low, high, size, np.int64)

    y, x = np.mgrid[:height, :width, :1].astype(np.int64)[:2]
    canvas = draw(70, 180, 3) + y * draw(-60, 60, 3) // height + x * draw(-60, 60, 3) // width
    for index in range(14):
        down = y - draw(0, height)
        across = x - draw(0, width)
        tall = draw(height // 16, height // 4)
        wide = draw(width // 16, width // 4)
        if index % 2:
            inside = (down * wide) ** 2 + (across * tall) ** 2 <= (tall * wide) ** 2
        else:
            inside = (abs(down) <= tall) & (abs(across) <= wide)
        stripes = (y * draw(-2, 3) + x * draw(-2, 3)) // draw(4, 20) % 2
        canvas = np.where(inside, draw(0, 256, 3) + stripes * draw(-70, 70, 3), canvas)
    return np.clip(canvas + draw(-12, 13, canvas.shape), 0, 255).astype(np.uint8)


def sample(array: Any) -> Array:
    """Returns `SAMPLE_SIZE` of an array's values: the first, the last and a fixed random subset."""
    values = np.ravel(array)
    drawn = np.random.RandomState(0).randint(0, values.size, SAMPLE_SIZE - 2, np.int64)
    return values[np.concatenate([[0], np.sort(drawn), [-1]])]


def sketch(array: Any) -> Array:
    """Returns a count sketch of an array: `SKETCH_SIZE` sums of its values, with random signs.

    The sketch is linear, and preserves the Euclidean norm on average. The distance between two
    sketches therefore approximates the distance between the two whole arrays.
    """
    values = np.ravel(array).astype(np.float64)
    values *= np.random.RandomState(0).randint(0, 2, values.size, np.int8) * 2 - 1
    return np.pad(values, (0, -values.size % SKETCH_SIZE)).reshape(-1, SKETCH_SIZE).sum(axis=0)


def training_batch(case: Case) -> tuple[Array, list[Array], list[Array]]:
    """Returns float32 images [B, H, W, 3], and each one's boxes [N, 4] and class indexes [N].

    Boxes are ymin, xmin, ymax, xmax, as fractions of the image before any padding.
    """
    images = np.stack([case.image(), case.image(seed_offset=100)]).astype(np.float32)
    boxes = np.array(
        [
            [0.1013, 0.0827, 0.6231, 0.4107],
            [0.3513, 0.4527, 0.9331, 0.8807],
            [0.0513, 0.5827, 0.3331, 0.7707],
            [0.6013, 0.1227, 0.8131, 0.2707],
            [0.2213, 0.2127, 0.7831, 0.7407],
            [0.1417, 0.3119, 0.7109, 0.6523],
            [0.4817, 0.0419, 0.9209, 0.4323],
        ],
        np.float32,
    )
    classes = np.arange(len(boxes)) % 3
    count = 1 if case.has_masks else 2
    return images[:count], [boxes[:5], boxes[5:]][:count], [classes[:5], classes[5:]][:count]


def groundtruth(
    boxes: list[Array], classes: list[Array], true_shapes: Array, size: tuple[int, int], masks: bool
) -> dict[str, Any]:
    """Returns `provide_groundtruth`'s arguments for a batch that was padded to `size`."""
    boxes = [
        (each * np.tile(shape[:2] / size, 2)).astype(np.float32)
        for each, shape in zip(boxes, true_shapes)  # noqa: B905
    ]
    return {
        "groundtruth_boxes_list": boxes,
        "groundtruth_classes_list": [np.eye(3, dtype=np.float32)[each] for each in classes],
        "groundtruth_weights_list": [np.ones(len(each), np.float32) for each in boxes],
        "groundtruth_masks_list": [_ellipses(each, size) for each in boxes] if masks else None,
    }


def _ellipses(boxes: Array, size: tuple[int, int]) -> Array:
    y, x = np.mgrid[: size[0], : size[1]] / np.reshape(size, (2, 1, 1))
    top, left, bottom, right = boxes.T[..., np.newaxis, np.newaxis]
    down = (2 * y - top - bottom) / (bottom - top)
    across = (2 * x - left - right) / (right - left)
    return (down**2 + across**2 <= 1).astype(np.float32)
