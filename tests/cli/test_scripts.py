"""Upstream's entry points, with upstream's flags."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from google.protobuf import text_format

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.cli import scripts
from object_detection._src.jobs import continuous_eval
from tests.support.commands import Result

SCRIPTS = {
    "model_main": "--run_once",
    "model_main_tf2": "--[no]eval_on_train_data",
    "legacy.train": "--train_dir",
    "legacy.eval": "--eval_dir",
    "train": "--train_dir",
    "eval": "--eval_dir",
}


def python(*arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    done = subprocess.run(
        [sys.executable, *arguments], capture_output=True, text=True, env=environment
    )
    return Result(done.returncode, done.stdout, done.stderr)


def path_of(name):
    return Path(object_detection.__file__).parent.joinpath(*name.split(".")).with_suffix(".py")


@pytest.mark.parametrize("name", SCRIPTS)
def test_runs_as_a_module_and_by_path(name, project):
    python("-m", f"object_detection.{name}", "--help").succeeds(SCRIPTS[name].removeprefix("--"))
    python(path_of(name)).refuses("is required")


@pytest.mark.end_to_end
def test_a_run_by_path_is_quiet_and_names_each_phase(project):
    result = python(path_of("model_main"), *project.flags(), "--alsologtostderr").succeeds()
    # TensorFlow's native code writes these before it reads its log level.
    assert [x for x in result.err.splitlines() if "oneDNN" not in x and "absl::" not in x] == []
    starts = [line.split()[0] for line in result.out.splitlines() if not line.startswith(" ")]
    assert " ".join(starts).startswith(
        "Loading Device: Model: Input Training Evaluation Run: Weights: Preparing Step"
    )


def test_mistaken_flags(project):
    project.train("--num_train_steps=many").refuses("--num_train_steps", "many")
    project.train("--use_tpu").refuses("TPUs are not supported")
    result = project.train("--checkpoint_dir=none", "--eval_timeout=0", "--time_budget=5m")
    result.refuses("--time_budget has no effect")
    project.config.unlink()
    project.train("--num_trian_steps=2", "--num_workers=3").refuses(
        "Did you mean 'num_train_steps'?",
        "--num_workers has no effect",
        "tiny.config does not exist",
    )


def test_the_legacy_scripts_with_a_config_in_parts(project, fake_network):
    config = read_pipeline(
        str(project.config), Findings(), "eval_config { num_examples: 3 }"
    ).config
    parts = {
        name: getattr(config, name) for name in ("model", "train_config", "train_input_reader")
    }
    for name, part in parts.items():
        Path(name).write_text(text_format.MessageToString(part))
    project.run(
        scripts.legacy_train,
        "--train_dir=run",
        "--model_config_path=model",
        "--train_config_path=train_config",
        "--input_config_path=train_input_reader",
    ).succeeds("Step 3/3")
    assert project.metrics("eval") == []
    project.set("eval_config { num_examples: 3 }")
    flags = ["--checkpoint_dir=run", "--eval_dir=scores", project.flags()[0], "--run_once"]
    project.run(scripts.legacy_eval, *flags).succeeds("step 3, 3 images: PASCAL mAP@0.5")


def test_evaluation_alone_says_what_it_does_and_what_it_found(project):
    (project.folder / "runs").mkdir()
    project.train("--checkpoint_dir=rusn", "--eval_timeout=0").refuses(
        "only evaluates", "rusn does not exist", "Similar", "remove --checkpoint_dir"
    )
    project.train("--checkpoint_dir=runs", "--eval_timeout=1").refuses(
        "waits up to 1 s", "runs holds no checkpoint"
    )


def test_evaluation_follows_checkpoints_to_the_last_step(project, monkeypatch, fake_step):
    monkeypatch.setattr(continuous_eval, "POLL_SECONDS", 0.05)
    project.train("--checkpoint_every_n=2").succeeds()
    last = project.model_dir / "ckpt-3.index"
    hidden = last.rename(project.folder / "hidden")
    load = continuous_eval._load

    def load_then_reveal(prefix, *model):
        if prefix.endswith("ckpt-2"):
            threading.Timer(0.2, hidden.rename, [last]).start()
        return load(prefix, *model)

    monkeypatch.setattr(continuous_eval, "_load", load_then_reveal)
    project.train("--checkpoint_dir=run", model_dir="scores").succeeds()
    lines = project.metrics("eval", "scores")
    assert [line["step"] for line in lines] == [2, 3]
    assert lines[1]["Loss/total_loss"] == project.metrics("eval")[0]["Loss/total_loss"]
