"""Runs each tutorial's commands, and looks for the output that it shows, whatever the numbers."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import tensorflow as tf

from object_detection._src.api.training.preparation import prepare
from object_detection._src.recipes.options import Preparation
from tests.support import records
from tools.released.commands import run as run_module

pytestmark = pytest.mark.end_to_end

TUTORIALS = Path(__file__).parents[2] / "docs" / "tutorials"
NUM_TRAINING_PHOTOS = 16
NUM_TEST_PHOTOS = 6


def commands_in(text):
    """Yields each command with the lines that follow it."""
    for block in re.findall(r"```console\n(.*?)```", text, re.DOTALL):
        for part in re.split(r"(?m)^\$ ", block.replace("\\\n", ""))[1:]:
            command, *lines = part.splitlines()
            yield command, [line for line in lines if line.strip(".")]


def without_numbers(text):
    # A duration's unit goes with its number: both depend on the machine.
    return " ".join(re.sub(r"-?\d[\d.,]*(e-\d+)?( (s|min)\b)?", "0", text).split())


def run(command):
    """Runs `object-detection ...` or `python -m ...` in this process, and returns its status."""
    words = shlex.split(command)
    if words[0] == "object-detection":
        return run_module("object_detection", *words[1:])
    assert words[:2] == ["python", "-m"]
    return run_module(*words[2:])


def copy_some_photos(raccoon, photos):
    """Copies a few of the raccoon data set's photos, with each file that labels them."""
    for name in ("images", "annotations", "data"):
        (photos / name).mkdir(parents=True)
    stored = tf.data.TFRecordDataset(str(raccoon / "data/test.record")).take(NUM_TEST_PHOTOS)
    examples = [tf.train.Example.FromString(each.numpy()) for each in stored]
    records.write(photos / "data/test.record", examples)
    names = {
        example.features.feature["image/filename"].bytes_list.value[0].decode()
        for example in examples
    }
    training_rows = (raccoon / "data/train_labels.csv").read_text().splitlines()[1:]
    training_names = sorted({row.split(",")[0] for row in training_rows})
    names.update(training_names[:NUM_TRAINING_PHOTOS])
    for name in names:
        shutil.copy(raccoon / "images" / name, photos / "images")
        shutil.copy((raccoon / "annotations" / name).with_suffix(".xml"), photos / "annotations")
    for table in raccoon.glob("data/*.csv"):
        header, *rows = table.read_text().splitlines()
        kept = [row for row in rows if row.split(",")[0] in names]
        (photos / "data" / table.name).write_text("\n".join([header, *kept]))
    shutil.copytree(raccoon / "training", photos / "training")


@pytest.fixture
def folder(shared, tmp_path, monkeypatch):
    """The working directory, with the files that the tutorials start from."""
    monkeypatch.chdir(tmp_path)
    raccoon = shared / "datasets/raccoon"
    copy_some_photos(raccoon, tmp_path / "photos")
    (tmp_path / "new_photos").mkdir()
    for path in sorted(raccoon.glob("images/*.jpg"))[:3]:
        shutil.copy(path, tmp_path / "new_photos")
    data = tmp_path / "data"
    prepare("photos", str(data), Preparation())
    next(data.glob("train-*")).rename(data / "train.record")
    next(data.glob("eval-*")).rename(data / "test.record")
    shutil.copy(raccoon / "training/object-detection.pbtxt", data)
    config = (raccoon / "training/ssd_mobilenet_v1_pets.config").read_text()
    config = re.sub(r"(?m)^\s*fine_tune_checkpoint:.*", "", config)
    config = config.replace("gs://${YOUR_GCS_BUCKET}/", "")
    assert "gs://" not in config
    (tmp_path / "my.config").write_text(config)


@pytest.mark.parametrize("name", ["phone", "improving", "upstream"])
def test_a_tutorial_prints_what_it_shows(name, folder, capsys):
    commands = list(commands_in((TUTORIALS / f"{name}.md").read_text()))
    transcript = ""
    missing = []
    for command, lines in commands:
        capsys.readouterr()
        status = run(command)
        output = "".join(capsys.readouterr())
        transcript += f"$ {command}\n{output}"
        assert status == 0 and lines, transcript
        printed = set(map(without_numbers, output.splitlines()))
        missing += [line for line in lines if without_numbers(line) not in printed]
    assert len(commands) >= 3 and missing == [], transcript
