"""The installed command, and the tarball for a cloud job."""

import os
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

import object_detection
from object_detection._src.cli import verbs

PACKAGE = Path(object_detection.__file__).parent
SCRIPTS = [
    *("model_main", "model_main_tf2", "train", "eval", "legacy.train", "legacy.eval"),
    *("export_inference_graph", "exporter_main_v2"),
    *("export_tflite_graph_tf2", "export_tflite_ssd_graph"),
]


@pytest.fixture
def tarball(tmp_path):
    assert verbs.main(["package", f"--out={tmp_path / 'dist'}"]) == 0
    return tmp_path / "dist" / f"object_detection-{object_detection.__version__}.tar.gz"


def test_the_cloud_tarball_holds_every_module_and_data_file(tarball):
    with tarfile.open(tarball) as archive:
        members = {name.partition("/")[2] for name in archive.getnames()}
    sources = [path for path in PACKAGE.rglob("*.*") if "__pycache__" not in path.parts]
    wanted = {path.relative_to(PACKAGE.parent).as_posix() for path in sources}
    assert wanted - members == set()
    assert "object_detection/py.typed" in members
    assert "object_detection/samples/configs/ssd_mobilenet_v2_coco.config" in members


def test_another_file_of_the_tarballs_name_is_replaced_only_with_overwrite(tarball):
    tarball.write_text("mine")
    command = ["package", f"--out={tarball.parent}"]
    assert verbs.main(command) == 2
    assert tarball.read_text() == "mine"
    assert verbs.main([*command, "--overwrite"]) == 0
    assert tarfile.is_tarfile(tarball)


def output_of(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_installed_command_runs():
    command = Path(sysconfig.get_path("scripts"), "object-detection")
    assert output_of(command, "--version").strip() == object_detection.__version__


@pytest.mark.slow
def test_the_installed_tarball_has_the_command_and_the_cloud_jobs_modules(tarball, tmp_path):
    target = tmp_path / "installed"
    output_of(sys.executable, "-m", "pip", "install", "--no-deps", f"--target={target}", tarball)
    there = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    where = "import object_detection; print(object_detection.__file__)"
    assert output_of(sys.executable, "-c", where, **there).startswith(str(target))
    assert "VERB" in output_of(target / "bin" / "object-detection", "--help", **there)
    for script in SCRIPTS:
        listing = output_of(sys.executable, "-m", f"object_detection.{script}", "--help", **there)
        assert "--pipeline_config_path" in listing
