"""Writes a TensorFlow trace of a few steps."""

import contextlib
import logging

import tensorflow as tf

from object_detection._src.engine.loop import StepResult

logger = logging.getLogger(__name__)

_WARM_UP_CALLS, _TRACED_CALLS = 2, 5


class ProfilerHook(contextlib.AbstractContextManager["ProfilerHook"]):
    """Traces a few steps into a folder, after the first ones have warmed up."""

    def __init__(self, folder: str) -> None:
        self._folder, self._calls, self._is_tracing = folder, 0, False

    def __call__(self, result: StepResult) -> None:
        self._calls += 1
        if result.is_last and self._calls <= _WARM_UP_CALLS:
            logger.warning("No trace was written: the run ended while it was warming up.")
        elif self._calls == _WARM_UP_CALLS:
            tf.profiler.experimental.start(self._folder)
            self._is_tracing = True
        elif result.is_last or self._calls == _WARM_UP_CALLS + _TRACED_CALLS:
            self._stop()

    def __exit__(self, *exception: object) -> None:
        self._stop()

    def _stop(self) -> None:
        if self._is_tracing:
            self._is_tracing = False
            tf.profiler.experimental.stop()
            logger.info(
                "Wrote a trace. To see it, pip install xprof, and run: xprof %s", self._folder
            )
