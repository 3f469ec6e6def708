"""`evaluate` takes the class options, several sources and a `Dataset`."""

import json
from pathlib import Path

import pytest

import object_detection
from object_detection import Dataset, UserError
from object_detection._src.api.preparation import prepare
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
