"""Properties of the box maths, on generated boxes."""

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.box_coder import BoxCoder
from object_detection._src.ops.nms import NonMaxSuppression

GRID = 32  # Boxes lie on a grid, so that areas can be counted in cells.
span = st.lists(st.integers(0, GRID), min_size=2, max_size=2, unique=True).map(sorted)
box = st.tuples(span, span).map(lambda spans: np.float32(spans).T.ravel() / GRID)


def cells(box):
    top, left, bottom, right = np.round(box * GRID).astype(int)
    covered = np.zeros((GRID, GRID), bool)
    covered[top:bottom, left:right] = True
    return covered


@given(box, box)
def test_overlaps_equal_counted_cells(first, second):
    a, b = cells(first), cells(second)
    assert_allclose(box_ops.iou(first, second), (a & b).sum() / (a | b).sum(), atol=1e-6)
    assert_allclose(box_ops.ioa(first, second), (a & b).sum() / b.sum(), atol=1e-6)


@given(box, box)
def test_clipping_keeps_what_is_in_the_window(first, window):
    assert (cells(box_ops.clip(first, window).numpy()) == cells(first) & cells(window)).all()


@given(box, box, box)
def test_a_change_of_frame_keeps_overlaps(first, second, window):
    moved = (box_ops.relative_to(tf.constant(each), window) for each in (first, second))
    assert_allclose(box_ops.iou(*moved), box_ops.iou(first, second), atol=1e-5)


@given(box, box)
def test_decoding_undoes_encoding(first, anchor):
    coder = BoxCoder()
    assert_allclose(coder.decode(coder.encode(first, anchor), anchor), first, atol=1e-5)


@given(st.lists(box, min_size=1, max_size=12), st.integers(1, 8), st.integers(0, 1000))
def test_nms_equals_greedy_suppression_class_by_class(boxes, limit, seed):
    scores = np.random.default_rng(seed).random((len(boxes), 3), np.float32)
    kept = []
    for label, column in enumerate(scores.T):
        own = []
        for index in np.argsort(-column):
            if column[index] > 0.2 and all(
                box_ops.iou(boxes[index], boxes[i]) <= 0.37 for i in own
            ):
                own.append(index)
        kept += [(column[index], label, index) for index in own[:4]]
    found = NonMaxSuppression(0.2, 0.37, 4, limit)(np.array(boxes)[None, :, None], scores[None])
    rows = zip(
        *(part[0].numpy() for part in (found.scores, found.classes, found.sources)), strict=True
    )
    assert list(rows)[: int(found.counts[0])] == sorted(kept, reverse=True)[:limit]
