"""Generates clips in which the demo's shapes cross each other and are briefly hidden."""

import collections
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from object_detection._src.data.shapes import NAMES

SIDE = 192  # Of a frame, in pixels.
_BACKGROUND = 60
_POSTS = [(76, 0, 118, 62), (76, 130, 118, SIDE)]  # Each is wider than any shape in a lane.
_LANES = [(12, 1), (76, 1), (76, -1), (142, -1)]  # A lane's top, and its direction along x.
_ROUND_FRAMES = 100
_PAIR_FRAMES = 80


class Shape(NamedTuple):
    """A shape that moves in a straight line."""

    name: str
    side: int
    frame: int
    corner: NDArray[Any]  # x, y of the top left corner in `frame`.
    velocity: NDArray[Any]  # x, y in pixels a frame.
    hidden_frames: range = range(0)


class Scene:
    """A clip of shapes on a plain background, occluded by background-coloured bars ("posts")."""

    def __init__(
        self,
        shapes: Sequence[Shape],
        length: int,
        posts: Sequence[tuple[int, int, int, int]],
        rng: np.random.Generator,
    ) -> None:
        self.shapes = shapes
        self.length = length
        self.counts = dict(collections.Counter(shape.name for shape in shapes))
        self._posts = posts
        self._colors = rng.integers(130, 256, (len(shapes) + 1, 3), np.uint8)
        self._colors[0] = _BACKGROUND

    def index_map(self, frame: int) -> NDArray[np.uint8]:
        """Returns one frame's instance mask [H, W].

        A pixel is i + 1 where `shapes[i]` is visible, and 0 where no shape is visible.
        """
        picture = Image.new("L", (SIDE, SIDE))
        pen = ImageDraw.Draw(picture)
        for number, shape in enumerate(self.shapes, 1):
            if frame in shape.hidden_frames:
                continue
            left, top = shape.corner + (frame - shape.frame) * shape.velocity
            right = left + shape.side
            bottom = top + shape.side
            if shape.name == "triangle":
                pen.polygon([(left, bottom), (right, bottom), ((left + right) / 2, top)], number)
            elif shape.name == "circle":
                pen.ellipse((left, top, right, bottom), number)
            else:
                pen.rectangle((left, top, right, bottom), number)
        for post in self._posts:
            pen.rectangle(post, 0)
        return np.asarray(picture)

    def frames(self) -> list[NDArray[np.uint8]]:
        """Returns the frames as RGB images [H, W, 3]."""
        return [self._colors[self.index_map(frame)] for frame in range(self.length)]


def lanes(seed: int, num_rounds: int = 3) -> Scene:
    """Returns a scene in which shapes move across the image in horizontal lanes.

    The shapes come in `num_rounds` groups of four. In each group, two shapes meet head-on, and the
    other two pass behind bars that hide them.
    """
    rng = np.random.default_rng(seed)
    shapes = []
    for round_ in range(num_rounds):
        for top, direction in _LANES:
            side = int(rng.integers(32, 41))
            corner = np.array([-side if direction > 0 else SIDE, top + rng.uniform(-5, 5)])
            velocity = np.array([direction * rng.uniform(2.4, 3.6), rng.uniform(-0.05, 0.05)])
            first_frame = round_ * _ROUND_FRAMES + int(rng.integers(15))
            shapes.append(Shape(str(rng.choice(NAMES)), side, first_frame, corner, velocity))
    return Scene(shapes, num_rounds * _ROUND_FRAMES, _POSTS, rng)


def junction(seed: int, num_pairs: int = 4) -> Scene:
    """Returns a scene in which pairs of shapes cross near the middle, from any directions.

    Around the time of its crossing, each shape vanishes for 4 to 14 frames.
    """
    rng = np.random.default_rng(seed)
    shapes = []
    for pair in range(num_pairs):
        first_angle = rng.uniform(0, 6.28)
        for angle in (first_angle, first_angle + rng.uniform(1.2, 3.14)):
            side = int(rng.integers(34, 48))
            velocity = rng.uniform(2, 4) * np.array([np.cos(angle), np.sin(angle)])
            crossing_frame = _PAIR_FRAMES // 2 + pair * _PAIR_FRAMES + int(rng.integers(6))
            name = str(rng.choice(NAMES))
            corner = (SIDE - side) / 2 + rng.uniform(-15, 15, 2)
            vanishing_frame = crossing_frame + int(rng.integers(-22, 12))
            hidden_frames = range(vanishing_frame, vanishing_frame + int(rng.integers(4, 15)))
            shapes.append(Shape(name, side, crossing_frame, corner, velocity, hidden_frames))
    return Scene(shapes, num_pairs * _PAIR_FRAMES + 20, [], rng)
