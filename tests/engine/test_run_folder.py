"""A run takes its paths literally, and harms no file that it did not write."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest
import tensorflow as tf

import object_detection
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import RunError
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.config.label_map import read_label_map
from object_detection._src.loading.trained import find_checkpoint
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.weights.store import CheckpointStore
from tests.support import disk

pytestmark = pytest.mark.usefixtures("fake_network")
WILDCARDS = "ab" if os.name == "nt" else "*?"  # Windows allows brackets in a name, but not these.


def put(folder, *names, text="my own\n"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def contents(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def steps_in(folder):
    return [Checkpoint(prefix).step for prefix in prefixes_in(str(folder))]


def test_brackets_stars_and_question_marks_in_paths_are_literal(project):
    odd, decoy = project.folder / f"exp [1] {WILDCARDS}", project.folder / "exp 1 ab"
    odd.mkdir()
    for name in ("train.record", "eval.record", "labels.pbtxt"):
        shutil.move(name, odd / f"[a]{name}")
        project.edit(f'"{name}"', f'"{odd}/[a]{name}"')
    put(decoy, "run 2/ckpt-2.index", "atrain.record")  # What the path would match as a pattern.
    project.model_dir = odd / "run [2]"
    project.train().succeeds()
    project.train().succeeds("step 3 of this run")
    assert steps_in(project.model_dir / "best") == [3]
    assert object_detection.load(project.model_dir).evaluate()
    project.set(f'train_config {{ fine_tune_checkpoint: "{project.model_dir}/ckpt-2" }}')
    project.check().succeeds("ckpt-2 (backbone loaded")


def test_the_users_files_in_a_run_folder_stay_as_they_are(project):
    run = project.model_dir
    put(run, "report.html", "pipeline.config", "label_map.pbtxt", "train/a.jpg", "eval/notes.txt")
    put(run, "best/model.pt", ".saving/notes.txt", "found.json", "pictures/export-1000_jpg.png")
    put(run, "ckpt-1.data-00000-of-00001", "ckpt-2.data-00000-of-00001.bak", "ckpt-3.txt")
    tf.train.Checkpoint(mine=tf.Variable(1.0)).write(str(run / "best" / "ckpt-1"))
    project.set(
        """eval_config { export_path: "run/found.json" visualization_export_dir: "run/pictures"
        keep_image_id_for_visualization_export: true }"""
    )
    before = contents(run)
    project.train("--eval_every_n=2").succeeds("report.html", "report-1.html")
    after = contents(run)
    assert {name: after.get(name) for name in before} == before
    assert {"report-1.html", "found-1.json", "pictures/export-1000_jpg-1.png"} <= after.keys()
    assert not [name for name in after if "-2." in name and "ckpt" not in name]
    assert RunFolder(str(run)).config_to_resume == str(run / "pipeline.used.config")
    assert steps_in(run) == [0, 3]
    assert len(prefixes_in(str(run / "best"))) == 2
    assert list(read_label_map(RunFolder(str(run)).label_map).names(display=False)) == [1, 2]


@pytest.mark.parametrize("name", ["run", f"run [1] {WILDCARDS}"])
def test_only_our_own_checkpoints_are_pruned(name, tmp_path):
    folder, step = tmp_path / name, tf.Variable(1, dtype="int64")
    tf.train.CheckpointManager(tf.train.Checkpoint(step=step), str(tmp_path / "theirs"), 7).save()
    (tmp_path / "theirs").rename(folder)
    before = contents(folder)
    for _ in range(2):  # The second store takes over what the first one wrote.
        store = CheckpointStore(str(folder), {"step": step, "seed": tf.Variable(0)}, 1e9, kept=3)
        for _ in range(2):
            step.assign_add(1)
            store.save()
    assert steps_in(folder) == [1, 3, 4, 5]
    assert len(list(folder.glob("ckpt-*"))) == 8
    assert (folder / "checkpoint.orig").read_bytes() == before["checkpoint"]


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
    project.train().refuses(str(project.model_dir / name.split("/")[0]), "overwrite")
    assert (project.model_dir / name).read_text() == text
    assert contents(project.model_dir).keys() <= {name}


def test_an_evaluation_keeps_the_users_metrics_and_a_refusal_keeps_the_run(project):
    project.train("--num_train_steps=1").succeeds()
    put(project.folder / "results", "metrics.jsonl")
    project.train("--checkpoint_dir=run", model_dir="results").refuses("results/metrics.jsonl")
    assert contents(project.folder / "results") == {"metrics.jsonl": b"my own\n"}
    before = contents(project.model_dir)
    project.edit("train.record", "gone.record")
    project.train("--num_train_steps=5").refuses("gone.record")
    assert contents(project.model_dir) == before


def test_metrics_whose_only_line_was_cut_short_are_still_ours(project):
    put(project.model_dir, "metrics.jsonl", text='{"step": 1, "spl')
    for step in (1, 2):
        RunFolder("run").refuse_foreign_files(trains=True)
        MetricsLog(RunFolder("run"), events=False).write(step, {"loss": 0.5}, split="train")
    assert [line["step"] for line in project.metrics("train")] == [1, 2]


@pytest.mark.parametrize("name", ["demo.config", "shapes.pbtxt", "shapes-eval.record"])
def test_the_demo_keeps_the_users_files(name, project):
    put(project.model_dir / "data", name)
    project.run(verbs.main, "demo", "--model_dir=run").refuses(name, "a new --model_dir")
    assert contents(project.model_dir) == {f"data/{name}": b"my own\n"}


@pytest.mark.parametrize(("scored_steps", "folder"), [([0], "run"), ([0, 5], "run/best")])
def test_a_scored_start_is_the_best_only_once_a_later_step_is_scored(project, scored_steps, folder):
    for place, step in (("run/best", 0), ("run", 5)):
        roots = {"step": tf.Variable(step, dtype="int64"), "seed": tf.Variable(0, dtype="int64")}
        CheckpointStore(place, roots, 1e9).save()
    lines = (json.dumps({"step": step, "split": "eval", "name": "0"}) for step in scored_steps)
    Path("run/metrics.jsonl").write_text("\n".join(lines))
    assert find_checkpoint("run", Findings(), prefer_best=True) == str(Path(folder, "ckpt-1"))


def test_a_full_disk_gives_a_message_and_leaves_earlier_output_whole(project):
    with disk.full_beyond(20_000):
        result = project.run(verbs.main, "demo", "--model_dir=demo")
    result.ends(1, "could not be written")
    assert not Path("demo").exists()
    project.train("--num_train_steps=1").succeeds()
    before = contents(project.model_dir)
    with disk.full_beyond(100):
        result = project.train()
    result.ends(1, "free space")
    with disk.full_beyond(20_000), pytest.raises(RunError, match=r"newest .* \S+ckpt-\d"):
        CheckpointStore("run", {"large": tf.Variable(tf.zeros([10_000]))}, 1e9).save()
    assert contents(project.model_dir) == before


def test_what_may_not_be_read_is_named_and_not_taken_for_damage(project, monkeypatch):
    """Permissions do not bind root, so the denial is simulated."""
    project.train("--num_train_steps=1").succeeds()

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
