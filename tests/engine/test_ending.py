"""The best checkpoint, early stopping and the time budget."""

import signal
import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.durations import parse_duration
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.engine import loop
from object_detection._src.engine.callbacks import time_budget as budget
from object_detection._src.engine.options import TimeBudget
from object_detection._src.engine.step import TrainingStep
from object_detection._src.evaluation.coco_evaluation import MAP
from object_detection._src.evaluation.scores import Scores
from object_detection._src.loader.batches import BatchFormat
from object_detection._src.weights import cache
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint
from tests.support import records
from tests.support.fake_network import FakeStep

COSINE = """train_config { num_steps: 1000 optimizer { momentum_optimizer { learning_rate {
  cosine_decay_learning_rate { learning_rate_base: 0.002 total_steps: 1000 warmup_steps: 100 }
} } } }"""


def test_early_stopping_keeps_the_best_across_a_resume(project, monkeypatch, fake_network):
    scripted, real = iter([0.1, 0.4, 0.3, 0.4, 0.2]), Scores.metrics
    monkeypatch.setattr(Scores, "metrics", lambda self: real(self) | {MAP: next(scripted)})
    flags = ["--eval_every_n=1", "--early_stopping_patience=3"]
    project.train(*flags).succeeds("Step 3/3")
    assert Checkpoint(prefixes_in("run/best")[-1]).step == 2
    project.train(*flags, "--num_train_steps=50").succeeds("Stopping early at step 5")
    assert project.stored()["step"] == project.metrics("train")[-1]["step"] == 5
    assert [Checkpoint(prefix).step for prefix in prefixes_in("run/best")] == [4]
    assert "Step 6" not in project.train(*flags, "--num_train_steps=50").succeeds("patience").out


@pytest.fixture
def simulated_clock(monkeypatch, fake_network):
    """A step takes 1 s on it, and 2 s from the twentieth on."""
    clock, real = SimpleNamespace(now=time.time(), steps=0, stop_at=None), FakeStep.__call__
    clock.time = clock.perf_counter = lambda: clock.now

    def step(self, *arguments):
        clock.steps += 1
        clock.now += 1 + (clock.steps >= 20)
        if clock.steps == clock.stop_at:
            signal.raise_signal(signal.SIGTERM)
        return real(self, *arguments)

    monkeypatch.setattr(FakeStep, "__call__", step)
    for module in (budget, loop):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_compiling_for_new_shapes_does_not_shorten_a_budgeted_run(
    project, monkeypatch, gpu, fake_evaluation
):
    """On this clock a step takes 0.5 s, and 40 s for each count of rows that it has not met."""
    clock, rows_met = SimpleNamespace(now=time.time()), set()
    clock.time = clock.perf_counter = lambda: clock.now
    started, feed = clock.now, BatchFormat.padded

    def trace(self):
        def step(inputs):
            rows = inputs[0].labels.present.shape[1]
            clock.now += 0.5 if rows in rows_met else 40
            rows_met.add(rows)
            self._state.step.assign_add(1)
            return {"Loss/total_loss": 1.0, "learning_rate": 0.1}, inputs[1]

        return step

    monkeypatch.setattr(TrainingStep, "_trace", trace)
    for module in (budget, loop):
        monkeypatch.setattr(module, "time", clock)
    # As if the check had sampled none of the crowded images.
    monkeypatch.setattr(BatchFormat, "padded", lambda own, x: feed(replace(own, object_rows=8), x))
    crowded = [records.example(n, records.BOXES[:1] * n) for n in (10, 40, 150)]
    project.write("train", [*records.examples(40), *crowded])
    project.set(COSINE)
    gpu((6, 1))
    project.train("--time_budget=5m", "--seed=3").succeeds("compiled with XLA")
    assert len(rows_met) >= 3
    assert 0.95 * 300 < clock.now - started <= 300


def test_the_whole_schedule_fits_a_budget_on_a_machine_that_slows(project, simulated_clock):
    project.set(COSINE)
    started = simulated_clock.now
    project.train("--time_budget=5m").succeeds("allows about")
    assert 280 < simulated_clock.now - started < 300
    last = project.metrics("train")[-1]
    config = read_pipeline("run/pipeline.config", Findings()).config.train_config
    cosine = config.optimizer.momentum_optimizer.learning_rate.cosine_decay_learning_rate
    assert last["step"] == config.num_steps == cosine.total_steps
    assert cosine.warmup_steps == round(last["step"] / 10) and last["learning_rate"] < 1e-6


def test_a_resumed_run_keeps_its_schedule(project, simulated_clock):
    project.set(COSINE)
    simulated_clock.stop_at = 10
    project.train("--time_budget=40s").ends(128 + signal.SIGTERM)
    fitted = read_pipeline("run/pipeline.config", Findings()).config.train_config.num_steps
    project.train("--time_budget=40s").succeeds(f"length of {fitted}")
    assert 20 < project.stored()["step"] == fitted < 40


def test_durations():
    assert list(map(parse_duration, [90, "90s", "1.5m", "1h30m", "10 min"])) == [
        90,
        90,
        90,
        5400,
        600,
    ]
    for wrong in ("", "0m", "-5m", "ten", "5d"):
        with pytest.raises(UserError, match="90s, 10m"):
            parse_duration(wrong)


def test_no_evaluation_by_the_clock_pushes_the_last_one_past_the_budget(
    project, monkeypatch, fake_network
):
    monkeypatch.setattr(
        "object_detection._src.engine.callbacks.time_budget._EVALUATION_SECONDS", 20
    )
    project.set("eval_config { eval_interval_secs: 0 }")
    project.train("--time_budget=21s").succeeds()
    assert len(project.metrics("eval")) == 1


def test_a_download_does_not_count_in_the_time_budget(tmp_path, monkeypatch):
    monkeypatch.setenv("OBJECT_DETECTION_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "time", SimpleNamespace(monotonic=iter([100.0, 140.0]).__next__))
    budget = TimeBudget(60, started=0)
    cache.cached("weights", lambda draft, scratch: None)
    assert budget.deadline == pytest.approx(100)
    assert TimeBudget(60, started=0).deadline == 60
