"""Spreads a step over the devices and machines that there are, with `tf.distribute`.

Every replica holds all variables and makes the same update to them. So reading them involves no
other machine, and the chief can save and evaluate alone.
"""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from object_detection._src.engine.cluster import Cluster
from object_detection._src.ops.structures import AnyBatch, slice_batch
from object_detection._src.pipeline.order import WHOLE, Shard

logger = logging.getLogger(__name__)


class Replicas:
    """The copies of the model, one for each device of each trainer. By default there is one."""

    def __init__(self, strategy: Any = None, shard: Shard = WHOLE) -> None:
        self._strategy, self.shard = strategy, shard
        self.count: int = strategy.num_replicas_in_sync if strategy else 1
        self.is_chief, self.is_alone = shard.number == 0, shard.total == 1

    @classmethod
    def of(cls, cluster: Cluster) -> "Replicas":
        """A strategy whose scope the caller has entered wins."""
        shard = Shard(cluster.index, max(len(cluster.trainers), 1))
        if tf.distribute.has_strategy():
            strategy = tf.distribute.get_strategy()
            is_local = strategy.num_replicas_in_sync == len(strategy.extended.worker_devices)
            return cls(strategy, WHOLE if is_local else shard)
        if shard.total > 1:
            logger.info("Trainer %d of %d: waiting for the others", shard.number + 1, shard.total)
            resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
                tf.train.ClusterSpec({"worker": list(cluster.trainers)}),
                task_type="worker",
                task_id=cluster.index,
                num_accelerators={"GPU": len(tf.config.get_visible_devices("GPU"))},
                rpc_layer="grpc",
            )
            return cls(tf.distribute.MultiWorkerMirroredStrategy(resolver), shard)
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return cls(tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else None)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """For creating variables, which all trainers must do in the same order."""
        if self._strategy is None:
            yield
            return
        with self._strategy.scope(), tf.variable_creator_scope(_mirrored):
            yield

    def gather(self, value: int) -> list[int]:
        """Returns each replica's value, the chief's first. Trainers wait here for each other."""
        if self.is_alone:
            return [value]
        own = self._strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant([value], tf.int64)
        )
        return list(map(int, self._strategy.gather(own, axis=0)))

    def run(self, step: Callable[[AnyBatch], Any], batch: AnyBatch) -> Any:
        """Gives each local replica its rows. Returns the first one's result, as all are alike."""
        if self._strategy is None:
            return step(batch)
        local = self.count // self.shard.total
        parts = self._strategy.experimental_distribute_values_from_function(
            lambda context: slice_batch(batch, context.replica_id_in_sync_group % local, local)
        )
        return self._strategy.experimental_local_results(self._strategy.run(step, (parts,)))[0]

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
    """Batch norm asks to be averaged on reading. The step averages it instead."""
    plain = {
        "synchronization": tf.VariableSynchronization.AUTO,
        "aggregation": tf.VariableAggregation.NONE,
    }
    return create(**options | plain)
