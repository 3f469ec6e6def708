"""A detector for the scenes of `benchmarks.crossing_shapes` that needs no network."""

import numpy as np

from benchmarks.crossing_shapes import SIDE
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.data.shapes import NAMES
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances


def index_frames(scene):
    """Returns the frames for `WeakDetector`: RGB images whose channels are the index map."""
    return [np.dstack([scene.index_map(frame)] * 3) for frame in range(scene.length)]


class WeakDetector(Runner):
    """Detects the visible part of a scene's shapes, with low scores and a real detector's faults.

    Boxes jitter. Now and then a shape is missed, gets the wrong class or gets a second box, and
    something is detected where nothing is.
    """

    def __init__(self, scene, seed):
        self.card = ModelCard(None, dict(enumerate(NAMES, 1)), best_threshold=0.41)
        self._shapes = scene.shapes
        self._rng = np.random.default_rng(seed)

    def _detect(self, image):
        rng = self._rng
        index_map = image[..., 0]
        rows = []
        for number in np.flatnonzero(np.bincount(index_map.ravel())[1:]) + 1:
            shape = self._shapes[number - 1]
            ys, xs = np.nonzero(index_map == number)
            box = np.array([ys.min(), xs.min(), ys.max() + 1, xs.max() + 1])
            area = shape.side**2 * {"square": 1, "circle": 0.79, "triangle": 0.5}[shape.name]
            score = min(len(ys) / area, 1) * rng.normal(0.5, 0.08)
            class_id = NAMES.index(shape.name) + 1
            if rng.random() < 0.1:
                class_id = class_id % 3 + 1
            if rng.random() > 0.05:
                rows.append((box + rng.normal(0, 1, 4), class_id, score))
            if rng.random() < 0.08:
                rows.append((box + rng.normal(0, 1, 4), class_id % 3 + 1, 0.8 * score))
        if rng.random() < 0.2:
            corner = rng.uniform(0, SIDE - 30, 2)
            rows.append((np.r_[corner, corner + 30], rng.integers(1, 4), rng.uniform(0.1, 0.45)))
        return Instances(
            boxes=np.array([row[0] for row in rows], np.float32).reshape(-1, 4) / SIDE,
            classes=np.array([row[1] for row in rows], int),
            scores=np.array([row[2] for row in rows], np.float32),
        )
