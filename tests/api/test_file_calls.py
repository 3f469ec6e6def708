"""`Detector.predict_files` and `Detector.label` return what they wrote."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO

import object_detection
from object_detection._src.artifacts.run_outputs import write_output
from tests.support.color_detector import scoring, write_color_detector

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def detector(tmp_path, monkeypatch):
    """Detects in `photos`: a cat, a cat and a dog, a faint bird, and a damaged file."""
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    scoring(cat=0.9).save("photos/cat.png")
    scoring(cat=0.8, dog=0.7, seed=1).save("photos/both.png")
    scoring(bird=0.4, seed=2).save("photos/faint.png")
    Path("photos/cut.png").write_bytes(Path("photos/cat.png").read_bytes()[:40])
    return object_detection.load(write_color_detector())


def names(paths):
    return sorted(Path(path).name for path in paths)


def test_predict_files_returns_what_it_wrote(detector):
    written = detector.predict_files(Path("photos"), Path("found"))
    assert written.class_counts == {"cat": 2, "dog": 1, "bird": 1}
    assert len(json.loads(Path(written.predictions).read_text())) == 4
    assert names(written.drawings) == ["both.png", "cat.png", "faint.png"]
    assert set(map(Path, written.drawings.values())) == set(Path("found").glob("*.png"))
    assert names(written.skipped) == ["cut.png"]


def test_predict_files_takes_patterns_a_threshold_and_classes(detector):
    sources = ["photos/b*.png", Path("photos/cat.png")]
    written = detector.predict_files(sources, "found", 0.85, classes=["cat"])
    assert written.class_counts == {"cat": 1}
    assert names(written.drawings) == ["both.png", "cat.png"]


def test_label_returns_what_it_wrote(detector):
    labelled = detector.label("photos", Path("set"))
    assert labelled.class_counts == {"cat": 2, "dog": 1}
    assert names(labelled.labelled) == ["both.png", "cat.png"]
    assert names(labelled.unsure) == ["faint.png"]
    assert names(labelled.skipped) == ["cut.png"]
    coco = COCO(Path(labelled.folder, "annotations/instances_default.json"))
    assert len(coco.imgs) == 2 and len(coco.anns) == 3


def test_label_takes_a_threshold_under_the_unsure_range(detector):
    scoring(bird=0.15).save("photos/faint.png")
    labelled = detector.label("photos", "set", 0.1, classes="bird", format="voc")
    assert labelled.class_counts == {"bird": 1} and labelled.unsure == []
    assert Path("set/Annotations/faint.xml").exists()


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"format": "yollo"}, "'yolo'"),
        ({"min_score": 50}, "min_score"),
        ({"source": np.zeros((4, 4, 3), np.uint8)}, "ndarray"),
        ({"source": []}, "empty"),
    ],
)
def test_a_wrong_argument_is_named_and_nothing_is_written(arguments, named, detector):
    with pytest.raises(object_detection.UserError, match=named):
        detector.label(**{"source": "photos", "out": "set"} | arguments)
    assert not Path("set").exists()


@pytest.mark.parametrize(
    ("page", "call", "written"),
    [
        ("predicting.md", ".predict_files(", "found/predictions.json"),
        ("detectors.md", ".label(", "labelled/annotations/instances_default.json"),
    ],
)
def test_the_manuals_example_runs(page, call, written, detector, monkeypatch):
    """A model that needs no download stands in, and evaluating stands in for training."""
    monkeypatch.setattr("object_detection.load", lambda *_, **__: detector)
    monkeypatch.setattr("object_detection.fit", lambda data, *_, **__: detector.evaluate(data))
    programs = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)
    (program,) = [text for text in programs if call in text]
    exec(program, {"object_detection": object_detection})
    assert Path(written).exists()


def test_evaluate_replaces_its_own_report_but_not_a_training_runs(detector):
    data = detector.label("photos", "set").folder
    for _ in range(2):
        detector.evaluate(data, out="scores")
    write_output("run/report.html", b"The run's curves")
    Path("run/metrics.jsonl").touch()
    with pytest.raises(object_detection.UserError, match=r"report\.html.*overwrite=True"):
        detector.evaluate(data, out="run")
    assert Path("run/report.html").read_bytes() == b"The run's curves"
    detector.evaluate(data, out="run", overwrite=True)
    assert Path("run/report.html").read_bytes().startswith(b"<!doctype html>")


def test_the_report_does_not_name_the_folders_above_the_model_and_the_data(detector, tmp_path):
    data = detector.label("photos", "set").folder
    detector.evaluate(tmp_path / data, out="scores")
    page = Path("scores/report.html").read_text("utf-8")
    assert ">set, on " in page and tmp_path.name not in page
