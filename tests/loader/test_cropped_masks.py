"""Masks are scaled while they are cropped, and still fit their images."""

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.data.records.examples import ExampleParser
from object_detection._src.data.records.record_files import RecordIndex
from object_detection._src.data.records.source import RecordSource
from object_detection._src.loader.batches import Batching, EvaluationBatches
from object_detection._src.loader.resizers import FixedShape, KeepAspectRatio
from tests.support import records


@pytest.fixture
def source(tmp_path):
    item = records.with_masks(records.example(size=(333, 500)))
    index = RecordIndex([records.write(tmp_path / "a.record", [item])], int)
    return RecordSource(index, ExampleParser(mask_type="PNG_MASKS"), [0])


@pytest.mark.parametrize("resizer", [FixedShape(90, 700), KeepAspectRatio(60, 70, True)])
def test_evaluation_gets_the_masks_that_resizing_whole_ones_gives(source, resizer):
    batching = Batching(resizer, num_classes=2, batch_size=1, workers=1, annotations=("masks",))
    (((record,), batch),) = EvaluationBatches(source, batching)
    whole = tf.constant(np.asarray(record.instances.masks, np.uint8)[..., np.newaxis])
    expected = resizer(record.image).transform.pixels(whole)[..., 0]
    assert np.any(expected) and np.array_equal(batch.labels.masks[0, :2], expected)


def test_masks_shrink_with_a_jpeg_that_is_decoded_smaller(source):
    source.min_decoded_size = 80, 120
    record = source.load(0)
    masks = record.instances.masks
    assert record.image.shape[:2] == masks.image_size == (84, 125)
    boxes = record.instances.boxes * (84, 125, 84, 125)
    np.testing.assert_allclose([mask.box for mask in masks], boxes, atol=1)
