"""The options for training and evaluation that are not part of a config.

This module does not import TensorFlow.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from object_detection._src.base.durations import parse_duration
from object_detection._src.engine.callbacks.interface import Callback
from object_detection._src.engine.distributed.cluster import Cluster
from object_detection._src.weights import cache


@dataclass(frozen=True)
class TimeBudget:
    """The total wall-clock time that a training run may take.

    If the run is stopped and resumed, the time that it has already used still counts.
    """

    seconds: float
    started: float = field(default_factory=time.time)
    spent: float = 0.0  # The seconds that earlier processes of the run have used.
    fetched_before: float = field(default_factory=cache.seconds_fetching)  # At `started`.

    @classmethod
    def of(cls, given: str | float | None) -> "TimeBudget | None":
        """Returns a time budget that starts now, or None if `given` is None.

        `given` is a number of seconds, or a duration such as "10m".
        """
        if given is None:
            return None
        return cls(parse_duration(given))

    @property
    def deadline(self) -> float:
        """The moment at which the budget runs out, as a `time.time()` value.

        Time spent downloading weights does not count against the budget. A run that has to download
        its weights thus trains as long as a run that finds them in the cache.
        """
        fetching = cache.seconds_fetching() - self.fetched_before
        return self.started + self.seconds - self.spent + fetching


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The options for when a trainer saves, evaluates and stops, and for what it logs."""

    checkpoint_every_n: int = 1000
    checkpoint_every_seconds: float | None = None
    checkpoints_kept: int = 7
    checkpoints_kept_at_end: int | None = None  # If set, only this many remain after training.
    adds_tf1_alias: bool = False  # Whether the newest checkpoint is also named model.ckpt-STEP.
    eval_every_n: int | None = None  # In steps. None uses the config's `eval_interval_secs`.
    early_stopping_patience: int | None = None  # In evaluations without improvement.
    time_budget: TimeBudget | None = None
    record_summaries: bool = True  # Whether to write TensorBoard events.
    profile: bool = False  # Whether to write a profiler trace of a few steps.
    events_dir: str | None = None  # The folder for TensorBoard events, if not the run folder.
    clip_each_gradient: bool = False  # Clip each gradient by its own norm, not the global norm.
    callbacks: Sequence[Callback] = ()  # The user's. In a cluster, only the chief calls them.
    cluster: Cluster = field(default_factory=Cluster)
    # Called by the chief after training, while the other trainers still wait for it.
    on_finish: Callable[[], None] | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """The options of an evaluation-only job: which checkpoints it reads, and when it ends."""

    checkpoint_dir: str  # A folder of checkpoints, or a single checkpoint's prefix.
    timeout: float  # How long to wait for a new checkpoint, in seconds.
    max_evaluations: int | None = None
    max_images: int | None = None  # The limit for each evaluation set.
    events_dir: str | None = None  # The folder for TensorBoard events, if not the run folder.
    # True for an evaluator task that its cluster does not list, and that the chief is unaware of.
    chief_evaluates_too: bool = False
