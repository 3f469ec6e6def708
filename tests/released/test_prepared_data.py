"""What earlier releases prepared still counts as prepared, and as the same data."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from object_detection import UserError
from object_detection._src.api.training.resumed_data import check_resumed_data
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.recipes.options import Preparation
from object_detection.builders import dataset_builder
from object_detection.utils import config_util, label_map_util
from tools.released import datasets

each_format = pytest.mark.parametrize("format_version", [1, 2])
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The stored paths are Linux's")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.fixture
def begun_on(look_at, originals, work_on):
    """Gives the stored run the data that a release prepared from a format. Returns its command."""

    def begun_on(form, format_version):
        *command, data = look_at("1/anchor_free")["command"][:3]
        assert (command, data) == (["object_detection", "train"], "coco")
        work_on(f"{format_version}/prepared")
        shutil.copytree(
            originals("1/anchor_free") / "run", "run", ignore=shutil.ignore_patterns("data", "best")
        )
        shutil.copytree(f"{form}.prepared", "run/data")
        # A run on that data would have noted its label map, under the same first line.
        noted = Path("run/label_map.pbtxt")
        mark = noted.read_bytes().splitlines(keepends=True)[0]
        noted.write_bytes(mark + Path("run/data/label_map.pbtxt").read_bytes())
        # The run is past step 1, so it is checked and found complete, without a training step.
        return *command, form, "--model_dir=run", "--num_steps=1"

    return begun_on


@each_format
@pytest.mark.parametrize("form", datasets.WRITERS)
def test_a_folder_counts_as_the_data_that_it_was_prepared_from(form, format_version, work_on):
    work_on(f"{format_version}/prepared")
    out = f"{form}.prepared"
    check_resumed_data(form, out, Preparation(), read_manifest(out))
    other = "coco" if form == "csv" else "csv"
    for labels in Path(other).glob("*.[cj]s*"):
        labels.write_bytes(labels.read_bytes().replace(b"wedge", b"cone"))
    Path(other, "label_map.pbtxt").unlink(missing_ok=True)
    with pytest.raises(UserError, match="model_dir"):
        check_resumed_data(other, out, Preparation(), read_manifest(out))


@each_format
def test_a_run_goes_on_with_its_folder_until_the_labels_change(format_version, begun_on, run):
    command, labels = begun_on("csv", format_version), Path("csv/labels.csv")
    assert "complete" in run(*command)
    labels.write_bytes(labels.read_bytes().replace(b"wedge", "carré".encode(), 1))
    assert "--model_dir" in run(*command, status=2)
    assert contents("run/data") == contents("csv.prepared")


@each_format
def test_prepared_records_pass_the_checks_and_hold_the_labels(format_version, work_on, run):
    work_on(f"{format_version}/prepared")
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
    work_on("2/prepared")
    config = Path("prepared/pipeline.config")
    config.write_text(text := config.read_text() + edit)
    run("object_detection", "prepare", "csv", "--out=prepared", "--weights=none")
    backups = [path.read_text() for path in config.parent.glob("*.orig*")]
    assert backups == ([text] if edit else [])
    assert config.read_text() != text


def test_a_folder_without_a_marker_is_replaced_only_with_overwrite(work_on, run):
    work_on("1/prepared")
    before = contents("prepared")
    command = "object_detection", "prepare", "csv", "--out=prepared", "--weights=none"
    assert "--overwrite" in run(*command, status=2)
    assert contents("prepared") == before
    run(*command, "--overwrite")
    assert read_manifest("prepared").source == str(Path("csv").absolute())
