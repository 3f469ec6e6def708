"""Geometric augmentations give results that are distributed as upstream's are."""

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.loader.augmentation_builder import build_augmentation
from object_detection._src.loader.sample import Random, Sample
from object_detection._src.ops.instances import TensorInstances
from tests.loader.test_augmentations import MOVING
from tests.support.components import message
from tools.measure_augmentations import CASES, LEVELS, measure, read_table, scene

DRAWS = 500
# Four standard errors of a share among that many draws, and upstream's rounding to whole pixels.
SHARE_TOLERANCE, VALUE_TOLERANCE = 0.09, 1.1
UPSTREAM = read_table()
# Upstream truncates a box's corners before and after it turns them, which makes this box 2.5 pixels
# too small. test_augmentations.py compares our turned boxes with their pixels.
DIFFERENT = {"autoaugment_image {  }": {"height_2", "width_2"}}


def results_of(case):
    augment = build_augmentation([message("PreprocessingStep", case)])
    image, boxes, classes = map(tf.constant, scene(case))
    sample = Sample(image, TensorInstances(boxes, classes, weights=tf.ones([3])))

    @tf.function(autograph=False)
    def draw(position):
        image, instances = augment(sample, Random(0, position))
        return image, instances.boxes, instances.classes

    draw = draw.get_concrete_function(tf.TensorSpec([], tf.int64))
    return (draw(tf.constant(position, tf.int64)) for position in range(DRAWS))


@pytest.mark.parametrize("case", CASES)
def test_results_are_distributed_as_upstreams(case):
    differing = {}
    for name, values in measure(results_of(case)).items():
        theirs = UPSTREAM[case][name]
        below = np.mean(values[:, np.newaxis] < theirs - VALUE_TOLERANCE, axis=0)
        up_to = np.mean(values[:, np.newaxis] <= theirs + VALUE_TOLERANCE, axis=0)
        if np.maximum(below - LEVELS, LEVELS - up_to).max() > SHARE_TOLERANCE:
            differing[name] = (
                f"{np.quantile(values, LEVELS).round(1).tolist()} != {theirs.tolist()}"
            )
    assert differing.keys() == DIFFERENT.get(case, set()), differing


def test_every_geometric_augmentation_of_upstream_is_compared():
    assert MOVING.keys() - {case.split()[0] for case in CASES} == {"random_zoom"}  # Ours alone.
