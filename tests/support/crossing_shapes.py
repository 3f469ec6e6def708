"""A generated clip in which shapes cross each other and pass behind a post, and a weak detector."""

import collections
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.data.shapes import NAMES
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances

SIDE = 192
_POST = (80, 0, 124, SIDE)  # Wider than any shape, so each shape is hidden for a few frames.
_FRAMES_APART = 45  # The time between two pairs of shapes.


class Shape(NamedTuple):
    name: str
    side: int
    first_frame: int
    start: np.ndarray  # x, y of the top left corner.
    velocity: np.ndarray  # In pixels a frame.


class Scene:
    """Pairs of shapes enter from the left and the right, and pass through each other."""

    def __init__(self, seed, num_pairs):
        rng = np.random.default_rng(seed)
        self.shapes = []
        for pair in range(num_pairs):
            # Consecutive pairs take different lanes, so that none enters where another just left.
            lane = (10, 75, 140)[pair % 3]
            for is_rightwards in (True, False):
                side = int(rng.integers(32, 41))
                start = np.array([-side if is_rightwards else SIDE, lane + rng.uniform(-6, 6)])
                speed = rng.uniform(2.2, 3.6) * (1 if is_rightwards else -1)
                velocity = np.array([speed, rng.uniform(-0.08, 0.08)])
                first_frame = pair * _FRAMES_APART + int(rng.integers(20))
                self.shapes.append(Shape(rng.choice(NAMES), side, first_frame, start, velocity))
        self.length = num_pairs * _FRAMES_APART + 80
        self.counts = dict(collections.Counter(str(shape.name) for shape in self.shapes))
        self._colors = rng.integers(130, 256, (len(self.shapes) + 1, 3), np.uint8)
        self._colors[0] = 60

    def index_map(self, frame):
        """Returns [H, W]: the number, from 1, of the shape that each pixel shows, or 0."""
        picture = Image.new("L", (SIDE, SIDE))
        pen = ImageDraw.Draw(picture)
        for number, shape in enumerate(self.shapes, 1):
            left, top = shape.start + (frame - shape.first_frame) * shape.velocity
            right = left + shape.side
            bottom = top + shape.side
            if shape.name == "triangle":
                pen.polygon([(left, bottom), (right, bottom), ((left + right) / 2, top)], number)
            elif shape.name == "circle":
                pen.ellipse((left, top, right, bottom), number)
            else:
                pen.rectangle((left, top, right, bottom), number)
        pen.rectangle(_POST, 0)
        return np.asarray(picture)

    def index_frames(self):
        """Returns the frames for `WeakDetector`: RGB images whose channels are the index map."""
        return [np.dstack([self.index_map(frame)] * 3) for frame in range(self.length)]

    def color_frames(self):
        """Returns the frames as pictures such as the demo's detector was trained on."""
        return [self._colors[self.index_map(frame)] for frame in range(self.length)]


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
