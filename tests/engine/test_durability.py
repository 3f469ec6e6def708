"""Whatever happens to a run, no good checkpoint is lost, and it goes on where it was."""

import errno
import os
import shutil
import signal

import pytest

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.findings import Findings
from object_detection._src.engine.distributed.coordination import is_training_finished
from object_detection._src.engine.evaluation.runs import Evaluation
from object_detection._src.jobs import training
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint
from tests.support.killing import kill_and_resume
from tests.support.project import assert_same_bits, read_until


def saved_steps(folder):
    return [Checkpoint(prefix).step for prefix in prefixes_in(str(folder))]


def test_the_last_step_is_saved_and_old_checkpoints_are_rotated(project, fake_network):
    project.train("--num_train_steps=17", "--checkpoint_every_n=2").succeeds()
    assert saved_steps(project.model_dir) == [6, 8, 10, 12, 14, 16, 17]
    assert len(list(project.model_dir.glob("ckpt-*"))) == 14


def test_a_moved_run_resumes_to_the_same_bits(project, fake_evaluation):
    project.edit("random_horizontal_flip", "ssd_random_crop")
    project.train("--seed=5", "--num_train_steps=7", model_dir="alone").succeeds()
    project.train("--seed=5").succeeds()
    shutil.move(project.model_dir, "moved é")
    project.train("--num_train_steps=7", model_dir="moved é").succeeds("step 3 of this run")
    assert_same_bits(project.stored("moved é"), project.stored("alone"))
    assert [line["step"] for line in project.metrics("train", "moved é")] == [1, 3, 4, 7]


@pytest.mark.end_to_end
def test_kills_lose_nothing(project, fake_network):
    kill_and_resume(project, kills=2, fakes_network=True)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send these signals to one process")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl+C", "SIGTERM"])
@pytest.mark.end_to_end
def test_a_signal_saves_and_stops(number, project):
    with project.start("--num_train_steps=100000", fakes_network=True) as process:
        read_until(process, "Step 1/")
        project.train().refuses("Another trainer is using")
        process.send_signal(number)
        output = process.stdout.read()
    assert process.returncode == 128 + number, output
    first, last = saved_steps(project.model_dir)
    assert f"Saved step {last} " in output and last > first
    assert "Traceback" not in output


def test_a_folder_with_a_finished_run_or_another_model(project, fake_network):
    project.train().succeeds()
    project.train().succeeds("This run is complete, at step 3. To extend it, raise num_steps")
    project.set("model { ssd { num_classes: 5 } }")
    project.train().refuses("model.ssd.num_classes was 2 and is 5", "use a new model_dir")
    assert saved_steps(project.model_dir) == [0, 3]


def test_a_folder_with_the_download_keeps_the_users_files(project, fake_network):
    project.train(model_dir="earlier").succeeds()
    project.model_dir.mkdir()
    for path in (project.folder / "earlier").glob("ckpt-2.*"):
        shutil.copy(path, project.model_dir / path.name.replace("ckpt-2", "ckpt-0"))
    project.set('train_config { fine_tune_checkpoint: "run/ckpt-0" num_steps: 1 }')
    project.config = project.config.rename(project.model_dir / "pipeline.config")
    before = {path: path.read_bytes() for path in project.model_dir.iterdir()}
    project.train("--num_train_steps=9", "--checkpoint_every_n=1").succeeds("run/ckpt-0 (backbone")
    assert {path: path.read_bytes() for path in before} == before
    assert "num_steps: 9" in (project.model_dir / "pipeline.used.config").read_text()


@pytest.mark.parametrize("part", ["index", "data-00000-of-00001"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(part, project, fake_network):
    project.train("--checkpoint_every_n=2").succeeds()
    whole, path = project.stored(), project.model_dir / f"ckpt-3.{part}"
    path.write_bytes(path.read_bytes()[:2000])
    project.train().succeeds("ckpt-3 is damaged", "older checkpoint", "step 2 of this run")
    assert_same_bits(project.stored(), whole)


def test_a_simulated_full_disk_costs_no_checkpoint(project, monkeypatch, fake_network):
    commit = files.commit

    def fill_up(source, target):
        if "ckpt-3.index" in target:
            raise OSError(errno.ENOSPC, "No space left on device")
        commit(source, target)

    with monkeypatch.context() as full:
        full.setattr(files, "commit", fill_up)
        project.train("--checkpoint_every_n=1").ends(1, "No space left", "newest complete")
    assert saved_steps(project.model_dir) == [0, 1]
    project.train().succeeds("step 1 of this run", "Step 3/3")


def test_a_loss_that_blows_up_stops_the_run_and_is_not_saved(project):
    project.edit("learning_rate: 0.002", "learning_rate: 1e25")
    project.train("--checkpoint_every_n=2").ends(1, "at step 2", "Loss/", "learning rate (1e+25)")
    assert saved_steps(project.model_dir) == [0]


def test_a_failed_evaluation_costs_no_progress(project, monkeypatch, fake_network):
    monkeypatch.setattr(Evaluation, "__call__", lambda self, step: 1 / 0)
    project.train("--eval_every_n=2").ends(
        1, "step 2 failed: division by zero\nTraining continues", "its checkpoint is saved"
    )
    assert saved_steps(project.model_dir) == [0, 3]


def test_an_earlier_jobs_finished_marker_is_gone_before_the_slow_start_up(
    project, monkeypatch, fake_network
):
    """An evaluator that found the marker would exit, and leave the new steps unevaluated."""
    run = RunFolder(str(project.model_dir))
    mark = training.finished_mark(read_pipeline(str(project.config), Findings()))
    project.model_dir.mkdir()
    files.write(run.finished_marker, mark)
    seen = [is_training_finished(run, mark)]
    assemble = training.assemble

    def look_and_assemble(*arguments):
        seen.append(is_training_finished(run, mark))
        return assemble(*arguments)

    monkeypatch.setattr(training, "assemble", look_and_assemble)
    project.train().succeeds()
    assert seen == [True, False]


def test_a_lock_ends_with_its_holder(project, fake_network):
    with RunFolder(str(project.model_dir)).locked():
        project.train().refuses("Another trainer is using")
    project.train().succeeds()
