"""Exports and the tarball replace their own earlier output, and nothing else."""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
import tensorflow as tf

import object_detection
from object_detection._src.base.outputs.ownership import MARKER
from object_detection._src.cli import export_scripts, verbs
from object_detection._src.loading.graph_runner import GraphRunner
from tests.support.disk import forbid_listing, full_beyond, snapshot

SCRIPTS = {
    "exporter_main_v2": ("dir", "checkpoint/ckpt-0.index"),
    "export_inference_graph": ("prefix", "model.ckpt.index"),
    "export_tflite_graph_tf2": ("dir", "saved_model/variables/variables.index"),
    "export_tflite_ssd_graph": ("prefix", "tflite_graph.pbtxt"),
}


@pytest.fixture
def unchecked(monkeypatch):
    """Comparing an export with its checkpoint takes most of the time, and is tested elsewhere."""
    for module in ("export.exporter", "compat.export.folders"):
        monkeypatch.setattr(f"object_detection._src.{module}.checked", lambda *_, **__: "")


def files_with_local_paths(export, demo):
    """Looks for the run's and the output's folder, and for where the code is installed."""
    places = demo.parent, Path.cwd(), Path(object_detection.__file__).parent, sys.prefix
    return [
        path
        for path in [Path(export), *Path(export).rglob("*")]
        if path.is_file() and any(str(place).encode() in path.read_bytes() for place in places)
    ]


def run_script(project, demo, name, *flags, config=None):
    return project.run(
        getattr(export_scripts, name),
        f"--pipeline_config_path={config or demo / 'pipeline.config'}",
        f"--trained_checkpoint_{SCRIPTS[name][0]}={demo}",
        "--output_directory=out [1]",
        *flags,
    )


@pytest.mark.parametrize(
    ("kind", "out", "mine"),
    [
        ("onnx", "notes.txt", "notes.txt"),
        ("tflite", "folder", "folder/model.tflite"),
        ("saved_model", "folder", "folder/saved_model.pb"),
        ("saved_model", "notes.txt", "notes.txt"),
    ],
)
def test_a_users_file_at_out_is_refused_before_converting(kind, out, mine, demo, project):
    Path("folder").mkdir()
    Path(mine).write_text("mine")
    before = snapshot(".")
    result = project.run(verbs.main, "export", demo, "--format", kind, "--out", out).refuses(out)
    assert "Converting" not in result.out
    assert snapshot(".") == before


def test_another_programs_models_are_kept(demo, project):
    module = tf.Module()
    module.double = tf.function(lambda x: 2 * x, [tf.TensorSpec([1])])
    tf.saved_model.save(module, "theirs", module.double)
    Path("theirs.tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model("theirs").convert())
    before = snapshot(".")
    for kind, out in (("saved_model", "theirs"), ("tflite", "theirs.tflite")):
        project.run(verbs.main, "export", demo, "--format", kind, "--out", out).refuses("replaced")
    assert snapshot(".") == before


@pytest.mark.parametrize("kind", ["saved_model", "tflite", "onnx"])
def test_an_export_replaces_itself_unless_the_disk_is_full(
    kind, demo, demo_file, project, unchecked
):
    def export():
        return project.run(verbs.main, "export", demo, "--format", kind, "--out", "m [1]")

    copy = shutil.copytree if kind == "saved_model" else shutil.copy
    copy(demo_file(f"float32.{kind}"), "m [1]")
    before = snapshot(".")
    with full_beyond(200_000):
        result = export()
    result.ends(1, "could not be written", "File too large")
    assert snapshot(".") == before
    export().succeeds("best/ckpt-", "Input: ", "Outputs: ")
    assert files_with_local_paths("m [1]", demo) == []
    assert len(object_detection.load("m [1]").predict(next(demo.glob("pictures/*.png")))) > 0


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_replaces_only_its_own_files(name, demo, project, unchecked):
    run_script(project, demo, name).succeeds()
    assert files_with_local_paths("out [1]", demo) == []
    Path("out [1]", side_file := SCRIPTS[name][1]).write_text("mine")
    before = snapshot(".")
    run_script(project, demo, name).refuses(f"{side_file} would be replaced", "--overwrite")
    assert snapshot(".") == before
    run_script(project, demo, name, "--overwrite").succeeds()
    assert Path("out [1]", side_file).read_bytes() != b"mine"


def test_overwrite_replaces_any_file_but_the_models_own(demo, project, unchecked):
    shutil.copytree(demo, "run", ignore=shutil.ignore_patterns("data"))
    detector = object_detection.load("run")
    for own in ("run/pipeline.config", *Path("run/best").glob("*.index")):
        with pytest.raises(object_detection.UserError, match=Path(own).name):
            detector.export("tflite", own, overwrite=True)
    Path("model.tflite").write_text("mine")
    detector.export("tflite", "model.tflite", overwrite=True)
    assert object_detection.load("model.tflite").names == detector.names


def test_a_config_in_the_output_folder_is_never_replaced(demo, project, unchecked):
    Path("out [1]").mkdir()
    config = Path(shutil.copy(project.config, "out [1]/pipeline.config"))
    run_script(project, demo, "exporter_main_v2").refuses("pipeline.config would be replaced")
    assert snapshot("out [1]") == {"pipeline.config": project.config.read_bytes()}

    config.write_text(mine := "# Mine.\n" + (demo / "pipeline.config").read_text())
    override = "--config_override=train_config { batch_size: 3 }"
    run_script(project, demo, "exporter_main_v2", override, config=config).succeeds("input config")
    assert config.read_text() == mine and Path("out [1]/saved_model/saved_model.pb").exists()


def test_a_run_stays_a_run_with_an_export_in_its_folder(demo, project, unchecked):
    shutil.copytree(demo, "run", ignore=shutil.ignore_patterns("data"))
    before = snapshot("run")
    owned_before = json.loads(before.pop(MARKER))["files"]
    path = object_detection.load("run").export("saved_model", "run")
    after = snapshot("run")
    assert before.items() <= after.items()
    assert owned_before.items() < json.loads(after[MARKER])["files"].items()
    assert isinstance(object_detection.load(path)._runner, GraphRunner)
    project.run(verbs.main, "export", "run", "--format=tflite", "--out=run").succeeds("best/ckpt-")


def test_an_unreadable_model_folder_is_named(project, monkeypatch):
    Path("run").mkdir()
    forbid_listing("run", monkeypatch)
    project.run(verbs.main, "evaluate", "run").refuses("run cannot be read: Permission denied")


def test_package_replaces_only_its_own_tarball(project):
    for _ in range(2):
        project.run(verbs.main, "package", "--out=dist [1]").succeeds()
    (tarball,) = Path("dist [1]").glob("*.tar.gz")
    before = snapshot(".")
    with full_beyond(10_000):
        result = project.run(verbs.main, "package", "--out=dist [1]")
    result.ends(1, "File too large")
    assert snapshot(".") == before
    with tarfile.open(tarball, "w:gz") as archive:
        archive.add(project.config, tarball.name.removesuffix(".tar.gz") + "/PKG-INFO")
    before = snapshot(".")
    project.run(verbs.main, "package", "--out=dist [1]").refuses("would be replaced")
    assert snapshot(".") == before
