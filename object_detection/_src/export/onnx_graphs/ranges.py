"""Calibrates the value range that each feature map of a network is quantized to in 8 bits.

ONNX Runtime's own outlier-clipping calibrators are not used, because they keep every feature map of
every image in memory.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from object_detection._src.export.formats import Calibration
from object_detection._src.export.onnx_graphs.editing import Graph
from object_detection._src.export.onnx_graphs.statistics import Floats, session_with_outputs
from object_detection._src.export.quantizing import clipping

_VALUES_PER_IMAGE = 100_000  # The number of values that are sampled from each feature map.


def activation_ranges(
    model: Any, nodes: Collection[str], images: Calibration
) -> dict[str, tuple[float, float]]:
    """Calibrates an 8-bit range (low, high) for each output of the named nodes, by tensor name.

    Each range minimizes the quantization error on the calibration `images`.
    """
    graph = Graph(model.graph)
    names = [node.output[0] for node in graph.nodes if node.name in nodes]
    # The quantizer fuses a ReLU into the node before it, and uses the range of the ReLU's output.
    names = [name for name in names if _reader_ops(graph, name) not in ({"Relu"}, {"Clip"})]
    session = session_with_outputs(model, names)
    rng = np.random.default_rng(0)
    samples: dict[str, list[Floats]] = {name: [] for name in names}
    for image in images():
        for name, values in zip(names, session.run(names, {"image": image}), strict=True):
            samples[name].append(_sample(values.ravel(), rng))
    return {name: _range_of(np.concatenate(samples[name]), graph, name) for name in names}


def _sample(values: Floats, rng: np.random.Generator) -> Floats:
    """Samples about `_VALUES_PER_IMAGE` of a tensor's values, including its minimum and maximum."""
    if len(values) <= _VALUES_PER_IMAGE:
        return values
    extremes = np.array([values.min(), values.max()])
    return np.concatenate([extremes, rng.choice(values, _VALUES_PER_IMAGE)])


def _range_of(values: Floats, graph: Graph, name: str) -> tuple[float, float]:
    """Returns the 8-bit range with the least error for the tensor `name`, from sampled `values`."""
    readers = _reader_ops(graph, name)
    if readers == {"HardSigmoid"}:
        values = values.clip(clipping.HARD_SWISH_FLOOR, -clipping.HARD_SWISH_FLOOR)
    elif readers == {"HardSigmoid", "Mul"}:
        values = np.maximum(values, clipping.HARD_SWISH_FLOOR)
    span = np.array([values.min(initial=0), values.max(initial=1e-3)])
    counts, _ = np.histogram(values[values != 0], clipping.BINS, tuple(span))  # Zero is exact.
    return clipping.best_range(clipping.bin_centers(span), counts.astype(np.float32))


def _reader_ops(graph: Graph, name: str) -> set[str]:
    return {node.op_type for node in graph.consumers(name)}
