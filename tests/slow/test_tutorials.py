"""Runs each tutorial's commands, and looks for the output that it shows, whatever the numbers."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import object_detection
from object_detection._src.api.preparation import prepare
from object_detection._src.recipes.options import Preparation

pytestmark = pytest.mark.slow

ROOT = Path(object_detection.__file__).parents[1]


def commands_in(text):
    """Yields each command with the lines that follow it."""
    for block in re.findall(r"```console\n(.*?)```", text, re.DOTALL):
        for part in re.split(r"(?m)^\$ ", block.replace("\\\n", ""))[1:]:
            command, *lines = part.splitlines()
            yield command, [line for line in lines if line.strip(".")]


def without_numbers(text):
    # A duration's unit goes with its number: both depend on the machine.
    return " ".join(re.sub(r"-?\d[\d.,]*(e-\d+)?( (s|min)\b)?", "0", text).split())


@pytest.fixture
def folder(shared, tmp_path):
    raccoon = shared / "datasets/raccoon"
    shutil.copytree(raccoon, tmp_path / "photos")
    (tmp_path / "new_photos").mkdir()
    for path in sorted(raccoon.glob("images/*.jpg"))[:3]:
        shutil.copy(path, tmp_path / "new_photos")
    prepare(str(raccoon), str(data := tmp_path / "data"), Preparation())
    next(data.glob("train-*")).rename(data / "train.record")
    next(data.glob("eval-*")).rename(data / "test.record")
    shutil.copy(raccoon / "training/object-detection.pbtxt", data)
    config = (raccoon / "training/ssd_mobilenet_v1_pets.config").read_text()
    config = re.sub(r"(?m)^\s*fine_tune_checkpoint:.*", "", config)
    (tmp_path / "my.config").write_text(config := config.replace("gs://${YOUR_GCS_BUCKET}/", ""))
    assert "gs://" not in config
    return tmp_path


@pytest.mark.parametrize("name", ["phone", "improving", "upstream"])
def test_a_tutorial_prints_what_it_shows(name, folder):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    commands, missing = list(commands_in((ROOT / f"docs/tutorials/{name}.md").read_text())), []
    for command, lines in commands:
        result = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        print(f"$ {command}\n{result.stdout}")
        assert result.returncode == 0 and lines
        printed = set(map(without_numbers, result.stdout.splitlines()))
        missing += [line for line in lines if without_numbers(line) not in printed]
    assert len(commands) >= 3 and missing == []
