"""A run's numbers, as `metrics.jsonl` and as TensorBoard events. Neither needs TensorBoard."""

import contextlib
import json
import logging
import math
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

import psutil
import tensorflow as tf

from object_detection._src.base import files

logger = logging.getLogger(__name__)

FILENAME, _ASIDE = "metrics.jsonl", "metrics.evaluator.jsonl"
# Ours start with a line of ours, after any that a crash cut short, or hold only such lines.
_WHOLE_LINE = rb'\{"step": \d+, "split": "(train|eval)", [^\n]*"time": '
_CUT_LINE = rb'\{("s[^}\r\n]*|"|)'
_SIGNATURE = rb"((%b)?\r?\n)*(%b|(%b)?\Z)" % (_CUT_LINE, _WHOLE_LINE, _CUT_LINE)
RESERVED = dict.fromkeys((FILENAME, _ASIDE), re.compile(_SIGNATURE))


class MetricsLog:
    def __init__(
        self,
        folder: str,
        *,
        events: bool = True,
        events_dir: str | None = None,
        aside: bool = False,
    ) -> None:
        """With `aside`, lines go to a file of their own, because a trainer may be writing too."""
        self.folder, self._events, self._events_dir = folder, events, events_dir or folder
        self._path = files.join(folder, _ASIDE if aside else FILENAME)
        self._started = psutil.Process().create_time()
        self._writers: dict[str, Any] = {}
        self._failed = False
        self._torn = _ends_mid_line(self._path)

    def write(
        self,
        step: int,
        subfolder: str,
        values: Mapping[str, float],
        *,
        pictures: Mapping[str, bytes] | None = None,
        **about: object,
    ) -> None:
        """`about` goes into the JSON line only, and `pictures`, as PNGs, into the events only."""
        line = {"step": step, **about, "time": round(time.time() - self._started, 3)}
        line |= {tag: value if math.isfinite(value) else None for tag, value in values.items()}
        with self._tolerating_failure():
            text, self._torn = "\n" * self._torn + json.dumps(line) + "\n", True
            files.append(self._path, text)
            self._torn = False
            if self._events:
                self._write_events(step, subfolder, values, pictures or {})

    def merge(self) -> None:
        """Moves the lines that were set aside into the main file, once the trainer has ended."""
        with self._tolerating_failure():
            lines = sorted(read_metrics(self.folder), key=lambda line: line["step"])
            files.write(
                files.join(self.folder, FILENAME), "".join(json.dumps(x) + "\n" for x in lines)
            )
            files.remove(files.join(self.folder, _ASIDE))

    def close(self) -> None:
        with self._tolerating_failure():
            for writer in self._writers.values():
                writer.close()

    def _write_events(
        self, step: int, subfolder: str, values: Mapping[str, float], pictures: Mapping[str, bytes]
    ) -> None:
        summary = tf.compat.v1.Summary()
        for tag, value in values.items():
            summary.value.add(tag=tag, simple_value=value)
        for tag, png in pictures.items():
            summary.value.add(tag=tag).image.encoded_image_string = png
        if subfolder not in self._writers:
            self._writers[subfolder] = tf.summary.create_file_writer(
                files.join(self._events_dir, subfolder)
            )
        with self._writers[subfolder].as_default():
            tf.summary.experimental.write_raw_pb(summary.SerializeToString(), step=step)
        self._writers[subfolder].flush()

    @contextlib.contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, tf.errors.OpError) as error:
            if not self._failed:
                logger.warning("Metrics cannot be written to %s: %s", self.folder, error)
            self._failed = True


def read_metrics(folder: str) -> list[dict[str, Any]]:
    """Returns a run's lines, less any that a crash cut short."""
    lines, paths = (
        [],
        filter(files.exists, (files.join(folder, name) for name in (FILENAME, _ASIDE))),
    )
    for text in dict.fromkeys(text for path in paths for text in files.read(path).splitlines()):
        with contextlib.suppress(ValueError):
            lines.append(json.loads(text))
    return [line for line in lines if isinstance(line, dict) and {"step", "split"} <= line.keys()]


def _ends_mid_line(path: str) -> bool:
    if not files.exists(path) or not files.size(path):
        return False
    with files.opened(path) as file:
        file.seek(files.size(path) - 1)
        return file.read(1) != b"\n"
