"""Detectors that are named, and not stored by the user."""

import json
import time

import numpy as np
import pytest

import object_detection
from object_detection import UserError
from object_detection._src.api.predicting.class_choice import parse_classes
from object_detection._src.cli import verbs
from object_detection._src.structures.boxes import iou
from object_detection._src.zoo.configs import PRESETS, PRETRAINED
from tests.support.hub import fetched

RACCOON = np.array([[88, 81, 408, 522]]) / ([417, 650] * 2)  # In the data set's first image.


@pytest.fixture
def photo(shared):
    return shared / "datasets" / "raccoon" / "images" / "raccoon-1.jpg"


@pytest.mark.end_to_end
def test_detr_finds_cocos_classes_and_keeps_those_asked_for(photo, project):
    fetched("detr-resnet-50")
    flags = "--out=found", "--classes=Cat, dog", "--min_score=0.3"  # It has no class for a raccoon.
    project.run(verbs.main, "predict", "detr-resnet-50", photo, *flags)
    (row,) = json.loads((project.folder / "found" / "predictions.json").read_text())
    assert (row["category_id"], row["category_name"]) == (17, "cat")
    x, y, width, height = np.array(row["bbox"]) / ([650, 417] * 2)
    assert iou(np.array([[y, x, y + height, x + width]]), RACCOON) > 0.8


@pytest.mark.end_to_end
def test_owl_vit_finds_what_a_word_names_and_is_built_only_once(photo, monkeypatch):
    fetched("owlvit-base")
    found = object_detection.load("owlvit-base", classes=["bicycle", "raccoon"]).predict(photo, 0.1)
    assert set(zip(found.names, found.classes.tolist(), strict=True)) == {("raccoon", 2)}
    assert iou(found.boxes[:1], RACCOON) > 0.8

    monkeypatch.delattr("object_detection._src.loading.named.build_named")
    again = object_detection.load("owlvit-base", classes=["bicycle", "raccoon"]).predict(photo, 0.1)
    assert again.names == found.names
    assert np.array_equal(again.boxes, found.boxes)


@pytest.mark.end_to_end
def test_owl_vit_labels_each_object_once(photo, project):
    fetched("owlvit-base")
    flags = "--classes=raccoon", "--labels=yolo", "--min_score=0.01", "--out=set"
    project.run(verbs.main, "predict", "owlvit-base", photo, *flags).succeeds()
    x, y, width, height = np.loadtxt("set/labels/raccoon-1.txt", ndmin=2)[:, 1:].T
    boxes = np.stack([y - height / 2, x - width / 2, y + height / 2, x + width / 2], axis=1)
    assert iou(boxes[:1], RACCOON) > 0.8 and np.triu(iou(boxes, boxes), 1).max() <= 0.3


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["saved_model", "tflite", "onnx"])
@pytest.mark.parametrize(
    ("name", "classes", "seen"),
    [("detr-resnet-50", None, "cat"), ("owlvit-base", "raccoon", "raccoon")],
)
def test_an_export_needs_neither_the_name_nor_the_words(name, classes, seen, kind, photo, tmp_path):
    fetched(name)
    path = object_detection.load(name, classes=classes).export(kind, tmp_path / kind)
    found = object_detection.load(path, classes=seen).predict(photo, 0.1)
    assert iou(found.boxes[:1], RACCOON) > 0.8


def test_owl_vit_needs_words_of_a_length_that_it_can_read():
    with pytest.raises(UserError, match="classes="):
        object_detection.load("owlvit-base")
    fetched("owlvit-base")
    with pytest.raises(UserError, match="too long for OWL-ViT, by 2 tokens"):
        object_detection.load("owlvit-base", classes=["big " * 11 + "bin"])


def test_classes_are_read_as_users_type_them():
    assert parse_classes(" Raccoon,wheelie  bin ,,raccoon,") == ["Raccoon", "wheelie bin"]
    assert parse_classes(["nuts, mixed"]) == ["nuts, mixed"]
    for wrong in ("", " , ", [], [3], ["a\x00b"]):
        with pytest.raises(UserError, match="raccoon"):
            parse_classes(wrong)


def test_a_model_with_fixed_classes_names_the_nearest(demo, capsys):
    with pytest.raises(
        UserError, match=r"no class 'sqare'. Did you mean 'square'\? .* owlvit-base"
    ):
        object_detection.load(demo, classes="sqare")
    object_detection.load(demo, classes="square").evaluate()
    assert "classes has no effect" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("name", "advice"),
    [("detr-resnet50", "Did you mean 'detr-resnet-50'?"), ("small", "until it is trained")],
)
def test_a_wrong_name_gets_advice(name, advice, project):
    project.run(verbs.main, "evaluate", name).refuses(advice, "object-detection models")


@pytest.mark.parametrize("name", ["dfine-nano", "efficientdet_d0_coco17_tpu-32"])
def test_without_a_network_it_says_what_to_copy(name, project, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    for variable in ("HF_ENDPOINT", "OBJECT_DETECTION_ZOO_URL"):
        monkeypatch.setenv(variable, "http://127.0.0.1:9")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(cache := project.folder / "cache"))
    project.run(verbs.main, "evaluate", name).refuses(f"{name} cannot be downloaded", str(cache))


def test_a_folder_comes_before_a_name(project):
    (project.folder / "owlvit-base").mkdir()
    project.run(verbs.main, "evaluate", "owlvit-base").refuses("holds no checkpoint")


def test_models_lists_every_name_with_its_figures(project):
    lines = project.run(verbs.main, "models").succeeds(*PRESETS, "auto").out.splitlines()
    rows = {line.split()[0]: line.split()[1:] for line in lines if "Apache-2.0" in line}
    assert rows.keys() == PRETRAINED.keys()
    assert rows["detr-resnet-50"] == ["41.6M", "Apache-2.0", "42.0", "yes"]
    assert rows["dfine-nano"] == ["3.8M", "Apache-2.0", "42.8", "no"]
