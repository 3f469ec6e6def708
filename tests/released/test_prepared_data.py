"""What 0.2.0 prepared still counts as prepared, and as the same data.

`train FOLDER` resumes only if the folder has the fingerprint in `data/prepared.json`. That depends
on how each format is read, on the order of its images, and on the split that is drawn.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from object_detection.builders import dataset_builder
from object_detection.utils import config_util, label_map_util
from tools.released import datasets

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The stored paths are Linux's")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def begun_on(look_at, originals, work_on):
    """Gives the stored run the data that 0.2.0 prepared from a format. Returns its command."""

    def begun_on(form):
        *command, data = look_at("anchor_free")["command"][:3]
        assert (command, data) == (["object_detection", "train"], "coco")
        work_on("prepared")
        shutil.copytree(
            originals("anchor_free") / "run", "run", ignore=shutil.ignore_patterns("data", "best")
        )
        shutil.copytree(f"{form}.prepared", "run/data")
        # A run on that data would have noted its label map, under the same first line.
        noted = Path("run/label_map.pbtxt")
        mark = noted.read_bytes().splitlines(keepends=True)[0]
        noted.write_bytes(mark + Path("run/data/label_map.pbtxt").read_bytes())
        # The run is past step 1, so it is checked and found complete, without a training step.
        return *command, form, "--model_dir=run", "--num_steps=1"

    return begun_on


@pytest.mark.parametrize("form", datasets.WRITERS)
def test_a_run_accepts_the_folder_that_it_began_with(form, begun_on, run):
    assert "complete" in run(*begun_on(form))
    kept, stored = contents("run/data"), contents(f"{form}.prepared")
    del stored["prepared.json"]  # A later version may migrate that.
    assert {name: kept.get(name) for name in stored} == stored


def test_a_run_refuses_a_folder_whose_labels_changed(begun_on, run):
    command, labels = begun_on("csv"), Path("csv/labels.csv")
    labels.write_bytes(labels.read_bytes().replace(b"wedge", "carré".encode(), 1))
    assert "--model_dir" in run(*command, status=2)
    assert contents("run/data") == contents("csv.prepared")


def test_prepared_records_pass_the_checks_and_hold_the_labels(work_on, run):
    work_on("prepared")
    run("object_detection", "check", "prepared/pipeline.config")

    reader = config_util.get_configs_from_pipeline_file("prepared/pipeline.config")[
        "eval_input_config"
    ]
    reader.num_epochs = 1
    names = label_map_util.create_category_index_from_labelmap(reader.label_map_path)
    examples = {
        e["filename"].decode(): e for e in dataset_builder.build(reader).as_numpy_iterator()
    }
    assert sorted(examples) == ["3.png", "4.png"]
    for picture in datasets.pictures()[:2]:
        example, shapes = examples[picture.filename], picture.shapes[:2]
        found = [names[id_]["name"] for id_ in example["groundtruth_classes"]]
        assert found == [shape.name for shape in shapes]
        pixels = example["groundtruth_boxes"] * ([datasets.HEIGHT, datasets.WIDTH] * 2)
        edges = [[shape.top, shape.left, shape.bottom, shape.right] for shape in shapes]
        np.testing.assert_allclose(pixels, edges, atol=1e-3)


@pytest.mark.parametrize("edit", ["", "# My note.\n"], ids=["unedited", "edited"])
def test_preparing_again_replaces_the_old_output_and_keeps_an_edited_config(edit, work_on, run):
    work_on("prepared")
    config = Path("prepared/pipeline.config")
    config.write_text(text := config.read_text() + edit)
    run("object_detection", "prepare", "csv", "--out=prepared", "--weights=none")
    backups = [path.read_text() for path in config.parent.glob("*.orig*")]
    assert backups == ([text] if edit else [])
    assert config.read_text() != text
