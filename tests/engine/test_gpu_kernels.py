"""Each family's step has the kernels that a GPU needs, by TensorFlow's own registries."""

import pytest
import tensorflow as tf

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.engine import step
from object_detection._src.engine.state import TrainingState
from object_detection._src.ops.graphs import compiled
from tests.support import models, records
from tests.support.kernels import devices_of


def lacking(graph, *, is_compiled=False):
    """Yields the ops of a graph, and of what it calls, that would run on the host or not at all."""
    functions = {function.signature.name: function for function in graph.library.function}
    pending, seen = [(graph.node, is_compiled)], set()
    while pending:
        nodes, is_compiled = pending.pop()
        for node in nodes:
            inner = is_compiled or (
                "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b
            )
            called = {(value.func.name, inner) for value in node.attr.values() if value.func.name}
            pending += [(functions[name].node_def, inner) for name, _ in called - seen]
            seen |= called
            wanted = {"XLA_GPU_JIT"} if is_compiled else {"GPU", "DEFAULT"}
            if not called and not wanted & devices_of(node):
                yield node.op


@pytest.fixture(scope="module", autouse=True)
def registries():
    if not tf.test.is_built_with_cuda():
        pytest.skip("This TensorFlow has no GPU kernels")
    compiled(tf.exp)(tf.ones([]))  # XLA registers its kernels when it is first used.


def test_an_op_without_a_kernel_is_found():
    graph = tf.function(tf.strings.as_string, autograph=False).get_concrete_function(tf.ones([]))
    for is_compiled in (False, True):
        assert "AsString" in lacking(graph.graph.as_graph_def(), is_compiled=is_compiled)


@pytest.mark.parametrize(
    ("name", "override"),
    [*models.FAMILIES.values(), ("faster_rcnn_inception_v2", models.VARYING_SIZES)],
    ids=[*models.FAMILIES, "varying sizes"],
)
def test_every_node_of_the_step_has_a_kernel(project, gpu, monkeypatch, name, override):
    project.config.write_text(models.config_for(name))
    project.set(override)
    project.write("train", [records.with_masks(records.example(n)) for n in range(2)])
    gpu((8, 0))
    graphs = []

    def trace(function, signature, **options):
        graphs.append(tf.function(function, autograph=False).get_concrete_function(signature).graph)

    monkeypatch.setattr(step, "traced", trace)
    pipeline = read_pipeline(str(project.config), Findings())
    spec = assemble(Job(pipeline, evaluates=False), Findings())
    optimizer = spec.training.optimizer.build()
    state = TrainingState(spec.model.layout, optimizer, 0)
    batches = spec.training.input.open_batches(first_batch=0)
    batches.close()
    assert spec.acceleration.dtype == tf.float16
    assert spec.acceleration.compiles == (override != models.VARYING_SIZES)
    step.TrainingStep(
        spec.model.detector, state, batches.spec, regularize=True, acceleration=spec.acceleration
    )
    assert set(lacking(graphs[0].as_graph_def())) == set()
