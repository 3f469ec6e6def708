"""Writes a run's metrics to `metrics.jsonl` and to event files, without needing TensorBoard."""

import contextlib
import json
import logging
import math
import time
from collections.abc import Iterator, Mapping

import psutil

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.reporting.events import EventWriter
from object_detection._src.reporting.history import read_metrics

logger = logging.getLogger(__name__)

# Cloud Storage allows one write a second to each object.
_MIN_SECONDS_BETWEEN_UPLOADS = 1.1
# Appending to an object uploads it whole, so the pauses grow with the log to keep to this rate.
_UPLOADED_BYTES_PER_SECOND = 5000


class MetricsLog:
    """Writes a run's metrics to `metrics.jsonl` and to TensorBoard's event files.

    A failed write never stops the run. Only the first failure logs a warning.

    If the run folder is in a cloud bucket, training metrics are buffered and uploaded periodically.
    Call `flush` at the end of the run, to write what is still buffered.

    Attributes:
        run: The run's folder.
        on_every_line: Extra fields that are added to every line of `metrics.jsonl`.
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
        self._num_bytes = 0  # The log's size, with the queued lines.
        if files.exists(self._path):
            self._num_bytes = files.size(self._path)
        self._has_partial_line = _ends_mid_line(self._path, self._num_bytes)
        self._is_remote = any(map(files.scheme, (self._path, self._events_root.path)))
        self._pending_lines: list[str] = []
        self._has_queued = False  # Whether a line or an event waits for `flush`.
        self._last_flush = -math.inf  # A `time.monotonic()` value.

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
        """Appends one line to the JSONL log, and writes the same values as a TensorBoard event.

        Args:
            step: The training step.
            values: The metrics by name. A value that is not finite is logged as null.
            split: Whether the metrics are from training ("train") or evaluation ("eval").
            events_name: The name of an evaluation set, whose events get their own subfolder.
            pictures: PNG images by TensorBoard tag. They are written only to TensorBoard.
            **about: Extra fields, which are written only to the JSONL log.
        """
        line = {
            "step": step,
            "split": split,
            **about,
            **self.on_every_line,
            "time": round(time.time() - self._started, 3),
        }
        line |= {tag: value if math.isfinite(value) else None for tag, value in values.items()}
        self._pending_lines.append(json.dumps(line) + "\n")
        self._num_bytes += len(self._pending_lines[-1])
        self._add_event(step, self._events_root.events(split, events_name), values, pictures or {})
        # The report and early stopping read an evaluation's line back at once.
        if split == "eval" or self._is_flush_due():
            self.flush()

    def write_pictures(self, step: int, pictures: Mapping[str, bytes], *, split: str) -> None:
        """Writes encoded images, keyed by tag, to TensorBoard but not to `metrics.jsonl`."""
        self._add_event(step, self._events_root.events(split), {}, pictures)
        if self._is_flush_due():
            self.flush()

    def flush(self) -> None:
        """Writes the buffered log lines and TensorBoard events to their files.

        For a cloud bucket this may first sleep for about a second, to respect the rate limit on
        writes.
        """
        if not self._has_queued:
            return
        self._has_queued = False
        if self._is_remote:
            time.sleep(max(0, self._last_flush + _MIN_SECONDS_BETWEEN_UPLOADS - time.monotonic()))
        with self._tolerating_failure():
            self._append_pending_lines()
        for writer in self._writers.values():
            with self._tolerating_failure():
                writer.flush()
        self._last_flush = time.monotonic()

    def merge(self) -> None:
        """Merges the evaluator's log file into `metrics.jsonl`, and deletes the evaluator's file.

        An evaluator process that runs alongside the trainer writes to a separate file. It calls
        this method when training has ended.
        """
        with self._tolerating_failure():
            lines = sorted(read_metrics(self.run), key=lambda line: line["step"])
            files.write(self.run.metrics, "".join(json.dumps(x) + "\n" for x in lines))
            files.remove(self.run.evaluator_metrics)

    def _is_flush_due(self) -> bool:
        if not self._is_remote:
            return True
        pause = max(_MIN_SECONDS_BETWEEN_UPLOADS, self._num_bytes / _UPLOADED_BYTES_PER_SECOND)
        return time.monotonic() - self._last_flush >= pause

    def _append_pending_lines(self) -> None:
        """Appends the queued lines to the log. If that fails, they are dropped."""
        if not self._pending_lines:
            return
        text = "".join(self._pending_lines)
        self._pending_lines.clear()
        if self._has_partial_line:
            text = "\n" + text
        self._has_partial_line = True  # Until the whole text is known to be written.
        files.append(self._path, text)
        self._has_partial_line = False

    def _add_event(
        self, step: int, folder: str, values: Mapping[str, float], pictures: Mapping[str, bytes]
    ) -> None:
        self._has_queued = True
        if self._events:
            self._writers.setdefault(folder, EventWriter(folder)).add(step, values, pictures)

    @contextlib.contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        """Suppresses an `OSError` in the block, and logs a warning the first time."""
        try:
            yield
        except OSError as error:
            if not self._has_warned:
                logger.warning(
                    "Metrics cannot be written to %s: %s. The run continues. "
                    "Check the folder's permissions and free space.",
                    self.run,
                    error,
                )
            self._has_warned = True


def _ends_mid_line(path: str, size: int) -> bool:
    """Returns whether a file of `size` bytes ends in an incomplete line, as after a crash."""
    if not size:
        return False
    with files.opened(path) as file:
        file.seek(size - 1)
        return file.read(1) != b"\n"
