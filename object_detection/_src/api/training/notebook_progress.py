"""Shows a training run in a notebook: a progress bar, and curves of the loss and the mAP."""

import base64
import collections
import contextlib
import html
import statistics
import time
from collections.abc import Mapping

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import progress
from object_detection._src.base.notebook import LiveOutput
from object_detection._src.engine.callbacks.interface import (
    TOTAL_LOSS,
    Callback,
    EvaluationResult,
    Run,
    StepResult,
)
from object_detection._src.evaluation.metric_names import with_short_names
from object_detection._src.reporting import charts
from object_detection._src.reporting.history import curve, evaluations, read_metrics

_BAR_SECONDS = 0.5  # Time between updates of the bar.
_MIN_CURVES_SECONDS = 2.0  # Time between updates of the curves, at least.
_CURVES_TIME_SHARE = 0.02  # Drawing the curves may take this share of the run's time.
_RECENT_STEPS = 20  # The loss and the speed are averaged over this many steps.
_METRICS = ("mAP", "mAP50")


class NotebookProgress(Callback):
    """Updates the bar and the curves in place, with HTML and PNG outputs that need no widgets."""

    def __init__(self) -> None:
        self._bar = LiveOutput()
        self._curves = LiveOutput()
        self._next_bar = 0.0  # As `time.monotonic()`.
        self._next_curves = 0.0
        self._recent: collections.deque[StepResult] = collections.deque(maxlen=_RECENT_STEPS)
        self._losses: dict[int, float] = {}  # By step.
        self._metrics: dict[str, dict[int, float]] = {name: {} for name in _METRICS}
        self._while_shown = contextlib.ExitStack()

    def on_start(self, run: Run) -> None:
        """Hides the console's progress lines, and loads a resumed run's earlier loss and mAP."""
        self._while_shown.enter_context(progress.hidden())
        folder = RunFolder(run.folder)
        losses = curve(read_metrics(folder), split="train", tag=TOTAL_LOSS)
        self._losses = {step: loss for step, loss in losses if step <= run.step}
        for step, line in evaluations(folder).items():
            if step <= run.step:
                self._add_metrics(step, with_short_names(line))

    def on_step(self, run: Run, result: StepResult) -> None:
        self._recent.append(result)
        if result.is_last or time.monotonic() >= self._next_bar:
            self._losses[result.step] = statistics.fmean(each.loss for each in self._recent)
            self._show_bar(run, self._time_left(run))
        if time.monotonic() >= self._next_curves:
            self._show_curves(run)

    def on_evaluation(self, run: Run, result: EvaluationResult) -> None:
        self._add_metrics(result.step, result.metrics)
        if self._recent:
            self._show_curves(run)

    def on_end(self, run: Run, error: BaseException | None) -> None:
        self._while_shown.close()
        if self._recent:
            is_complete = error is None and run.step == run.last_step
            self._show_bar(run, "done" if is_complete else "stopped")
            self._show_curves(run)

    def _add_metrics(self, step: int, metrics: Mapping[str, float | None]) -> None:
        for name, by_step in self._metrics.items():
            value = metrics.get(name)
            if value is not None and value >= 0:  # COCO's metrics are -1 if nothing can be scored.
                by_step[step] = value

    def _time_left(self, run: Run) -> str:
        """Returns an estimate such as "3 min left", or "" if there is none yet."""
        durations = [each.seconds for each in self._recent if each.is_steady]
        if run.last_step is None or not durations:
            return ""
        seconds = (run.last_step - run.step) * statistics.fmean(durations)
        return f"{progress.duration(seconds)} left"

    def _show_bar(self, run: Run, status: str) -> None:
        """Shows the bar beside the epoch, the step, the latest loss and mAP, and `status`."""
        epoch = f"Epoch {run.epoch:.1f}"
        step = f"step {run.step:,}"
        position = ""  # Without a value, the browser shows an indeterminate bar.
        if run.last_step and run.last_epoch:
            epoch += f" of {run.last_epoch:.1f}"
            step += f" of {run.last_step:,}"
            position = f'value="{run.step}" max="{run.last_step}"'
        parts = [epoch, step, f"loss {self._losses[max(self._losses)]:.3g}"]
        scores = self._metrics["mAP"]
        if scores:
            parts.append(f"mAP {scores[max(scores)]:.3f}")
        if status:
            parts.append(status)
        text = ", ".join(parts)
        bar = f'<progress {position} style="width:14em;vertical-align:middle"></progress>'
        self._bar.show({"text/plain": text, "text/html": f"{bar} {html.escape(text)}"})
        self._next_bar = time.monotonic() + _BAR_SECONDS

    def _show_curves(self, run: Run) -> None:
        started = time.monotonic()
        epochs_per_step = run.epoch / run.step

        def by_epoch(by_step: dict[int, float]) -> charts.Points:
            return [(step * epochs_per_step, value) for step, value in sorted(by_step.items())]

        panels = {"Training": {"loss": by_epoch(self._losses)}}
        scores = {name: by_epoch(by_step) for name, by_step in self._metrics.items() if by_step}
        if scores:
            panels["Evaluation"] = scores
        png = charts.png_charts(panels, x_label="epoch")
        self._curves.show(
            {"text/plain": "The loss and the mAP", "image/png": base64.b64encode(png).decode()}
        )
        now = time.monotonic()
        self._next_curves = now + max((now - started) / _CURVES_TIME_SHARE, _MIN_CURVES_SECONDS)
