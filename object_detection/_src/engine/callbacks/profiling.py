"""Writes a TensorFlow profiler trace of a few training steps."""

import contextlib
import logging

import tensorflow as tf

from object_detection._src.base.outputs import tensorflow_folders
from object_detection._src.engine.callbacks.interface import Callback, Run, StepResult

logger = logging.getLogger(__name__)

_WARM_UP_CALLS = 2
_TRACED_CALLS = 5


class Profiling(Callback):
    """Writes a profiler trace of a few steps to a folder, after a short warm-up."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._calls = 0
        self._is_tracing = False
        self._output = contextlib.ExitStack()

    def on_step(self, run: Run, result: StepResult) -> None:
        self._calls += 1
        if result.is_last or self._calls == _WARM_UP_CALLS + _TRACED_CALLS:
            self._stop()
        elif self._calls == _WARM_UP_CALLS:
            writable = self._output.enter_context(tensorflow_folders.writable(self._folder))
            tf.profiler.experimental.start(writable)
            self._is_tracing = True

    def on_end(self, run: Run, error: BaseException | None) -> None:
        if error is None and not self._is_tracing and self._calls <= _WARM_UP_CALLS:
            logger.warning(
                "No profiler trace was written: the run ended during the profiler's warm-up. "
                "Train for more steps."
            )
        self._stop()

    def _stop(self) -> None:
        if self._is_tracing:
            self._is_tracing = False
            with self._output:
                tf.profiler.experimental.stop()
            logger.info(
                "Wrote a profiler trace. To view it, pip install xprof, and run: xprof %s",
                self._folder,
            )
