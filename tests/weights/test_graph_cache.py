"""A cached graph gives the traced function's results, and is never used for another model."""

import os
import sys

import numpy as np
import pytest
import tensorflow as tf

from object_detection._src.loading import graph_cache
from object_detection._src.loading.graph_cache import GraphCache

INPUTS = {"x": tf.ones([1, 100]), "count": tf.constant(3)}


class Network:
    """Has large and small weights, a variable and a loop, and counts how often it is defined."""

    def __init__(self, shift=1.0, dtype=tf.float32):
        self.kernel = tf.cast(np.random.default_rng(0).integers(0, 2, (100, 100)), dtype)
        self.shift = tf.Variable(tf.fill([100], shift))
        self.definitions = 0

    def __call__(self, inputs):
        y = inputs["x"] @ tf.cast(self.kernel, tf.float32) + self.shift
        _, doubled = tf.while_loop(
            lambda i, _: i < inputs["count"], lambda i, y: (i + 1, 2 * y), (0, y)
        )
        return {"y": y, "doubled": doubled}

    def define(self):
        self.definitions += 1
        return self.__call__, tf.nest.map_structure(tf.TensorSpec.from_tensor, INPUTS)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "ckpt.index").write_text("weights")
    return tmp_path / "graphs"


def check(folder, network, model_key="model", key="graph"):
    """Runs `network` through a newly opened cache, and compares that with a direct call."""
    cache = GraphCache(str(folder.with_name("ckpt")), model_key)
    cache.write_facts({})
    outputs = cache.function(key, network.define)(INPUTS)
    expected = network(INPUTS)
    assert outputs.keys() == expected.keys()
    for name in expected:
        np.testing.assert_array_equal(outputs[name], expected[name])


@pytest.mark.parametrize("dtype", [tf.float32, tf.bfloat16])
def test_a_graph_is_traced_once(folder, dtype):
    network = Network(dtype=dtype)
    check(folder, network)
    check(folder, network)
    assert network.definitions == 1


def test_another_model_graph_checkpoint_or_code_is_traced_anew(folder, monkeypatch):
    check(folder, Network(1.0))
    check(folder, Network(2.0), model_key="other words")
    check(folder, Network(3.0), key="other NMS")
    folder.with_name("ckpt.index").write_text("other weights")
    check(folder, Network(4.0))
    monkeypatch.setattr(graph_cache, "_CODE_DIGEST", "other code")
    check(folder, Network(5.0))
    assert len(list(folder.glob("*.tensors"))) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="a mapped file cannot be changed")
@pytest.mark.parametrize("suffix", [".pb", ".tensors"])
@pytest.mark.parametrize("kept_bytes", [None, 0, 1000])
def test_a_damaged_file_is_written_again(folder, suffix, kept_bytes):
    network = Network()
    check(folder, network)
    (path,) = folder.glob(f"*{suffix}")
    content = path.read_bytes()
    path.unlink()
    if kept_bytes is not None:
        path.write_bytes(content[:kept_bytes])
    check(folder, network)
    check(folder, network)
    assert network.definitions == 2


def test_a_cache_that_cannot_be_written_is_left_out(folder):
    folder.write_text("a file in the folder's place")
    check(folder, Network())


@pytest.mark.skipif(sys.platform == "win32" or os.getuid() != 0, reason="it changes a file's owner")
def test_another_users_graph_is_not_run(folder):
    check(folder, Network(1.0))
    (path,) = folder.glob("*.pb")
    os.chown(path, 1234, 1234)
    check(folder, Network(2.0))


def test_only_the_newest_graphs_are_kept(folder, monkeypatch):
    monkeypatch.setitem(graph_cache._FILES_KEPT, ".pb", 2)
    network = Network()
    for key in range(3):
        check(folder, network, key=key)
    assert len(list(folder.glob("*.pb"))) == 2
