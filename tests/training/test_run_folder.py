"""A run takes its paths literally, and harms no file that it did not write."""

import errno
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import object_detection
from object_detection.builders.detector_builder import build_model
from object_detection.checkpoints.layout import object_tree
from object_detection.checkpoints.locate import prefixes_in
from object_detection.checkpoints.reader import Checkpoint
from object_detection.cli import verbs
from object_detection.config.pipeline import read_pipeline
from object_detection.config.run_files import config_to_resume
from object_detection.core import files
from object_detection.core.findings import Findings
from tests.support import disk, records


def put(folder, *names, text="my own\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def steps_in(folder):
    return [Checkpoint(prefix).step for prefix in prefixes_in(str(folder))]


def test_brackets_stars_and_question_marks_in_paths_are_literal(project):
    odd, decoy = project.folder / "exp [1] *?", project.folder / "exp 1 ab"
    odd.mkdir()
    for name in ("train.record", "eval.record", "labels.pbtxt"):
        shutil.move(name, odd / f"[a]{name}")
        project.edit(f'"{name}"', f'"{odd}/[a]{name}"')
    put(decoy, "run 2/ckpt-2.index", "atrain.record")  # What the path would match as a pattern.
    project.model_dir = odd / "run [2]"
    project.train().succeeds()
    project.train("--num_train_steps=10", "--checkpoint_every_n=1").succeeds("step 3 of this run")
    assert steps_in(project.model_dir) == [4, 5, 6, 7, 8, 9, 10]
    assert len(list(project.model_dir.glob("ckpt-*"))) == 14
    assert len(steps_in(project.model_dir / "best")) == 1
    project.train(f"--checkpoint_dir={project.model_dir}").succeeds("Evaluation at step 10")

    (odd / "a.jpg").write_bytes(records.encoded())
    plain = shutil.copytree(project.model_dir, project.folder / "plain")
    found, expected = (
        object_detection.load(run).predict(odd / "a.jpg", min_score=0)
        for run in (project.model_dir, plain)
    )
    assert len(found.scores) and found.scores.tolist() == expected.scores.tolist()
    project.set(f'train_config {{ fine_tune_checkpoint: "{project.model_dir}/ckpt-9" }}')
    project.check().succeeds("ckpt-9 (backbone loaded")


def test_the_users_files_in_a_run_folder_stay_as_they_are(project):
    run = project.model_dir
    put(run, "report.html", "pipeline.config", "label_map.pbtxt", "train/a.jpg", "eval/notes.txt")
    put(run, "best/model.pt", ".saving/notes.txt", "found.json", "pictures/export-0_jpg.png")
    put(run, "ckpt-1.data-00000-of-00001", "ckpt-2.data-00000-of-00001.bak", "ckpt-3.txt")
    tf.train.Checkpoint(mine=tf.Variable(1.0)).write(str(run / "best" / "ckpt-1"))
    project.set(
        """eval_config { export_path: "run/found.json" visualization_export_dir: "run/pictures"
        keep_image_id_for_visualization_export: true }"""
    )
    before = contents(run)
    project.train("--checkpoint_every_n=1").succeeds("report.html is there already")
    project.train("--num_train_steps=9", "--checkpoint_every_n=1", "--eval_every_n=4").succeeds()
    after = contents(run)
    assert {name: after.get(name) for name in before} == before
    assert {"report-1.html", "found-1.json", "pictures/export-0_jpg-1.png"} <= after.keys()
    assert not [name for name in after if "-2." in name and "ckpt" not in name]
    assert config_to_resume(str(run)) == str(run / "pipeline.used.config")
    assert steps_in(run) == [3, 4, 5, 6, 7, 8, 9]
    assert len(prefixes_in(str(run / "best"))) == 2
    found = object_detection.load(run).predict(np.zeros((9, 9, 3), np.uint8), min_score=0)
    assert found.names[0] in ("cat", "dog")


def test_upstreams_checkpoints_are_resumed_and_never_pruned(project):
    model = build_model(read_pipeline(str(project.config), Findings()).config.model)
    theirs = tf.train.Checkpoint(
        model=object_tree(model.layout), step=tf.Variable(5, dtype="int64")
    )
    tf.train.CheckpointManager(theirs, str(project.model_dir), 7).save()
    before = contents(project.model_dir)
    project.train("--num_train_steps=14", "--checkpoint_every_n=1").succeeds("step 5 of this run")
    assert steps_in(project.model_dir) == [5, *range(8, 15)]
    assert (project.model_dir / "checkpoint.orig").read_bytes() == before["checkpoint"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("metrics.jsonl", '{"step": 1, "loss": 0.5}\n'),
        ("metrics.jsonl", "[1, 2]"),
        ("metrics.evaluator.jsonl", "my own"),
        ("checkpoint", "my own"),
        ("checkpoint/ckpt-0.index", "a download"),
        ("best", "my own"),
        ("best/checkpoint", "my own"),
        ("pipeline.used.config", "my own"),
        (".finished", "my own"),
        (".lock", "my own"),
    ],
)
def test_a_file_under_a_name_that_the_run_needs_is_refused_and_kept(name, text, project):
    put(project.model_dir, name, text=text)
    project.train().refuses(str(project.model_dir / name.split("/")[0]), "choose another model_dir")
    assert (project.model_dir / name).read_text() == text
    assert contents(project.model_dir).keys() <= {name}


def test_an_evaluation_keeps_the_users_metrics_and_a_refusal_keeps_the_run(project):
    project.train().succeeds()
    put(project.folder / "results", "metrics.jsonl")
    project.train("--checkpoint_dir=run", model_dir="results").refuses("results/metrics.jsonl")
    assert contents(project.folder / "results") == {"metrics.jsonl": b"my own\n"}
    before = contents(project.model_dir)
    project.edit("train.record", "gone.record")
    project.train("--num_train_steps=5").refuses("gone.record")
    assert contents(project.model_dir) == before


def test_metrics_whose_only_line_was_cut_short_are_still_ours(project):
    put(project.model_dir, "metrics.jsonl", text='{"step": 1, "spl')
    project.train().succeeds()
    assert [line["step"] for line in project.metrics("train")] == [1, 3]


@pytest.mark.parametrize("name", ["demo.config", "shapes.pbtxt", "shapes-eval.record"])
def test_the_demo_keeps_the_users_files(name, project):
    put(project.model_dir / "data", name)
    project.run(verbs.main, "demo", "--model_dir=run").refuses(name, "a new --model_dir")
    assert contents(project.model_dir) == {f"data/{name}": b"my own\n"}


def test_a_full_disk_gives_a_message_and_leaves_earlier_output_whole(project):
    with disk.full_beyond(20_000):
        result = project.run(verbs.main, "demo", "--model_dir=demo")
    result.ends(1, "could not be written")
    assert not Path("demo").exists()
    project.train().succeeds()
    before = contents(project.model_dir)
    for size, phrase in ((100, "free space"), (20_000, "The newest whole one is")):
        with disk.full_beyond(size):
            result = project.train("--num_train_steps=4")
        result.ends(1, phrase)
        after = contents(project.model_dir)
        assert all(after[name] == before[name] for name in before if "ckpt" in name)
    project.train("--num_train_steps=4").succeeds("step 3 of this run")


def test_what_may_not_be_read_is_named_and_not_taken_for_damage(project, monkeypatch):
    """Permissions do not bind root, so the denial is simulated."""
    project.train().succeeds()

    for folder, flag in (("run", ""), ("run/best", ""), ("run", "--checkpoint_dir=run")):
        with monkeypatch.context() as patch:
            disk.forbid_listing(folder, patch)
            result = project.train(flag or "--num_train_steps=4")
        result.refuses(f"{folder} cannot be used: Permission denied")

    def read(path, *limit, allowed=files.read):
        if path.endswith("ckpt-2.index"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return allowed(path, *limit)

    put(project.model_dir, "ckpt-2.index", text="")
    monkeypatch.setattr(files, "read", read)
    project.train().refuses("ckpt-2.index cannot be read: Permission denied")
