"""A run's numbers, as `metrics.jsonl` and as TensorBoard events. Neither needs TensorBoard."""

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
    """Writes a run's metrics. A failure to write is warned of once, and never ends the run."""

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
            events: Whether to write TensorBoard events too.
            events_dir: Where they go, in place of the run's folder.
            beside_trainer: Lines go to a file of their own, because a trainer may be writing too.
        """
        self.run, self._events = run, events
        self._events_root = RunFolder(events_dir) if events_dir else run
        self._path = run.evaluator_metrics if beside_trainer else run.metrics
        self._started = psutil.Process().create_time()
        self._writers: dict[str, EventWriter] = {}
        self._failed = False
        self.on_every_line: dict[str, object] = {}
        self._torn = _ends_mid_line(self._path)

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
        """Appends one line, and the same values as events.

        `about` goes into the line only. `pictures`, as PNGs, go into the events only, which have a
        folder of their own for each `events_name`.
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
            text = ("\n" if self._torn else "") + json.dumps(line) + "\n"
            self._torn = True  # Until the whole line is known to be written.
            files.append(self._path, text)
            self._torn = False
            if self._events:
                self._write_events(
                    step, self._events_root.events(split, events_name), values, pictures or {}
                )

    def write_pictures(self, step: int, pictures: Mapping[str, bytes], *, split: str) -> None:
        """Writes encoded images into the events alone."""
        with self._tolerating_failure():
            if self._events:
                self._write_events(step, self._events_root.events(split), {}, pictures)

    def merge(self) -> None:
        """Moves the evaluator's lines into the main file, once the trainer has ended."""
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
        try:
            yield
        except OSError as error:
            if not self._failed:
                logger.warning("Metrics cannot be written to %s: %s", self.run, error)
            self._failed = True


def _ends_mid_line(path: str) -> bool:
    if not files.exists(path) or not files.size(path):
        return False
    with files.opened(path) as file:
        file.seek(files.size(path) - 1)
        return file.read(1) != b"\n"
