import re
import time
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.engine.stored_features import store as feature_store
from object_detection._src.engine.stored_features.frozen_stages import FrozenStages
from object_detection._src.engine.stored_features.training import StoredBatches
from object_detection._src.evaluation.coco_evaluation import MAP
from object_detection._src.loader.custom.functions import as_augmentations
from object_detection._src.loader.order import Shard
from slim.mode import Mode
from tests.support import models, records
from tests.support.project import assert_same_bits, stored_values

STORED = """model { owl_vit { frozen_stages: 2 } }
    train_config { stored_views: 2 batch_size: 4 num_steps: 7 }"""


@pytest.fixture
def stored(project):
    project.config.write_text(models.config_for("owl_vit_clip"))
    project.set(STORED)
    return project


def spec_of(project, override=None, augmentations=None):
    pipeline = read_pipeline(str(project.config), Findings(), override)
    return assemble(
        Job(pipeline, evaluates=False, seed=1, augmentations=as_augmentations(augmentations)),
        Findings(),
    )


def test_a_pass_holds_the_first_epochs_views_once_each_with_their_labels(stored):
    def rows(batches, features_of):
        return sorted(
            (batch.labels.boxes[row, :2].numpy().tolist(), float(np.abs(features[row]).sum()))
            for batch in (next(batches) for _ in range(5))
            for features in [features_of(batch)]
            for row in range(4)
        )

    spec = spec_of(stored, "train_config { stored_views: 0 mixed_precision: false }")
    detector, mode = spec.model.detector, Mode(training=True)
    images = spec.training.input.open_batches(first_batch=0)
    expected = rows(images, lambda x: detector.frozen_features(detector.normalize(x.images), mode))
    images.close()
    batches = StoredBatches(
        spec_of(stored, "train_config { mixed_precision: false }"), first_batch=0
    )
    for _ in range(2):
        found = rows(batches, lambda batch: batch.features)
        assert [boxes for boxes, _ in found] == [boxes for boxes, _ in expected]
        np.testing.assert_allclose([x for _, x in found], [x for _, x in expected], rtol=1e-5)


def test_stored_views_keep_their_unlabelled_classes_and_python_augmentations(stored):
    def drop_objects(sample, rng):
        return sample[sample.classes < 0]

    stored.write("train", [records.example(labelled_classes=[1])] * 2)
    labels = next(StoredBatches(spec_of(stored, augmentations=drop_objects), first_batch=0)).labels
    assert not labels.present.numpy().any()
    assert labels.ignored_at(tf.constant([[0.5, 0.5]])).numpy().tolist() == [[[False, True]]] * 4


def test_trainers_read_their_own_rows_of_each_batch(stored):
    spec = spec_of(stored)
    halves = [
        next(StoredBatches(spec, first_batch=3, shard=Shard(number, 2))).features
        for number in range(2)
    ]
    assert np.array_equal(np.concatenate(halves), next(StoredBatches(spec, first_batch=3)).features)


def test_a_run_resumes_to_the_same_bits_and_leaves_the_frozen_stages_alone(stored, fake_evaluation):
    stored.set(models.REFINED)
    stored.train("--seed=2", model_dir="alone").succeeds("2 augmented views")
    stored.train("--seed=2", "--num_train_steps=3").succeeds()
    stored.train("--seed=2").succeeds("Step 7/7")
    first, last = stored_values("alone/ckpt-1"), stored.stored()
    assert_same_bits(last, stored.stored("alone"))
    weights = [key for key in last if key.startswith("model/") and key.endswith("kernel")]
    for key in weights:
        is_frozen = bool(re.search("/embeddings/|encoder/layers/0|_18/(conv1|block1)", key))
        assert np.array_equal(first[key], last[key]) == is_frozen, key


def test_what_cannot_be_stored_is_refused_before_the_first_step(stored, monkeypatch):
    stored.check("model { owl_vit { frozen_stages: 0 } }").refuses("with frozen_stages")
    stored.check("model { owl_vit { frozen_stages: 4 } }").refuses("frozen_stages", "only 3")
    monkeypatch.setattr(feature_store, "host_bytes", lambda: 2**14)
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=2**14))
    stored.train().refuses("tiny.config:", "stored_views", "OBJECT_DETECTION_CACHE")


def test_features_go_to_the_disk_where_memory_is_short(tmp_path, monkeypatch):
    monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(feature_store, "host_bytes", lambda: 2**13)
    arrays = [np.arange(count, dtype=np.float32).reshape(-1, 2) for count in (100, 0, 400, 50)]
    store = feature_store.FeatureStore()
    for array in arrays:
        store.append(array)
        assert np.array_equal(store[0], arrays[0])
    assert store._file._rolled
    assert all(np.array_equal(store[index], array) for index, array in enumerate(arrays))


@pytest.mark.parametrize("override", ["", "eval_config { tile_size: 40 }"])
def test_the_frozen_stages_see_each_view_once(stored, monkeypatch, override):
    counts = []
    real = FrozenStages.__call__
    monkeypatch.setattr(
        FrozenStages,
        "__call__",
        lambda stages, images: counts.append(len(images)) or real(stages, images),
    )
    stored.set("train_config { num_steps: 2 mixed_precision: false }" + override)
    stored.train("--eval_every_n=1").succeeds()
    tiles_per_image = 4 if override else 1
    assert sum(counts) == 2 * 4 + 5 * tiles_per_image  # Two steps, and one of two evaluations.
    during = stored.metrics("eval")[-1]
    afterwards = object_detection.load("run/ckpt-2").evaluate()
    assert afterwards[MAP] == pytest.approx(during[MAP], abs=1e-6)


def test_a_deadline_lowers_the_views_to_those_that_a_resumed_run_stores(stored):
    later = spec_of(stored, "train_config { stored_views: 1 }")
    first = StoredBatches(spec_of(stored), first_batch=5, deadline=time.time())
    assert first.views == 1
    assert np.array_equal(next(first).features, next(StoredBatches(later, first_batch=5)).features)
