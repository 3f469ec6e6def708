import re
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.support import models, records
from tests.support.cluster import finish, job
from tests.support.project import read_until

TWO_DEVICES = """import sys, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from object_detection._src.cli.scripts import model_main
sys.exit(model_main())"""


@pytest.mark.end_to_end
def test_two_workers_or_two_devices_make_the_updates_of_one(project, demo, fake_evaluation):
    # From trained weights, because a random network with frozen statistics magnifies rounding.
    config = (demo / "pipeline.config").read_text()
    project.config.write_text(re.sub(r"data_augmentation_options {\s*\w+ {\s*}\s*}", "", config))
    project.set(
        f"""model {{ ssd {{ freeze_batchnorm: true }} }}
        train_config {{
          num_steps: 3 batch_size: 4
          fine_tune_checkpoint: "{demo}/ckpt-2" fine_tune_checkpoint_type: "full"
          optimizer {{ momentum_optimizer {{ learning_rate {{ constant_learning_rate {{}} }} }} }}
        }}
        eval_config {{ num_visualizations: 0 }}"""
    )
    project.train("--seed=1").succeeds()
    with job(["chief", "worker"], [*project.flags("workers"), "--seed=1"]) as processes:
        assert ["Saved step" in finish(process) for process in processes] == [True, False]
    command = [sys.executable, "-c", TWO_DEVICES, *project.flags("devices"), "--seed=1"]
    assert (
        "Replicas: 2" in subprocess.run(command, check=True, capture_output=True, text=True).stdout
    )
    alone, start = project.stored(), project.stored(demo)
    moved = [np.abs(alone[key] - start[key]).max() for key in alone if key.startswith("model/")]
    assert np.sum(np.greater(moved, 2e-4)) > 10
    for folder in ("workers", "devices"):
        stored = project.stored(folder)
        for key in (key for key in alone if key.startswith("model/")):
            np.testing.assert_allclose(stored[key], alone[key], 0, 1e-5, err_msg=key)


@pytest.mark.slow
@pytest.mark.parametrize("family", models.FAMILIES)
def test_30_float16_steps_on_two_devices_lower_the_loss(project, family):
    name, override = models.FAMILIES[family]
    project.config.write_text(models.config_for(name))
    project.set(
        override
        + """train_config { num_steps: 30 optimizer { adam_optimizer { learning_rate {
          constant_learning_rate { learning_rate: 0.001 } } } } }"""
    )
    project.edit("data_augmentation_options {\n    random_horizontal_flip {\n    }\n  }", "")
    project.write("train", [records.with_masks(records.example(n)) for n in range(4)])
    as_gpus = """from object_detection._src.assembly import acceleration
acceleration.gpus = lambda: {"CPU:0": (8, 0), "CPU:1": (8, 0)}
sys.exit(legacy_train())"""
    script = TWO_DEVICES.replace("sys.exit(model_main())", as_gpus).replace(
        "model_main", "legacy_train"
    )
    command = [sys.executable, "-c", script, project.flags()[0], "--train_dir=run"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "XLA cannot" not in done.stderr, done.stdout + done.stderr
    assert "Replicas: 2" in done.stdout and "in float16, compiled" in done.stdout
    first, *_, last = project.metrics("train")
    assert last["Loss/total_loss"] < 0.9 * first["Loss/total_loss"]
    assert last["dropped_steps"] <= 12


@pytest.mark.slow
@pytest.mark.parametrize("victim", [0, 1])
def test_a_job_that_loses_a_worker_stops_and_goes_on(victim, project):
    flags = [*project.flags(), "--checkpoint_every_n=5"]
    with job(["chief", "worker"], [*flags, "--num_train_steps=100000"]) as processes:
        read_until(processes[0], "Saved step 5 ")
        processes[victim].kill()
        assert "has stopped, so this task stops" in finish(processes[1 - victim], 1)
    reached = int(project.stored()["step"])
    with job(["chief", "worker"], [*flags, f"--num_train_steps={reached + 3}"]) as processes:
        assert all(f"step {reached} of this run" in finish(process) for process in processes)
    assert project.stored()["step"] == reached + 3


@pytest.mark.end_to_end
def test_a_signal_to_one_worker_saves_and_stops_all(project):
    with job(["worker", "worker"], [*project.flags(), "--num_train_steps=100000"]) as processes:
        read_until(processes[1], "Step 1/")
        processes[1].terminate()
        outputs = [finish(process, 128 + signal.SIGTERM) for process in processes]
    assert f"Saved step {project.stored()['step']} " in outputs[0]


SYNCHRONIZED = """model { ssd { feature_extractor {
  override_base_feature_extractor_hyperparams: true
  conv_hyperparams { activation: SWISH sync_batch_norm { scale: true } }
} } } train_config { num_steps: 1 batch_size: 8 }"""


def train_on_two_devices(project, *flags):
    command = [sys.executable, "-c", TWO_DEVICES, *project.flags("devices"), "--seed=1", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return project.stored("devices")


def relative_error(found, expected, name):
    keys = [key for key in expected if name in key]
    error = max(np.abs(found[key] - expected[key]).max() for key in keys)
    return error / max(np.abs(expected[key]).max() for key in keys)


@pytest.mark.slow
@pytest.mark.parametrize("replicas", ["devices", "workers"])
def test_sync_batch_norm_uses_the_whole_batchs_statistics(replicas, project):
    project.edit("use_dropout: true", "")
    project.set(SYNCHRONIZED)
    project.train("--seed=1").succeeds()
    if replicas == "devices":
        train_on_two_devices(project)
    else:
        with job(["chief", "worker"], [*project.flags("workers"), "--seed=1"]) as processes:
            list(map(finish, processes))
    for name in ("moving_mean", "moving_variance", "optimizer/slots"):  # Slots hold gradients.
        assert relative_error(project.stored(replicas), project.stored(), name) < 1e-3, name


@pytest.mark.slow
def test_each_device_draws_its_own_dropout(project):
    """Two devices then draw what one device draws for the two halves of its batch."""
    project.set("train_config { num_steps: 1 }")
    project.train("--seed=1", "--gradient_accumulation_steps=2").succeeds()
    assert relative_error(train_on_two_devices(project), project.stored(), "optimizer/slots") < 1e-4


@pytest.mark.slow
def test_sync_batch_norm_works_with_gradient_accumulation(project):
    project.edit("use_dropout: true", "")
    project.edit("random_horizontal_flip {", "random_horizontal_flip { probability: 0")
    project.set(SYNCHRONIZED + "train_input_reader { shuffle: false }")
    # Each device has a picture of its own, so each part has the whole batch's statistics.
    project.write("train", [records.example(n // 4) for n in range(8)])
    project.train("--seed=1").succeeds()
    devices = train_on_two_devices(project, "--gradient_accumulation_steps=2")
    assert relative_error(devices, project.stored(), "optimizer/slots") < 1e-3


@pytest.mark.slow
def test_two_devices_train_on_stored_features_as_one_does(project):
    project.config.write_text(models.config_for("owl_vit_clip"))
    project.set(
        "model { owl_vit { frozen_stages: 2 } } train_config { stored_views: 2 num_steps: 1 }"
    )
    project.train("--seed=1").succeeds()
    assert relative_error(train_on_two_devices(project), project.stored(), "optimizer/slots") < 1e-4
