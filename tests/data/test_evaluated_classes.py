"""`evaluate` takes the class options, several sources and a `Dataset`."""

import json
from pathlib import Path

import pytest

import object_detection
from object_detection import Dataset, UserError
from object_detection._src.api.detector import card_of
from object_detection._src.api.evaluation.labelled_images import read_evaluation_data
from object_detection._src.api.training.preparation import prepare
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from tests.support.color_detector import scoring, write_color_detector
from tests.support.datasets import voc, write_tree

# Where the colour detector finds its cat and its dog, in an image of 96 by 72 pixels.
CAT_BOX = (10, 7, 38, 29)
DOG_BOX = (48, 36, 86, 65)


@pytest.fixture
def detector(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return object_detection.load(write_color_detector())


def folder_of(name, *objects):
    """Writes one image, in which the detector is sure of a cat and a dog."""
    write_tree(Path(name), {"a.xml": voc(*objects)})
    scoring(cat=0.9, dog=0.95, seed=len(name)).save(f"{name}/a.png")
    return name


def test_a_renamed_class_is_scored_against_the_models(detector):
    data = folder_of("data", ("Box", *CAT_BOX), ("dog", *DOG_BOX))
    with pytest.raises(UserError, match=r"'Box'.*rename_classes"):
        detector.evaluate(data)
    assert detector.evaluate(data, rename_classes={"Box": "cat"})["mAP50"] == pytest.approx(1)


def test_the_detections_of_other_classes_are_no_false_positives(detector):
    data = folder_of("data", ("cat", *CAT_BOX), ("zebra", *DOG_BOX))
    assert detector.evaluate(data, classes="cat")["precision"] == 1
    assert detector.evaluate(folder_of("cats", ("cat", *CAT_BOX)))["precision"] == 0.5


def test_classes_selects_among_records_too(detector):
    data = folder_of("data", ("cat", *CAT_BOX), ("dog", 1, 40, 20, 70))
    prepare(data, "out", {"model": "nano"})
    assert detector.evaluate("out/train-*")["mAP50"] == pytest.approx(0.5)
    assert detector.evaluate("out/train-*", classes=["cat"])["mAP50"] == pytest.approx(1)


def test_each_source_is_scored_for_its_own_classes(detector):
    cats = folder_of("kittens", ("cat", *CAT_BOX))
    image = scoring(cat=0.95, dog=0.9)
    dogs = Dataset.from_arrays([image], [[DOG_BOX]], [["dog"]], box_format="xyxy")
    metrics = detector.evaluate([cats, dogs])
    assert (metrics["precision"], metrics["recall"]) == (1, 1)


@pytest.mark.parametrize(
    "arguments", ["model.onnx --data kittens dogs", "--data kittens --data dogs model.onnx"]
)
def test_the_command_takes_several_data_before_or_after_the_model(detector, arguments):
    folder_of("kittens", ("kitten", *CAT_BOX))
    folder_of("dogs", ("dog", *DOG_BOX))
    flags = ["--out=out", "--rename_classes=kitten=cat"]
    assert verbs.main(["evaluate", *flags, *arguments.split()]) == 0
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert (metrics["precision"], metrics["recall"]) == (1, 1)


def classes_read(data, model, **options):
    """Returns each object's class, as `evaluate` reads `data` for a model."""
    card = card_of(object_detection.load("model.onnx"))
    result = read_evaluation_data(data, options, model, card, Findings(), with_keypoints=False)
    return [shape.name for sample in result.labelled.samples for shape in sample.shapes]


def test_a_run_reads_its_own_data_as_it_was_trained(detector, monkeypatch):
    monkeypatch.setattr(RunFolder, "has_recorded_config", True)
    folder_of("data/train", ("cat", *CAT_BOX), ("dog", *DOG_BOX), ("fox", 1, 1, 9, 9))
    folder_of("data/val", ("cat", *CAT_BOX))
    folder_of("other", ("cat", *CAT_BOX))
    swap = {"rename_classes": "cat=dog,dog=cat", "classes": "cat,dog"}
    prepare("data", "run/data", {"model": "nano", **swap})
    assert classes_read("data", "run") == ["dog", "cat", "dog"]
    assert classes_read("data", "run", classes="cat") == ["cat"]
    assert classes_read("data/val", "run") == ["dog"]
    assert classes_read("other", "run") == ["cat"]


def test_an_open_vocabulary_model_may_seek_words_that_the_data_lacks(detector):
    data = folder_of("data", ("Box", *CAT_BOX), ("dog", *DOG_BOX))
    options = {"classes": "cardboard box,bin", "rename_classes": "Box=cardboard box"}
    assert classes_read(data, "owlvit-base", **options) == ["cardboard box"]
    with pytest.raises(UserError, match=r"'bin'.*rename_classes"):
        classes_read(data, "model.onnx", **options)
