"""What a user's callback is told, how it ends a run, and the run's history."""

import runpy
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import object_detection
from object_detection._src.base.errors import Interrupted, RunError, UserError
from object_detection._src.engine.callbacks.user_callbacks import UserCallbacks
from object_detection._src.engine.callbacks.validation import check_callbacks
from object_detection._src.evaluation.coco_evaluation import MAP
from object_detection._src.evaluation.scores import Scores
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint
from tests.support.fake_network import FakeStep
from tests.support.project import assert_same_bits

EXAMPLES = Path(__file__).parents[2] / "examples"
pytestmark = pytest.mark.usefixtures("fake_network")


class Recorder(object_detection.Callback):
    """Notes each event as text such as "save 2", and calls `action(run)` at the event `at`."""

    def __init__(self, at=None, action=None):
        self.events, self.values = [], {}
        self._at, self._action = at, action

    def _note(self, name, run, value):
        event = f"{name} {run.step}"
        self.events.append(event)
        self.values[event] = value
        if event == self._at:
            self._action(run)

    def on_start(self, run):
        self._note("start", run, run)

    def on_step(self, run, result):
        self._note("step", run, result)

    def on_save(self, run, checkpoint):
        self._note("save", run, checkpoint)

    def on_evaluation(self, run, result):
        self._note("evaluation", run, result)

    def on_end(self, run, error):
        self._note("end", run, error)


def raising(error):
    def action(run):
        raise error

    return action


def fit(project, *callbacks, folder="run", **options):
    return object_detection.fit(project.config, folder, callbacks=callbacks, seed=1, **options)


def saved_steps(folder):
    return [Checkpoint(prefix).step for prefix in prefixes_in(folder)]


def test_a_callback_follows_a_run_and_the_history_holds_it(project):
    seen = Recorder()
    detector = fit(project, seen, eval_every_n=2)
    assert ", ".join(seen.events) == (
        "start 0, save 0, step 1, step 2, evaluation 2, step 3, save 3, evaluation 3, end 3"
    )
    run, step, evaluation = (seen.values[key] for key in ("start 0", "step 2", "evaluation 2"))
    assert (run.folder, run.last_step, run.epoch) == ("run", 3, 3 * 4 / 10)
    assert (run.settings["batch_size"], run.settings["seed"]) == ("4", "1")
    assert (step.loss, step.learning_rate) == (0.5, pytest.approx(0.002))
    assert evaluation.score == evaluation.metrics["mAP"] == evaluation.metrics[MAP] == 1
    assert Checkpoint(seen.values["save 3"]).step == 3
    assert seen.values["end 3"] is None

    first, second, third = detector.history
    assert first == {"step": 1, "epoch": 0.4, "loss": 1, "learning_rate": pytest.approx(0.002)}
    assert (second["epoch"], second["mAP50"], third["loss"], third["mAP"]) == (0.8, 1, 1 / 3, 1)
    assert "mAP_large" not in third  # There is no large object.

    complete = Recorder()
    assert fit(project, complete).history == [first, second, third]
    assert complete.events == ["start 3", "evaluation 3", "end 3"]


def test_a_stopped_run_saves_evaluates_and_resumes_to_the_same_bits(project):
    fit(project, folder="alone", num_steps=6)
    stopping = Recorder("step 2", lambda run: run.stop())
    detector = fit(project, stopping, num_steps=6, eval_every_n=2)
    assert stopping.events[-4:] == ["step 2", "save 2", "evaluation 2", "end 2"]
    assert detector.history[-1].keys() >= {"loss", "mAP"}
    at_once = Recorder("start 2", lambda run: run.stop())
    fit(project, at_once, num_steps=6)
    assert at_once.events == ["start 2", "end 2"]
    fit(project, num_steps=6)
    assert_same_bits(project.stored(), project.stored("alone"))


@pytest.mark.parametrize(
    ("at", "error", "last_events", "best"),
    [
        # The trainer rewords an OSError of its own, and only warns of a failed evaluation.
        ("evaluation 2", OSError("tracker is down"), ["evaluation 2", "save 2", "end 2"], [2]),
        ("step 2", KeyError("typo"), ["step 2", "save 2", "end 2"], []),
        ("step 2", KeyboardInterrupt(), ["step 2", "save 2", "end 2"], []),
    ],
)
def test_an_exception_reaches_the_caller_after_a_save(project, at, error, last_events, best):
    failing, other = Recorder(at, raising(error)), Recorder()
    with pytest.raises(type(error)) as caught:
        fit(project, failing, other, eval_every_n=2)
    assert caught.value is error
    assert failing.values["end 2"] is other.values["end 2"] is error
    assert failing.events[-2:] == [at, "end 2"]
    assert other.events[-3:] == last_events
    assert (saved_steps("run"), saved_steps("run/best")) == ([0, 2], best)


def test_a_failed_or_interrupted_run_ends_its_callbacks(project, monkeypatch):
    interrupted = Recorder("step 1", lambda run: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt) as caught:
        fit(project, interrupted)
    assert interrupted.events[-3:] == ["step 1", "save 1", "end 1"]
    assert interrupted.values["end 1"] is caught.value

    diverged = {"Loss/total_loss": float("nan"), "learning_rate": 1.0}
    monkeypatch.setattr(FakeStep, "__call__", lambda step, batch, requests: (diverged, requests))
    failed = Recorder()
    with pytest.raises(object_detection.RunError, match="step 1 is intact") as caught:
        fit(project, failed)
    assert failed.events == ["start 1", "end 2"]
    assert failed.values["end 2"] is caught.value


def test_queued_steps_are_reported_every_fourth_and_where_something_is_due(project, gpu):
    gpu((6, 1))
    seen = Recorder("step 8", lambda run: run.stop())
    fit(project, seen, num_steps=20, eval_every_n=6)
    assert [event for event in seen.events if "step" in event] == [
        f"step {step}" for step in (1, 4, 6, 8)
    ]
    assert project.stored()["step"] == 8


@pytest.mark.parametrize(
    ("own", "winner"), [(RunError("disk"), "callback"), (Interrupted(signal.SIGTERM), "own")]
)
def test_of_two_errors_the_first_is_raised_unless_the_program_must_end(own, winner, caplog):
    errors = {"own": own, "callback": ValueError("pruned")}
    run = SimpleNamespace(step=0, stop=lambda: None)
    last = Recorder("end 0", raising(KeyError("at the end")))
    callbacks = UserCallbacks([Recorder("start 0", raising(errors["callback"])), last])
    with pytest.raises(type(errors[winner])) as caught, callbacks:
        callbacks.on_start(run)
        raise own
    assert caught.value is last.values["end 0"] is errors.pop(winner)
    (loser,) = errors.values()
    assert repr(loser) in caplog.text and "at the end" in caplog.text


def test_a_second_ctrl_c_inside_a_callback_quits_without_saving(project):
    def press_twice(run):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        fit(project, Recorder("step 1", press_twice))
    assert saved_steps("run") == [0]


def test_an_exit_in_one_on_end_skips_no_other_and_hides_no_error():
    run = SimpleNamespace(step=0)
    error = RunError("disk")
    last = Recorder()
    callbacks = UserCallbacks([Recorder("end 0", raising(SystemExit(0))), last])
    with pytest.raises(RunError), callbacks:
        callbacks.on_start(run)
        raise error
    assert last.values["end 0"] is error


class KerasStyle(object_detection.Callback):
    def on_epoch_end(self, epoch, logs):
        pass


@pytest.mark.parametrize(
    ("callbacks", "named"),
    [
        (Recorder(), "list"),
        ([Recorder], r"Recorder\(\)"),
        ([print], "print"),
        ([KerasStyle()], "on_epoch_end"),
    ],
)
def test_what_is_no_callback_is_refused_before_any_work(callbacks, named, tmp_path):
    with pytest.raises(UserError, match=named):
        object_detection.fit(tmp_path / "missing", tmp_path / "run", callbacks=callbacks)
    assert not (tmp_path / "run").exists()


def test_a_misspelt_event_beside_known_ones_is_warned_of(caplog):
    class Misspelt(Recorder):
        def on_evaluate(self, run, result):
            pass

    check_callbacks([Recorder()])
    assert caplog.text == ""
    check_callbacks([Misspelt()])
    assert "Misspelt" in caplog.text and "on_evaluate," in caplog.text


def test_the_mlflow_example_logs_a_run(project, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow = pytest.importorskip("mlflow")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")  # So that the example's value is undone.
    monkeypatch.setattr(sys, "argv", ["example", str(project.config), "run", "--steps=2"])
    mlflow.set_tracking_uri("sqlite:///mlflow.db")
    with mlflow.start_run() as parent:
        runpy.run_path(str(EXAMPLES / "log_to_mlflow.py"), run_name="__main__")
        assert mlflow.active_run() is parent
    client = mlflow.MlflowClient()
    mlflow.set_tracking_uri(None)
    (run,) = client.search_runs(["0"], f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    assert (run.info.status, run.data.params["batch_size"]) == ("FINISHED", "4")
    assert run.data.metrics["loss"] == 0.5
    assert "val_mAP_large" not in run.data.metrics  # There is no large object.
    curve = client.get_metric_history(run.info.run_id, "val_mAP50")
    assert [(point.step, point.value) for point in curve] == [(1, 1), (2, 1)]


def test_the_optuna_example_prunes_a_poor_trial(project, monkeypatch):
    pytest.importorskip("optuna")
    scripted, real = iter([0.3, 0.5, 0.4, 0.6, 0.1]), Scores.metrics
    monkeypatch.setattr(Scores, "metrics", lambda self: real(self) | {MAP: next(scripted)})
    search = runpy.run_path(str(EXAMPLES / "prune_with_optuna.py"))["search"]
    study = search(project.config, "search", trials=3, steps=2)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "COMPLETE", "PRUNED"]
    assert (study.best_trial.number, study.best_value) == (1, 0.6)
    assert saved_steps("search/2") == [0, 1]
