"""How a job's tasks start together, end together, and stop when one of them is lost."""

import contextlib
import logging
import time
from collections.abc import Iterator

import tensorflow as tf

from object_detection._src.base import files
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.engine import peers
from object_detection._src.engine.cluster import Cluster
from object_detection._src.engine.replicas import Replicas

logger = logging.getLogger(__name__)

_EVALUATOR_SECONDS = 3600


@contextlib.contextmanager
def join_cluster(cluster: Cluster) -> Iterator[Replicas]:
    """Waits for the other trainers on entering and on leaving, and fails if one is lost."""
    others = [a for index, a in enumerate(cluster.trainers) if index != cluster.index]
    own = cluster.trainers[0] if cluster.evaluator and not others else None
    try:
        with peers.answering(own), peers.Peers(others).watched():
            replicas = Replicas.of(cluster)
            yield replicas
            replicas.gather(0)  # One that left early would look as if it had died.
    except tf.errors.OpError as error:
        if not others or isinstance(error, tf.errors.InvalidArgumentError):
            raise
        time.sleep(peers.POLL_SECONDS)  # A port closes a moment after its connections.
        if lost := [address for address in others if not peers.answers(address)]:
            cause = f"The task at {lost[0]} has stopped, so this one stops too."
        else:
            cause = f"The trainers lost touch: {error.message.strip()[:300]}"
        raise RunError(f"{cause} {peers.RESTART}") from None


def check_same_start(replicas: Replicas, steps_done: int, run: RunFolder) -> None:
    if len(steps := set(replicas.gather(steps_done))) > 1:
        raise UserError(
            f"The trainers find different checkpoints in {run}, of steps {sorted(steps)}. "
            "Use a folder that all machines share, such as a bucket."
        )


def wait_for_evaluator(run: RunFolder, pipeline: Pipeline, cluster: Cluster) -> None:
    """Marks training as finished, then waits, because platforms end a job with its chief."""
    if cluster.evaluator is None:
        return
    files.write(run.finished_marker, _length(pipeline))
    logger.info("Waiting for the evaluator")
    deadline = time.monotonic() + _EVALUATOR_SECONDS
    while peers.answers(cluster.evaluator) and time.monotonic() < deadline:
        time.sleep(peers.POLL_SECONDS)


def clear_finished(run: RunFolder) -> None:
    files.remove(run.finished_marker)


def is_training_finished(run: RunFolder, pipeline: Pipeline) -> bool:
    try:
        return files.read(run.finished_marker).decode() == _length(pipeline)
    except OSError:
        return False


def _length(pipeline: Pipeline) -> str:
    """The mark of an earlier, shorter job must not end the evaluator of one that extends it."""
    config = pipeline.config
    return f"{config.train_config.num_steps} {config.train_input_reader.num_epochs}\n"
