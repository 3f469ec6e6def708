"""How a job is carried out, beyond what its config says. This imports no TensorFlow."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from object_detection._src.config.run_length import parse_duration
from object_detection._src.engine.cluster import Cluster


@dataclass(frozen=True)
class TimeBudget:
    """The time that a whole run may take, in all of its processes."""

    seconds: float
    started: float = field(default_factory=time.time)
    spent: float = 0.0  # By earlier processes.

    @classmethod
    def of(cls, given: str | float | None) -> "TimeBudget | None":
        """Takes seconds, or text such as "10m". The time runs from now."""
        return None if given is None else cls(parse_duration(given))

    @property
    def deadline(self) -> float:
        """As `time.time()`."""
        return self.started + self.seconds - self.spent


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """When a trainer saves, evaluates and stops, and what else it writes."""

    checkpoint_every_n: int = 1000
    checkpoint_every_seconds: float | None = None
    checkpoints_kept: int = 7
    checkpoints_kept_at_end: int | None = None  # Once the last step is saved, if fewer.
    eval_every_n: int | None = None  # None goes by the config's eval_interval_secs.
    early_stopping_patience: int | None = None  # In evaluations.
    time_budget: TimeBudget | None = None
    record_summaries: bool = True
    profile: bool = False
    events_dir: str | None = None  # In place of the run folder.
    clip_each_gradient: bool = False
    cluster: Cluster = field(default_factory=Cluster)
    on_finish: Callable[[], None] | None = None  # The chief calls it while the others still wait.


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """Which checkpoints a job that only evaluates reads, and when it ends."""

    checkpoint_dir: str  # Or one checkpoint's prefix.
    timeout: float  # How long to wait for a new checkpoint, in seconds.
    max_evaluations: int | None = None
    max_images: int | None = None
    events_dir: str | None = None  # In place of the run folder.
    chief_evaluates_too: bool = False  # For an evaluator that its cluster does not list.
