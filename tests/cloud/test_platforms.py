import importlib.util
import json
import re
from pathlib import Path

import pytest
import tensorflow as tf

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.cli import scripts
from object_detection._src.engine.distributed.cluster import Cluster

pytestmark = pytest.mark.usefixtures("small_backbones")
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
        ("{oops", 2, "TF_CONFIG is not valid JSON"),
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
    with pytest.raises(object_detection.UserError, match=r"batch size 4 .* 3 replicas"):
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
def test_the_platforms_places(variables, flags, expected, project, monkeypatch, fake_network):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert "\r" not in project.run(scripts.model_main, project.flags()[0], *flags).succeeds().out
    assert all(list(project.folder.glob(pattern)) for pattern in expected)
    served = tf.saved_model.load(str(next(project.folder.glob(expected[0])).parent))
    assert served(tf.zeros([2, 9, 9, 3], tf.uint8))["num_detections"].shape == (2,)


@pytest.mark.parametrize(
    ("variable", "words"),
    [("AIP_MODEL_DIR", "the exported model"), ("AIP_TENSORBOARD_LOG_DIR", "TensorBoard events")],
)
def test_a_place_that_cannot_be_written_is_named_before_step_1(
    variable, words, project, monkeypatch
):
    monkeypatch.setenv(variable, "labels.pbtxt/out")
    project.train().refuses(words, "labels.pbtxt/out cannot be written to")


def test_the_dockerfile_names_extras_and_a_module_that_exist():
    root = Path(object_detection.__file__).parents[1]
    text, project = ((root / name).read_text() for name in ("Dockerfile", "pyproject.toml"))
    extras = {name for names in re.findall(r"EXTRAS=([\w,]+)", text) for name in names.split(",")}
    assert extras == {"cloud", "gpu"} and all(f"\n{name} = [" in project for name in extras)
    assert importlib.util.find_spec(json.loads(text.partition("ENTRYPOINT")[2])[-1])
