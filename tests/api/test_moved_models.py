"""`evaluate` numbers the classes as the model does, when its label map is gone or has changed."""

import dataclasses
import shutil
from pathlib import Path

import pytest

import object_detection
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.cli import verbs
from object_detection._src.config.label_map import label_map_text
from object_detection._src.evaluation.coco_evaluation import MAP
from object_detection._src.reporting.history import read_metrics
from tests.support import datasets
from tests.support.disk import full_beyond

# COCO's own label map is of this kind, and ImageNet has two classes that are shown as "crane".
SHOWN = """
item { id: 1 name: "circle" display_name: "Kreis" }
item { id: 2 name: "square" display_name: "Polygon" }
item { id: 3 name: "triangle" display_name: "Polygon" }
"""


@pytest.fixture
def moved(demo, project):
    """A run folder whose config names a label map, `old.pbtxt`, that is not there."""
    shutil.copytree(demo, "run", ignore=shutil.ignore_patterns("data"))
    Path("run/label_map.pbtxt").write_text(SHOWN)
    text = Path("run/pipeline.config").read_text()
    Path("run/pipeline.config").write_text(text.replace(f"{demo}/data/shapes.pbtxt", "old.pbtxt"))
    return object_detection.load("run")


@pytest.fixture
def best(demo):
    return pytest.approx(
        max(line.get(MAP, 0) for line in read_metrics(RunFolder(str(demo)))), abs=0.002
    )


def test_display_names_do_not_hide_the_records_names(moved, best, demo):
    exported = object_detection.load(moved.export("onnx", "m.onnx"))
    shutil.rmtree("run")
    assert moved.evaluate()[MAP] == best
    assert exported.evaluate(demo)[MAP] == best
    assert set(exported.predict(next(demo.glob("pictures/*.png")), 0).names) == {"Kreis", "Polygon"}


def test_an_export_of_0_2_0_pairs_its_display_names_by_number(moved, best, capsys):
    moved._runner.card = dataclasses.replace(moved._runner.card, record_names=None)
    assert moved.evaluate()[MAP] == best
    assert "'circle' is matched to 'Kreis'" in "".join(capsys.readouterr())


def test_a_label_map_that_was_renumbered_is_not_used(moved, best, capsys):
    Path("old.pbtxt").write_text(label_map_text({1: "triangle", 2: "square", 3: "circle"}))
    assert moved.evaluate()[MAP] == best
    assert "old.pbtxt is ignored" in "".join(capsys.readouterr())


def test_a_full_temporary_folder_gives_a_message(demo, project):
    folder = datasets.shapes_as_csv(project.folder / "labelled", 12)
    with full_beyond(20_000):
        result = project.run(verbs.main, "evaluate", demo, "--data", folder)
    result.ends(1, "File too large")
