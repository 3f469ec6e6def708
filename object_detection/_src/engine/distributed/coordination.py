"""Synchronizes the start and end of a distributed job's processes, and detects lost processes."""

import contextlib
import logging
import time
from collections.abc import Iterator

import tensorflow as tf

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.engine.distributed import peers
from object_detection._src.engine.distributed.cluster import Cluster
from object_detection._src.engine.distributed.replicas import Replicas

logger = logging.getLogger(__name__)

_EVALUATOR_TIMEOUT_SECONDS = 3600


@contextlib.contextmanager
def join_cluster(cluster: Cluster) -> Iterator[Replicas]:
    """Connects this process to the other training processes, and yields their `Replicas`.

    `Replicas` runs data-parallel steps on the devices of all these processes. The processes wait
    for each other on entering and on leaving the `with` block.

    Raises:
        RunError: If the connection to another trainer is lost.
    """
    others = [address for index, address in enumerate(cluster.trainers) if index != cluster.index]
    # A lone trainer starts no TensorFlow server, but the evaluator needs its port to answer.
    own_address = None
    if cluster.evaluator and not others:
        own_address = cluster.trainers[0]
    try:
        with peers.listening(own_address), peers.Peers(others).watched():
            replicas = Replicas.of(cluster)
            yield replicas
            replicas.gather(0)  # A trainer that left early would seem to have crashed.
    except tf.errors.OpError as error:
        if not others or isinstance(error, tf.errors.InvalidArgumentError):
            raise
        time.sleep(peers.POLL_SECONDS)  # A port closes a moment after its connections.
        lost = [address for address in others if not peers.is_reachable(address)]
        if lost:
            cause = f"The task at {lost[0]} has stopped, so this task stops too."
        else:
            cause = f"The connection between the trainers failed: {error.message.strip()[:300]}"
        raise RunError(f"{cause} {peers.RESTART}") from None


def check_same_start(replicas: Replicas, steps_done: int, run: RunFolder) -> None:
    """Raises `UserError` unless all training processes start from the same step."""
    steps = set(replicas.gather(steps_done))
    if len(steps) > 1:
        raise UserError(
            f"The trainers find different checkpoints in {run}, from steps {sorted(steps)}. "
            "Use a folder that all machines share, such as a bucket."
        )


def wait_for_evaluator(run: RunFolder, mark: str, cluster: Cluster) -> None:
    """Tells the cluster's evaluator that training has finished, and waits for it to exit.

    The evaluator is told through a marker file in the run folder, which gets the text `mark`. The
    chief then waits for up to an hour, because cloud platforms end the whole job when the chief
    exits.
    """
    if cluster.evaluator is None:
        return
    files.write(run.finished_marker, mark)
    logger.info("Waiting for the evaluator")
    deadline = time.monotonic() + _EVALUATOR_TIMEOUT_SECONDS
    while peers.is_reachable(cluster.evaluator) and time.monotonic() < deadline:
        time.sleep(peers.POLL_SECONDS)


def clear_finished(run: RunFolder) -> None:
    """Removes the marker file that tells the evaluator that training has finished."""
    files.remove(run.finished_marker)


def is_training_finished(run: RunFolder, mark: str) -> bool:
    """Returns whether the chief has written the marker file that says training has finished.

    The marker counts only if it holds the text `mark`.
    """
    try:
        return files.read(run.finished_marker).decode() == mark
    except OSError:
        return False
