"""The check of an export fails on each way to be wrong, and on no way to be right."""

import functools
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import object_detection
from object_detection._src.base.errors import RunError
from object_detection._src.export import comparison, samples, verification
from object_detection._src.inference.runner import Runner, tidied
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.structures.instances import Instances


class Altered(Runner):
    """The checkpoint's own detections, with a fault on the last image alone."""

    def __init__(self, runner, images, fault):
        self._runner, self._last, self._fault = runner, images[-1], fault

    def _detect(self, image):
        found = self._runner(image)
        parts = {"boxes": found.boxes, "scores": found.scores, "classes": found.classes}
        parts = {key: value.copy() for key, value in parts.items()}
        if image is self._last:
            parts = self._fault(parts) or parts
        return Instances(**parts)


def rows(parts, which):
    return {key: value[which] for key, value in parts.items()}


def shift_the_best_box(parts, by=0.02):
    parts["boxes"][0] += by
    overlaps = comparison.iou(parts["boxes"][:1], parts["boxes"])[0]
    is_suppressed = (parts["classes"] == parts["classes"][0]) & (overlaps > 0.5)
    return rows(parts, [0, *np.flatnonzero(~is_suppressed)])


def shift_every_box_far(parts):
    parts["boxes"] += 0.2


def swap_x_and_y(parts):
    parts["boxes"] = parts["boxes"][:, [1, 0, 3, 2]]


def count_classes_from_zero(parts):
    parts["classes"] -= 1


def rename_the_second(parts):
    parts["classes"][1] = parts["classes"][1] % 3 + 1


def lower_the_second_score(parts):
    parts["scores"][1] -= 0.05


def give_nan(parts):
    parts["scores"][0] = np.nan


def lose_a_class(parts):
    return rows(parts, parts["classes"] != parts["classes"][1])


def keep_only_the_best(parts):
    return rows(parts, [0])


def detect_nothing(parts):
    return rows(parts, slice(0))


def skip_suppression(parts):
    return rows(parts, [0, *range(len(parts["scores"]))])


GROSS = [
    shift_every_box_far,
    swap_x_and_y,
    count_classes_from_zero,
    rename_the_second,
    give_nan,
    lose_a_class,
    keep_only_the_best,
    detect_nothing,
    skip_suppression,
]


@pytest.fixture(scope="module")
def check(demo):
    runner = object_detection.load(demo)._runner
    images = sorted(samples.trial_images(runner.trained), key=lambda x: runner(x).scores[1])
    assert runner(images[-1]).scores[1] > 0.5  # Two objects.
    reference_of = verification._references(runner.trained)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(verification, "_references", lambda _: reference_of)  # One trace for all.
        yield lambda fault, quantize=None: verification.verify(
            runner.trained, Altered(runner, images, fault), images, quantize
        )


@pytest.mark.parametrize("quantize", [None, "float16", "int8"])
@pytest.mark.parametrize("fault", GROSS)
def test_a_gross_fault_on_one_image_fails_at_any_precision(fault, quantize, check):
    with pytest.raises(RunError, match="test image 3"):
        check(fault, quantize)


@pytest.mark.parametrize("fault", [shift_the_best_box, lower_the_second_score])
def test_a_slight_fault_in_one_detection_fails_in_float32_only(fault, check):
    with pytest.raises(RunError, match=r"tolerance is 0\.002\."):
        check(fault)
    assert 0.002 < check(fault, "int8").largest < 0.051


def test_the_largest_difference_is_reported(check):
    assert check(lambda parts: None).largest < 1e-6
    shifted = check(functools.partial(shift_the_best_box, by=0.001))
    assert shifted.largest == pytest.approx(0.001, abs=1e-5)
    assert shifted.median < 1e-6


def detections(boxes, scores, masks=None):
    return tidied(
        Instances(np.array(boxes), np.ones(len(scores)), np.array(scores), box_masks=masks)
    )


LEFT, NEAR_LEFT, RIGHT = [0.1, 0.1, 0.4, 0.4], [0.12, 0.1, 0.42, 0.4], [0.6, 0.6, 0.9, 0.9]


def reference(found, boxes, scores, limit=100):
    nms = NonMaxSuppression(0.0, 0.5, limit, limit)
    return comparison.Reference(found, np.array(boxes), np.array(scores)[:, np.newaxis], nms)


def test_either_winner_of_a_tie_is_right():
    expected = reference(detections([LEFT], [0.9]), [LEFT, NEAR_LEFT], [0.9, 0.9])
    found = detections([NEAR_LEFT], [0.9])
    assert comparison.invented(found, expected, box_weight=1).tolist() == [0]
    assert comparison.missed(found, expected).tolist() == [0]


@pytest.mark.parametrize(("runner_up", "difference"), [(0.9, 0), (0.2, 0.7)])
def test_a_box_with_one_class_may_have_either_of_a_tie(runner_up, difference):
    first = detections([LEFT], [0.9])
    scores, nms = np.array([[0.9, runner_up]]), NonMaxSuppression(0.0, 0.5, 100, 100)
    expected = comparison.Reference(first, np.array([LEFT]), scores, nms, True)
    found = replace(first, classes=np.array([2]))
    assert comparison.missed(found, expected).tolist() == [0]
    assert comparison.invented(found, expected, box_weight=1) == pytest.approx([difference])


@pytest.mark.parametrize(("limit", "shortfall"), [(2, 0), (3, 0.5)])
def test_a_list_may_end_early_only_if_the_padding_has_filled_it(limit, shortfall):
    in_padding = [1.0, 0.2, 1.0, 0.4]
    expected = reference(
        detections([LEFT, RIGHT], [0.9, 0.5]), [LEFT, RIGHT, in_padding], [0.9, 0.5, 0.7], limit
    )
    assert comparison.missed(detections([LEFT], [0.9]), expected).tolist() == [0, shortfall]


def test_masks_are_compared_detection_by_detection():
    masks = np.array([[[1.0, 1.0], [0.0, 0.0]], [[1.0, 0.25], [1.0, 0.0]]])
    expected = reference(detections([LEFT, RIGHT], [0.9, 0.9], masks), [LEFT, RIGHT], [0.9, 0.9])

    def difference(boxes, masks):
        return comparison.mask_difference(detections(boxes, [0.9, 0.9], masks), expected)

    assert difference([RIGHT, LEFT], masks[::-1]) == 0
    assert difference([LEFT, RIGHT], masks[::-1]) == 1
    assert difference([LEFT, RIGHT], masks * [[[1]], [[0.5]]]) == 0.5
    assert difference([LEFT, RIGHT], None) == 1


def test_detections_that_are_clipped_to_one_box_keep_their_own_masks():
    masks, boxes = np.array([[[1.0, 0.0]], [[0.0, 1.0]]]), [[-1, -1, 1, 1], [0, 0, 2, 2]]
    expected = reference(found := detections(boxes, [0.9, 0.8], masks), boxes, [0.9, 0.8])
    assert comparison.mask_difference(found, expected) == 0
    assert comparison.mask_difference(replace(found, box_masks=masks / 2), expected) == 0.5


def test_a_gpu_is_held_to_full_precision_for_the_check_alone(check):
    enabled, seen = tf.config.experimental.tensor_float_32_execution_enabled, []
    check(lambda parts: seen.append(enabled()))
    assert seen == [False] and enabled()


@pytest.mark.parametrize(
    ("best_score", "other_score", "quantize", "has_queries", "passes"),
    [
        (0.9, 0.002, "int8", True, True),
        (0.9, 0.05, "int8", True, False),
        (0.01, 0.002, "int8", True, False),  # A weak model's boxes are all compared.
        (0.9, 0.002, "float16", True, False),
        (0.9, 0.002, "int8", False, False),
    ],
)
def test_in_8_bits_only_the_boxes_of_empty_queries_may_wander(
    best_score, other_score, quantize, has_queries, passes
):
    scores = [best_score, *[other_score] * 3]
    lower_boxes = np.array([[0.5, x, 0.6, x + 0.1] for x in (0.1, 0.4, 0.7)])
    boxes = [LEFT, *lower_boxes]
    expected = reference(detections(boxes, scores), boxes, scores)
    expected = replace(expected, has_one_class_per_box=has_queries)
    found = detections([LEFT, *(lower_boxes + np.array([0, 0, 0.3, 0]))], scores)
    differences = verification._differences(found, expected, quantize, is_exact=False)
    assert all(value <= allowed for _, value, allowed in differences) == passes
