"""Keypoints stay on their pixels all the way to a batch, though no augmentation knows of them."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from object_detection._src.data.records.examples import ExampleParser
from object_detection._src.data.records.record_files import RecordIndex
from object_detection._src.data.records.source import RecordSource
from object_detection._src.data.records.writer import LabelledImage, to_example
from object_detection._src.loader import resizers
from object_detection._src.loader.augmentation_builder import build_augmentation
from object_detection._src.loader.batches import (
    BatchFormat,
    Batching,
    EvaluationBatches,
    TrainingBatches,
)
from object_detection._src.loader.order import RecordOrder
from object_detection._src.structures.instances import Instances
from tests.loader.test_augmentations import MOVING
from tests.support import records
from tests.support.components import message

# Where each keypoint is within its box. The nth is the centre of a dot, bright in channel n.
PLACES = np.array([[0.2, 0.3], [0.75, 0.2], [0.5, 0.8]])
RADIUS = 3
UNSCALED = resizers.PadToMultiple(1)


def keypoints_in(boxes):
    return boxes[:, np.newaxis, :2] + PLACES * (boxes[:, 2:] - boxes[:, :2])[:, np.newaxis]


class KeypointParser(ExampleParser):
    annotations = ("keypoints",)

    def __call__(self, data):
        example = super().__call__(data)
        keypoints = keypoints_in(example.instances.boxes)
        return replace(example, instances=replace(example.instances, keypoints=keypoints))


@pytest.fixture
def source(tmp_path):
    rng, items = np.random.default_rng(0), []
    for count in (2, 1, 0, 2, 2, 1):
        size = rng.integers(100, 140, 2)
        boxes = np.array([[0.05, 0.1, 0.45, 0.6], [0.55, 0.3, 0.95, 0.9]])[:count]
        image, png = np.zeros((*size, 3), np.uint8), io.BytesIO()
        for points in (keypoints_in(boxes) * size).astype(int):
            for channel, (y, x) in enumerate(points):
                image[y - RADIUS : y + RADIUS + 1, x - RADIUS : x + RADIUS + 1, channel] = 255
        Image.fromarray(image).save(png, "PNG")
        instances = Instances(boxes, np.ones(count, int))
        items.append(to_example(LabelledImage("a.png", png.getvalue(), *size.tolist(), instances)))
    index = RecordIndex([records.write(tmp_path / "train.record", items)])
    return RecordSource(index, KeypointParser(), range(len(items)))


def training_batches(source, step="", count=6, **options):
    batches = TrainingBatches(
        source,
        RecordOrder([source.numbers], [], 0, shuffle=True),
        build_augmentation([message("PreprocessingStep", step)] if step else []),
        Batching(UNSCALED, 1, 4, 1, source.parser.annotations),
        seed=0,
        first_batch=0,
        batch_format=BatchFormat(object_rows=8),
        **options,
    )
    taken = [next(batches) for _ in range(count)]
    batches.close()
    return taken


def colors_under_keypoints(batches):
    """Returns [objects, keypoints, channels], which is NaN for a keypoint that is not in view."""
    colors = []
    for batch in batches:
        images, keypoints = batch.images.numpy(), batch.labels.keypoints.numpy()
        for row, index in np.argwhere(batch.labels.present):
            places = keypoints[row, index] * images.shape[1:3]
            own = np.full((len(PLACES), 3), np.nan)
            in_view = ~np.isnan(places).any(axis=1)
            own[in_view] = images[row][tuple(places[in_view].astype(int).T)]
            colors.append(own)
    return np.array(colors)


def assert_on_their_dots(colors):
    in_view = ~np.isnan(colors).any(axis=2)
    assert in_view.mean() > 0.4 and in_view.sum() >= 20
    assert ((colors > 160) == np.eye(3, dtype=bool))[in_view].all()


@pytest.mark.parametrize("name", MOVING)
def test_a_keypoint_stays_on_its_pixel_under_an_augmentation(source, name):
    batches = training_batches(source, f"{name} {{ {MOVING[name]} }}")
    assert_on_their_dots(colors_under_keypoints(batches))


@pytest.mark.parametrize("name", ["random_horizontal_flip", "random_vertical_flip"])
def test_a_flip_swaps_left_and_right(source, name):
    order = [1, 0, 2]
    step = f"{name} {{ probability: 1 keypoint_flip_permutation: {order} }}"
    assert_on_their_dots(colors_under_keypoints(training_batches(source, step))[:, order])


def test_a_keypoint_stays_on_its_pixel_under_autoaugment(source):
    colors = colors_under_keypoints(training_batches(source, "autoaugment_image {}", count=20))
    colors[(colors == 128).all(axis=2)] = np.nan  # Under the grey square of a cutout.
    assert_on_their_dots(colors)


def test_a_keypoint_stays_on_its_pixel_in_a_mosaic_or_is_out_of_view(source):
    colors = colors_under_keypoints(training_batches(source, mosaic_probability=1.0))
    assert_on_their_dots(colors)
    assert np.isnan(colors).any()


@pytest.mark.parametrize(
    "resizer",
    [
        resizers.FixedShape(90, 200),
        resizers.KeepAspectRatio(100, 160, pad_to_square=True),
        resizers.Conditional(150, shrink=False),
        resizers.PadToMultiple(96),
    ],
    ids=lambda resizer: type(resizer).__name__,
)
def test_a_keypoint_stays_on_its_pixel_under_a_resizer(source, resizer):
    batching = Batching(resizer, 1, 4, 1, source.parser.annotations)
    batches = [batch for _, batch in EvaluationBatches(source, batching)]
    colors = colors_under_keypoints(batches)
    assert_on_their_dots(colors)
    assert not np.isnan(colors).any()
    assert batching.spec.labels.keypoints.is_compatible_with(batches[0].labels.keypoints)
