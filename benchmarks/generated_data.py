"""Generates synthetic data sets in COCO format, for keypoints, tiles and dense masks."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

Objects = list[dict[str, Any]]  # COCO's annotations, less their ids.
KEYPOINTS = ("head", "neck", "hip", "left_hand", "right_hand", "left_foot", "right_foot")
_SKELETON = [[1, 2], [2, 3], [2, 4], [2, 5], [3, 6], [3, 7]]
SPECKS = ("disc", "square")
_SEED_CELL = 50  # Pixels. Each seed lies within a cell of a grid.


def write_figures(folder: Path, counts: tuple[int, int] = (600, 100), side: int = 256) -> Path:
    """Writes a keypoint data set of stick figures, whose left and right sides look alike."""
    category = {"name": "figure", "keypoints": KEYPOINTS, "skeleton": _SKELETON}
    return _write(folder, counts, [category], lambda rng: _figures(side, rng))


def write_specks(
    folder: Path,
    counts: tuple[int, int] = (40, 6),
    size: tuple[int, int] = (4000, 3000),
    per_image: int = 30,
) -> Path:
    """Writes a data set of large images with tiny objects: 20-pixel discs and squares.

    Strokes in the same colours as the objects are drawn as distractors. `counts` is the numbers of
    training and validation images, and `size` is the images' width and height.
    """
    categories = [{"name": name} for name in SPECKS]
    return _write(folder, counts, categories, lambda rng: _specks(size, per_image, rng))


def write_seeds(
    folder: Path, counts: tuple[int, int], size: tuple[int, int], per_image: int
) -> Path:
    """Writes an instance segmentation data set of 30-pixel ellipses that do not overlap.

    `counts` is the numbers of training and validation images, and `size` is the images' width and
    height.
    """
    return _write(folder, counts, [{"name": "seed"}], lambda rng: _seeds(size, per_image, rng))


def _write(
    folder: Path,
    counts: tuple[int, int],
    categories: list[dict[str, Any]],
    draw: Callable[[np.random.Generator], tuple[Image.Image, Objects]],
) -> Path:
    listed = [category | {"id": id_} for id_, category in enumerate(categories, start=1)]
    for seed, (split, count) in enumerate(zip(("train", "val"), counts, strict=True)):
        (home := folder / split).mkdir(parents=True)
        rng = np.random.default_rng(seed)
        images = []
        annotations = []
        for number in range(count):
            picture, objects = draw(rng)
            picture.save(home / (name := f"{split}-{number}.jpg"), quality=90)
            images.append(
                {"id": number, "file_name": name, "width": picture.width, "height": picture.height}
            )
            annotations += [each | {"image_id": number} for each in objects]
        annotations = [each | {"id": id_} for id_, each in enumerate(annotations, start=1)]
        content = {"images": images, "annotations": annotations, "categories": listed}
        (home / "annotations.json").write_text(json.dumps(content))
    return folder


def _ground(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    blotches = rng.integers(0, 120, (size[1] // 48 + 2, size[0] // 48 + 2, 3), np.uint8)
    return Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC)


def _color(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(rng.integers(120, 256, 3).tolist())


def _figures(side: int, rng: np.random.Generator) -> tuple[Image.Image, Objects]:
    picture = _ground((side, side), rng)
    objects = []
    pen = ImageDraw.Draw(picture)
    taken = np.zeros((side, side), bool)
    for _ in range(4):
        height = side * rng.uniform(0.3, 0.6)
        points = height * _pose(rng)
        radius = height * 0.09
        low = points.min(axis=0) - radius
        high = points.max(axis=0) + radius
        corner = rng.uniform(0, side - (high - low))
        points = points + corner - low
        x, y, width, height = np.append(corner, high - low).tolist()
        place = np.s_[int(y) : int(y + height), int(x) : int(x + width)]
        if taken[place].any():
            continue
        taken[place] = True
        color = _color(rng)
        for start, end in _SKELETON:
            pen.line([*points[start - 1], *points[end - 1]], color, max(round(radius / 2), 2))
        pen.ellipse([*(points[0] - radius), *(points[0] + radius)], color)
        keypoints = [value for point in points.tolist() for value in (*point, 2)]
        objects.append({"category_id": 1, "bbox": [x, y, width, height], "keypoints": keypoints})
    return picture, objects


def _pose(rng: np.random.Generator) -> np.ndarray:
    """Returns a random figure's keypoints [K, 2] as x, y. The figure is about 1 unit high.

    The figure faces the viewer, so its left side is on the right of the image.
    """
    lean = rng.uniform(-30, 30)

    def step(length: float, degrees: float) -> np.ndarray:
        angle = math.radians(degrees + lean)  # From straight down.
        return length * np.array([math.sin(angle), math.cos(angle)])

    neck = np.zeros(2)
    hip = step(0.35, 0)
    hands = [neck + step(0.35, sign * rng.uniform(30, 140)) for sign in (1, -1)]
    feet = [hip + step(0.4, sign * rng.uniform(10, 50)) for sign in (1, -1)]
    return np.array([step(0.16, 180), neck, hip, *hands, *feet])


def _specks(
    size: tuple[int, int], count: int, rng: np.random.Generator
) -> tuple[Image.Image, Objects]:
    picture = _ground(size, rng)
    objects = []
    pen = ImageDraw.Draw(picture)
    for _ in range(10 * count):
        start = rng.uniform(0, size)
        pen.line([*start, *(start + rng.uniform(-40, 40, 2))], _color(rng), int(rng.integers(1, 6)))
    for _ in range(count):
        x, y = rng.integers(0, np.subtract(size, 20)).tolist()
        index = int(rng.integers(2))
        (pen.rectangle if index else pen.ellipse)((x, y, x + 19, y + 19), _color(rng))
        objects.append({"category_id": index + 1, "bbox": [x, y, 20, 20]})
    return picture, objects


def _seeds(
    size: tuple[int, int], count: int, rng: np.random.Generator
) -> tuple[Image.Image, Objects]:
    picture = _ground(size, rng)
    objects = []
    pen = ImageDraw.Draw(picture)
    columns = size[0] // _SEED_CELL
    rows = size[1] // _SEED_CELL
    circle = np.exp(2j * np.pi * np.arange(16) / 16)
    for cell in rng.choice(columns * rows, count, replace=False):
        ellipse = rng.uniform(15, 20) * circle.real + 1j * rng.uniform(10, 14) * circle.imag
        turned = ellipse * np.exp(1j * rng.uniform(0, np.pi))
        center = (np.array([cell % columns, cell // columns]) + 0.5) * _SEED_CELL
        points = np.column_stack([turned.real, turned.imag]) + center + rng.uniform(-4, 4, 2)
        polygon = points.round(1).ravel().tolist()
        pen.polygon(polygon, _color(rng))
        box = np.append(points.min(axis=0), np.ptp(points, axis=0)).round(1).tolist()
        objects.append({"category_id": 1, "bbox": box, "segmentation": [polygon]})
    return picture, objects
