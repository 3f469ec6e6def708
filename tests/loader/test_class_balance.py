import collections
import contextlib

import numpy as np
import pytest

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.engine.stored_features.training import StoredBatches
from object_detection._src.loader.class_balance import repeat_factors
from object_detection._src.loader.order import RecordOrder
from tests.support import models, records


def factors_of(*images):
    return repeat_factors([np.array(classes, int) for classes in images])


def test_an_image_with_a_rare_class_is_repeated_and_the_epoch_keeps_its_length():
    factors = factors_of([1], [1], [1], [1], [2])
    assert factors[4] / factors[0] == pytest.approx(4**0.7)
    assert factors.mean() == pytest.approx(1)


@pytest.mark.parametrize("images", [[[1]] * 3, [[1], [2], [3]], [[1, 2], [2, 1]], [[], []]])
def test_balanced_data_is_left_alone(images):
    assert factors_of(*images) == pytest.approx(1)


def test_background_images_keep_their_share():
    assert factors_of([1], [], [1], [1], [2], [])[[1, 5]].tolist() == [1, 1]


def test_the_only_image_of_a_class_does_not_fill_the_batches():
    factors = factors_of([2], *[[1]] * 5000)
    assert 4 <= factors[0] < 7
    assert factors[1:] == pytest.approx(1, abs=0.01)


def test_each_epoch_rounds_the_repeats_and_the_epochs_together_meet_them():
    factors = np.array([0.25, 2.5, 0.25, 1.0, 0.6, 1.4])
    order = RecordOrder([range(6)], [], seed=0, shuffle=True, repeat_factors=factors)
    counts = np.array(
        [np.bincount([order[6 * epoch + i] for i in range(6)], minlength=6) for epoch in range(100)]
    )
    assert (np.abs(counts - factors) < 1).all()
    assert counts.mean(axis=0) == pytest.approx(factors, abs=0.03)


def test_repeats_leave_each_files_share_as_it_was_set():
    factors = np.array([3.0, 1, 0, 0.1, 0, 0.1])  # Records 2 and 4 are not in use.
    order = RecordOrder([[0, 1], [3, 5]], [1, 1], seed=0, shuffle=True, repeat_factors=factors)
    counts = collections.Counter(order[position] for position in range(400))
    assert counts[3] == counts[5] == 100
    assert counts[0] == pytest.approx(150, abs=2)


@pytest.mark.parametrize("stores_views", [False, True])
@pytest.mark.parametrize(("balances", "share"), [("false", 0.1), ("true", 0.34)])
def test_training_sees_the_rare_class_more(project, small_backbones, stores_views, balances, share):
    project.config.write_text(models.config_for("owl_vit_clip"))
    project.set(f"train_config {{ balance_classes: {balances} batch_size: 5 }}")
    if stores_views:
        project.set("model { owl_vit { frozen_stages: 2 } } train_config { stored_views: 1 }")
    cats = [records.example(number, records.BOXES[:1]) for number in range(9)]
    dog = records.example(9, records.BOXES[:1], object_class_label=[2], object_class_text=["dog"])
    project.write("train", [*cats, dog])
    pipeline = read_pipeline(str(project.config), Findings())
    spec = assemble(Job(pipeline, evaluates=False, seed=1), Findings())
    if stores_views:
        batches = StoredBatches(spec, first_batch=2)  # The first pass reads every view once.
    else:
        batches = spec.training.input.open_batches(first_batch=0)
    with contextlib.closing(batches):
        is_dog = [next(batches).labels.classes[:, 0, 1] for _ in range(20)]
    assert np.mean(is_dog) == pytest.approx(share, abs=0.02)
