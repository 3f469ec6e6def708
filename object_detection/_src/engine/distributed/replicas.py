"""Runs a training step data-parallel on all devices and machines, with `tf.distribute`.

Every replica holds all variables and applies the same update to them. Reading a variable therefore
involves no other machine, and the chief can save and evaluate on its own.
"""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from object_detection._src.engine.distributed.cluster import Cluster
from object_detection._src.loader.order import WHOLE, Shard
from object_detection._src.ops.structures import AnyBatch, slice_batch

logger = logging.getLogger(__name__)


class Replicas:
    """The data-parallel copies of the model: one per device of each trainer (training process).

    With no arguments, there is a single replica and no `tf.distribute` strategy.

    Attributes:
        shard: The part of each batch that this process reads.
        count: The number of replicas, over all trainers.
        is_chief: Whether this process is the first trainer, which writes the run's files.
        is_alone: Whether this process is the only trainer.
    """

    def __init__(self, strategy: Any = None, shard: Shard = WHOLE) -> None:
        self._strategy = strategy
        self.shard = shard
        self.count: int = strategy.num_replicas_in_sync if strategy else 1
        self.is_chief = shard.number == 0
        self.is_alone = shard.total == 1

    @classmethod
    def of(cls, cluster: Cluster) -> "Replicas":
        """Creates the `Replicas` that train on all devices of all training processes in `cluster`.

        If the caller is already inside a `tf.distribute` strategy's scope, that strategy is used.
        """
        shard = Shard(cluster.index, max(len(cluster.trainers), 1))
        if tf.distribute.has_strategy():
            strategy = tf.distribute.get_strategy()
            is_local = strategy.num_replicas_in_sync == len(strategy.extended.worker_devices)
            if is_local:
                return cls(strategy, WHOLE)
            return cls(strategy, shard)
        if shard.total > 1:
            logger.info("Trainer %d of %d is waiting for the others", shard.number + 1, shard.total)
            resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
                tf.train.ClusterSpec({"worker": list(cluster.trainers)}),
                task_type="worker",
                task_id=cluster.index,
                num_accelerators={"GPU": len(tf.config.get_visible_devices("GPU"))},
                rpc_layer="grpc",
            )
            return cls(tf.distribute.MultiWorkerMirroredStrategy(resolver), shard)
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        if len(devices) > 1:
            return cls(tf.distribute.MirroredStrategy(devices))
        return cls()

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Mirrors the variables that are created within the block on all replicas.

        All trainers must create their variables in the same order.
        """
        if self._strategy is None:
            yield
            return
        with self._strategy.scope(), tf.variable_creator_scope(_mirrored):
            yield

    def gather(self, value: int) -> list[int]:
        """All-gathers an integer across the training processes, and returns all their values.

        With a single process, the result is `[value]`. With several, the list has one value per
        replica, starting with the chief's, and each process blocks until all have made this call.
        """
        if self.is_alone:
            return [value]
        own = self._strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant([value], tf.int64)
        )
        return list(map(int, self._strategy.gather(own, axis=0)))

    def run(self, step: Callable[[AnyBatch], Any], batch: AnyBatch) -> Any:
        """Runs `step` on each local replica with its slice of `batch`, and returns one result.

        All replicas compute the same result, so the first replica's is returned.
        """
        if self._strategy is None:
            return step(batch)
        num_local = self.count // self.shard.total

        def slice_for(context: Any) -> AnyBatch:
            return slice_batch(batch, context.replica_id_in_sync_group % num_local, num_local)

        parts = self._strategy.experimental_distribute_values_from_function(slice_for)
        results = self._strategy.run(step, (parts,))
        return self._strategy.experimental_local_results(results)[0]

    def index(self) -> tf.Tensor | int:
        """Within a step, returns this replica's number among all trainers' replicas."""
        if self.count == 1:
            return 0
        return tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)

    def all_reduce(self, values: Any) -> Any:
        """Within a step, sums a nest of tensors over all replicas."""
        if self.count == 1:
            return values
        on_this_device = tf.nest.map_structure(tf.identity, values)
        return tf.distribute.get_replica_context().all_reduce("SUM", on_this_device)


def _mirrored(create: Callable[..., tf.Variable], **options: Any) -> tf.Variable:
    """A variable creator that makes every variable mirrored, even if sync-on-read is requested.

    Batch norm requests sync-on-read for its moving statistics, which would average them across
    replicas on every read. The training step averages them once per step instead.
    """
    plain = {
        "synchronization": tf.VariableSynchronization.AUTO,
        "aggregation": tf.VariableAggregation.NONE,
    }
    return create(**options | plain)
