import json
import uuid
from pathlib import Path

import pytest
import tensorflow as tf

import object_detection
from object_detection._src.base import files, ownership
from object_detection._src.base.findings import Findings
from object_detection._src.cli import scripts, verbs
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.engine.assembly import assemble
from object_detection._src.engine.cluster import Cluster
from object_detection._src.reporting.history import read_metrics
from tests.support import datasets

TASKS = {"master": ["m:1"], "worker": ["w:1", "w:2"], "ps": ["p:1"], "evaluator": ["e:1"]}


def tf_config(kind, index=0, **changes):
    return json.dumps({"cluster": TASKS | changes, "task": {"type": kind, "index": index}})


@pytest.mark.parametrize(
    ("text", "role", "index"),
    [
        ("", "chief", 0),
        (tf_config("master"), "chief", 0),
        (tf_config("worker", 1), "worker", 2),
        (tf_config("worker", 0, master=[]), "chief", 0),
        (tf_config("evaluator", evaluator=[]), "evaluator", 0),
    ],
)
def test_roles(text, role, index, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    cluster = Cluster.from_environment()
    assert (cluster.role, cluster.index) == (role, index) and "p:1" not in cluster.trainers


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (tf_config("ps"), 0, "not needed"),
        ("{oops", 2, "not a cluster's JSON"),
        (tf_config("wroker"), 2, "Did you mean 'worker'?"),
        (tf_config("worker", 2), 2, "does not list"),
        (tf_config("worker", worker="w"), 2, "HOST:PORT"),
    ],
)
def test_tasks_that_do_not_train(text, status, words, project, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    project.train().ends(status, words)
    assert not project.model_dir.exists()


def test_a_batch_that_does_not_divide(project):
    job = Job(read_pipeline(str(project.config), Findings()), replicas=3)
    with pytest.raises(object_detection.UserError, match="4 does not divide into 3 replicas"):
        assemble(job, Findings())


@pytest.mark.parametrize(
    ("variables", "flags", "expected"),
    [
        (
            {"AIP_MODEL_DIR": "m", "AIP_CHECKPOINT_DIR": "c", "AIP_TENSORBOARD_LOG_DIR": "l"},
            [],
            ["m/saved_model.pb", "c/ckpt-2.index", "l/train/events*", "l/eval/events*"],
        ),
        ({"SM_MODEL_DIR": "m"}, [], ["m/1/saved_model.pb", "m/training/ckpt-2.index"]),
        ({}, ["--job-dir", "j"], ["j/export/Servo/*/saved_model.pb", "j/ckpt-2.index"]),
    ],
)
def test_the_platforms_places(variables, flags, expected, project, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert "\r" not in project.run(scripts.model_main, project.flags()[0], *flags).succeeds().out
    assert all(list(project.folder.glob(pattern)) for pattern in expected)
    served = tf.saved_model.load(str(next(project.folder.glob(expected[0])).parent))
    assert served(tf.zeros([2, 9, 9, 3], tf.uint8))["num_detections"].shape == (2,)


def test_everything_works_on_a_file_system_without_rename_or_append(project, monkeypatch):
    root, real = f"ram://{uuid.uuid4().hex}", tf.io.gfile.GFile

    def upload(local, folder):
        files.make_folder(folder)
        for path in filter(Path.is_file, local.iterdir()):
            files.write(f"{folder}/{path.name}", path.read_bytes())

    def opened(path, mode):
        assert "a" not in mode
        return real(path, mode)

    monkeypatch.setattr(tf.io.gfile, "GFile", opened)
    monkeypatch.delattr(tf.io.gfile, "rename")
    project.edit('path: "', f'path: "{root}/')
    upload(project.folder, root)
    upload(datasets.shapes_as_csv(project.folder / "photos", 5), f"{root}/photos")
    before, run = sorted(project.folder.rglob("*")), f"{root}/run"
    flags = [
        f"--pipeline_config_path={root}/tiny.config",
        f"--job-dir={run}",
        "--checkpoint_every_n=1",
    ]
    project.run(scripts.model_main, *flags).succeeds()
    project.run(scripts.model_main, *flags, "--num_train_steps=9").succeeds("step 3 of this run")
    project.run(scripts.model_main, *flags, f"--checkpoint_dir={run}", "--run_once").succeeds()
    assert [line["step"] for line in read_metrics(RunFolder(run)) if line["split"] == "eval"] == [
        3,
        9,
        9,
    ]
    assert {"report.html", "best", "train", "export", "ckpt-10.index"} <= set(files.names_in(run))
    assert "ckpt-3.index" not in files.names_in(run)
    for command in (
        ("export", run, "--format=tflite", f"--out={root}/m.tflite"),
        ("evaluate", f"{root}/m.tflite"),
        (
            "predict",
            files.glob(f"{run}/export/Servo/*")[0],
            f"{root}/photos",
            f"--out={root}/drawn",
        ),
        ("prepare", f"{root}/photos", f"--out={root}/prepared", "--weights=none"),
        ("check", f"{root}/prepared/pipeline.config"),
        ("package", f"--out={root}/dist"),
    ):
        project.run(verbs.main, *command).succeeds()
    assert len(ownership.written_by_us(f"{root}/drawn")) == 6
    assert sorted(project.folder.rglob("*")) == before
