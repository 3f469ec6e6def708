"""TensorFlow reads, checks and trains on what `prepare` writes, from files and from memory."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given

import object_detection
from object_detection import Dataset, UserError
from object_detection._src.api.datasets.dataset import as_source
from object_detection._src.api.detector import card_of
from object_detection._src.api.evaluation.labelled_images import read_evaluation_data
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.data.images.codec import decode_image
from object_detection._src.data.images.mask_png import to_png
from object_detection._src.structures.masks import CroppedMask
from tests.data.test_masks import whole_masks
from tests.support import datasets
from tests.support.datasets import CAT, DOG, IMAGE, picture, voc, write_tree
from tests.support.project import TINY_PRESET, assert_same_bits


@pytest.fixture
def data(project):
    return datasets.shapes_as_csv(project.folder / "data", 20)


def test_tensorflow_reads_the_records(project):
    write_tree(Path("data"), {"a.jpg": IMAGE, "a.xml": voc(CAT)})
    project.run(verbs.main, "prepare", "data", "--out=out").succeeds()
    (record,) = tf.data.TFRecordDataset(list(map(str, Path("out").glob("train-*"))))
    kinds = {"image/width": tf.int64, "image/object/bbox/xmax": tf.float32}
    kinds["image/object/class/text"] = tf.string
    parsed = tf.io.parse_single_example(
        record, {k: tf.io.VarLenFeature(v) for k, v in kinds.items()}
    )
    assert [parsed[key].values.numpy().tolist() for key in kinds] == [[100], [0.5], [b"cat"]]


def test_a_real_data_set_is_ready_to_train(shared, project):
    raccoon = shared / "datasets" / "raccoon"
    project.run(verbs.main, "prepare", raccoon, "--out=out", "--weights=none").succeeds()
    project.run(verbs.main, "check", "out/pipeline.config").succeeds("ready to train")


@given(whole_masks())
def test_tensorflow_decodes_a_mask(whole):
    png = to_png(CroppedMask.from_array(whole))
    np.testing.assert_array_equal(tf.io.decode_png(png, channels=1)[..., 0], whole)


@pytest.mark.parametrize(
    "model",
    ["large", "ssd_mobilenet_v2_coco_2018_03_29", "faster_rcnn_inception_v2_coco_2018_01_28"],
)
def test_other_models_are_fitted_too(model, data, project):
    result = project.run(
        verbs.main, "prepare", data, "--out=out", "--model", model, "--weights=none"
    )
    result.succeeds("Input size" if model == "large" else "boxes: 1.00, 1.00, 1.00")
    project.run(verbs.main, "check", "out/pipeline.config").succeeds("3 classes")


def test_offline_train_says_how_to_go_on(data, project, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)  # Between the client's tries.
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(project.folder / "cache"))
    project.run(verbs.main, "train", data, "--model_dir=run").refuses(
        "fine_tune_checkpoint", "--weights none"
    )
    project.run(verbs.main, "train", data, "--model_dir=run", "--time_budget=soon").refuses("10m")


def test_a_run_on_arrays_and_files_resumes_exactly_after_a_move(project, fake_network, capsys):
    def sources(seed=0):
        images = [decode_image(picture(seed + number)) for number in range(5)]
        boxes = [[CAT[1:], DOG[1:]]] * 5
        arrays = Dataset.from_arrays(images, boxes, [["kitten", "fox"]] * 5, box_format="xyxy")
        return [arrays, "dogs"]

    def fit(data, model_dir, **options):
        return object_detection.fit(data, model_dir, num_steps=4, **options)

    class Stop(object_detection.Callback):
        def on_step(self, run, result):
            if run.step == 2:
                run.stop()

    names = [f"{number}.jpg" for number in range(5)]
    write_tree(Path("dogs"), dict.fromkeys(names, IMAGE))
    write_tree(Path("dogs"), {"labels.csv": datasets.table(dict.fromkeys(names, (DOG,)))})
    options = {"weights": "none", "config_override": TINY_PRESET, "seed": 1, "batch_size": 2}
    options |= {"rename_classes": {"kitten": "cat"}, "classes": ["cat", "dog"]}
    fit(sources(), "whole", **options)
    fit(sources(), "first", callbacks=[Stop()], **options)
    shutil.move("first", "run")
    assert project.stored()["step"] == 2
    with pytest.raises(UserError, match="other images"):
        fit(sources(seed=1), "run")
    with pytest.raises(UserError, match="model='small'"):
        fit(sources(), "run", model="large")
    detector = fit(sources(), "run", weights="other.safetensors")
    assert "other.safetensors" in capsys.readouterr().err
    assert len(detector.predict("dogs/0.jpg", min_score=0)) > 0
    assert_same_bits(project.stored(), project.stored("whole"))
    assert detector.names == {1: "cat", 2: "dog"}
    # As in training, "kitten" is read as "cat", and these images say nothing about dogs.
    arrays = as_source(sources()[0])
    data = read_evaluation_data(
        arrays, {}, "run", card_of(detector), Findings(), with_keypoints=False
    )
    assert data.labelled.names == {1: "cat"} and data.scores_own_classes_only
