"""Freezing a function into a graph of constants."""

import tensorflow as tf

from object_detection._src.export.freezing import pruned


def test_pruning_keeps_the_inputs_and_control_inputs_and_colocated_nodes_of_the_outputs():
    with tf.Graph().as_default() as graph:
        first, _ = tf.split(tf.constant([1, 2], name="pair"), 2, name="split")
        tf.negative(first, name="unused")
        neighbour = tf.constant(0, name="neighbour")
        with tf.control_dependencies([tf.no_op("before")]), graph.colocate_with(neighbour):
            tf.identity(first.op.outputs[1], name="output")

    kept = pruned(graph.as_graph_def(), ["output"])

    names = [node.name for node in kept.node]
    assert names == ["pair", "split/split_dim", "split", "neighbour", "before", "output"]
    assert kept.versions == graph.graph_def_versions
