"""Writes a run's metrics to `metrics.jsonl` and to event files, without needing TensorBoard."""

import contextlib
import json
import logging
import math
import time
from collections.abc import Iterator, Mapping

import psutil

from object_detection._src.base import files
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.reporting.events import EventWriter
from object_detection._src.reporting.history import read_metrics

logger = logging.getLogger(__name__)


class MetricsLog:
    """Logs a run's metrics. The first failed write logs a warning, and no failure stops the run.

    Attributes:
        run: The run's folder.
        on_every_line: Extra fields that are added to every line.
    """

    def __init__(
        self,
        run: RunFolder,
        *,
        events: bool = True,
        events_dir: str | None = None,
        beside_trainer: bool = False,
    ) -> None:
        """Opens the log for appending.

        Args:
            run: The run's folder.
            events: Whether to write TensorBoard events too.
            events_dir: The folder for the events, in place of the run's folder.
            beside_trainer: Whether this is an evaluator that runs alongside a trainer. Its lines
                then go to a separate file, so that two processes never append to one file.
        """
        self.run = run
        self._events = events
        self._events_root = RunFolder(events_dir) if events_dir else run
        self._path = run.evaluator_metrics if beside_trainer else run.metrics
        self._started = psutil.Process().create_time()
        self._writers: dict[str, EventWriter] = {}
        self._has_warned = False
        self.on_every_line: dict[str, object] = {}
        self._has_partial_line = _ends_mid_line(self._path)

    def write(
        self,
        step: int,
        values: Mapping[str, float],
        *,
        split: str,
        events_name: str | None = None,
        pictures: Mapping[str, bytes] | None = None,
        **about: object,
    ) -> None:
        """Appends one line to the log, and writes the same values as a TensorBoard event.

        Args:
            step: The training step.
            values: The metrics by tag. A value that is not finite is logged as null.
            split: "train" or "eval".
            events_name: The name of an evaluation set, whose events get their own subfolder.
            pictures: PNG images by tag, which go only into the event.
            **about: Extra fields, which go only into the line.
        """
        line = {
            "step": step,
            "split": split,
            **about,
            **self.on_every_line,
            "time": round(time.time() - self._started, 3),
        }
        line |= {tag: value if math.isfinite(value) else None for tag, value in values.items()}
        with self._tolerating_failure():
            text = json.dumps(line) + "\n"
            if self._has_partial_line:
                text = "\n" + text
            self._has_partial_line = True  # Until the whole line is known to be written.
            files.append(self._path, text)
            self._has_partial_line = False
            if self._events:
                folder = self._events_root.events(split, events_name)
                self._write_events(step, folder, values, pictures or {})

    def write_pictures(self, step: int, pictures: Mapping[str, bytes], *, split: str) -> None:
        """Writes encoded images, keyed by tag, as a TensorBoard event. No line is logged."""
        with self._tolerating_failure():
            if self._events:
                self._write_events(step, self._events_root.events(split), {}, pictures)

    def merge(self) -> None:
        """Moves a separate evaluator's lines into the main log, once training has ended."""
        with self._tolerating_failure():
            lines = sorted(read_metrics(self.run), key=lambda line: line["step"])
            files.write(self.run.metrics, "".join(json.dumps(x) + "\n" for x in lines))
            files.remove(self.run.evaluator_metrics)

    def _write_events(
        self, step: int, folder: str, values: Mapping[str, float], pictures: Mapping[str, bytes]
    ) -> None:
        self._writers.setdefault(folder, EventWriter(folder)).write(step, values, pictures)

    @contextlib.contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        """Suppresses an `OSError` in the block, and logs a warning the first time."""
        try:
            yield
        except OSError as error:
            if not self._has_warned:
                logger.warning("Metrics cannot be written to %s: %s", self.run, error)
            self._has_warned = True


def _ends_mid_line(path: str) -> bool:
    """Returns whether a file ends in an incomplete line, as it may after a crash."""
    if not files.exists(path) or not files.size(path):
        return False
    with files.opened(path) as file:
        file.seek(files.size(path) - 1)
        return file.read(1) != b"\n"
