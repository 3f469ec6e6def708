"""How a job is carried out, beyond what its config says. This imports no TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass, field

from object_detection._src.engine.cluster import Cluster


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """When a trainer saves, evaluates and stops, and what else it writes."""

    checkpoint_every_n: int = 1000
    checkpoint_every_seconds: float | None = None
    checkpoints_kept: int = 7
    eval_every_n: int | None = None  # None goes by the config's eval_interval_secs.
    early_stopping_patience: int | None = None  # In evaluations.
    deadline: float | None = None  # As `time.time()`.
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
