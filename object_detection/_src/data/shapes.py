"""Generates a synthetic data set: coloured circles, squares and triangles on mottled images."""

import io

import numpy as np
from PIL import Image, ImageDraw

from object_detection._src.data.records.writer import LabelledImage, to_example, write_records
from object_detection._src.structures.instances import Instances

NAMES = ("circle", "square", "triangle")
LABEL_MAP = "".join(f'item {{ id: {id_} name: "{name}" }}\n' for id_, name in enumerate(NAMES, 1))
_SIDE = 192


def write_shapes(path: str, count: int, seed: int) -> None:
    """Writes `count` synthetic images with their labels to a TFRecord file."""
    rng = np.random.default_rng(seed)
    write_records(path, (to_example(draw_shapes(f"{seed}-{n}.jpg", rng)) for n in range(count)))


def draw_shapes(filename: str, rng: np.random.Generator) -> LabelledImage:
    """Draws one to five random shapes that do not overlap, and returns the JPEG with its labels."""
    background = rng.integers(0, 110, (6, 6, 3), np.uint8)
    picture = Image.fromarray(background).resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    boxes = []
    indices = []
    taken = np.zeros((_SIDE, _SIDE), bool)
    for _ in range(rng.integers(2, 6)):
        side = int(rng.integers(_SIDE // 6, _SIDE * 2 // 5))
        top, left = rng.integers(0, _SIDE - side, 2).tolist()
        bottom = top + side
        right = left + side
        if taken[top:bottom, left:right].any():
            continue
        taken[top:bottom, left:right] = True
        index = int(rng.integers(len(NAMES)))
        color = tuple(rng.integers(110, 256, 3).tolist())
        if NAMES[index] == "triangle":
            pen.polygon(
                [(left, bottom - 1), (right - 1, bottom - 1), (left + side // 2, top)], color
            )
        elif NAMES[index] == "circle":
            pen.ellipse((left, top, right - 1, bottom - 1), color)
        else:
            pen.rectangle((left, top, right - 1, bottom - 1), color)
        boxes.append((top, left, bottom, right))
        indices.append(index)
    encoded = io.BytesIO()
    picture.save(encoded, "JPEG", quality=90)
    instances = Instances(
        boxes=np.array(boxes) / _SIDE,
        classes=np.array(indices) + 1,
        names=[NAMES[index] for index in indices],
    )
    return LabelledImage(
        filename, encoded.getvalue(), height=_SIDE, width=_SIDE, instances=instances
    )
