"""Measures the inputs of a network's convolutions and dense layers on calibration images."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from object_detection._src.base.machine import cores
from object_detection._src.base.runtime import optional_module
from object_detection._src.export.formats import Calibration
from object_detection._src.export.onnx_graphs.editing import Node, attribute, onnx

Floats = NDArray[np.floating[Any]]
_ROWS_PER_IMAGE = 512  # The number of patches or tokens that are sampled from each layer's input.


@dataclass
class InputStatistics:
    """The count, sum, second moments and range of the input vectors that a layer has received.

    An input vector, also called a row, has K values, and the layer multiplies it by its kernel
    [K, N]. For a dense layer it is one token. For a convolution it is one flattened patch
    [C, height, width].
    """

    count: int
    total: Floats  # [K].
    products: Floats  # [K, K]: the sum of each row's outer product with itself.
    lowest: Floats  # [K].
    highest: Floats  # [K].

    @classmethod
    def of(cls, rows: Floats) -> "InputStatistics":
        """Computes the count, sum, second moments and range of R input vectors, `rows` [R, K]."""
        return cls(len(rows), rows.sum(axis=0), rows.T @ rows, rows.min(axis=0), rows.max(axis=0))

    def add(self, other: "InputStatistics") -> None:
        """Merges the statistics of other input vectors into these statistics, in place."""
        self.count += other.count
        self.total += other.total
        self.products += other.products
        self.lowest = np.minimum(self.lowest, other.lowest)
        self.highest = np.maximum(self.highest, other.highest)

    def standardize(self, shifts: Floats, scales: Floats) -> None:
        """Updates the statistics as if each input vector x had been `(x - shifts) / scales`."""
        cross_terms = np.outer(shifts, self.total - self.count * shifts / 2)
        self.products = (self.products - cross_terms - cross_terms.T) / np.outer(scales, scales)
        self.total = (self.total - self.count * shifts) / scales
        self.lowest = (self.lowest - shifts) / scales
        self.highest = (self.highest - shifts) / scales


@dataclass
class LayerGroup:
    """Layers that share an input, such as the query, key and value projections of an attention."""

    layers: list[Node]
    statistics: InputStatistics


def measure(model: Any, layers: Sequence[Node], images: Calibration) -> list[LayerGroup]:
    """Groups the `layers` that share an input, and computes the statistics of each input.

    `layers` must not include grouped or depthwise convolutions.
    """
    readers: dict[tuple[Any, ...], list[Node]] = {}
    for layer in layers:
        readers.setdefault((layer.input[0], *_window(layer)), []).append(layer)
    if not readers:
        return []
    names = list(dict.fromkeys(layer.input[0] for layer in layers))
    session = session_with_outputs(model, names)
    rng = np.random.default_rng(0)
    groups: dict[tuple[Any, ...], LayerGroup] = {}
    for image in images():
        inputs = dict(zip(names, session.run(names, {"image": image}), strict=True))
        for key, group in readers.items():
            first = group[0]
            statistics = InputStatistics.of(_sample_rows(first, inputs[first.input[0]], rng))
            if key in groups:
                groups[key].statistics.add(statistics)
            else:
                groups[key] = LayerGroup(group, statistics)
    return list(groups.values())


def session_with_outputs(model: Any, names: list[str]) -> Any:
    """Returns an ONNX Runtime session in which the named tensors are outputs too."""
    runtime = optional_module("onnxruntime", "onnx")
    outputs = model.graph.output
    count = len(outputs)
    outputs.extend(map(onnx.helper.make_empty_tensor_value_info, names))
    content = model.SerializeToString()
    del outputs[count:]
    options = runtime.SessionOptions()
    options.intra_op_num_threads = cores()
    return runtime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _window(layer: Node) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Returns a convolution's kernel size and dilations. Both are empty for a dense layer."""
    size = attribute(layer, "kernel_shape", [])
    return tuple(size), tuple(attribute(layer, "dilations", [1] * len(size)))


def _sample_rows(layer: Node, values: Floats, rng: np.random.Generator) -> Floats:
    """Returns a random sample [R, K] of the vectors that a layer multiplies by its kernel.

    `values` is the layer's input. For a convolution it is [B, C, H, W], and each vector is a
    flattened patch. For a dense layer it is [..., K].
    """
    if layer.op_type != "Conv":
        rows = values.reshape(-1, values.shape[-1])
        return rows[rng.permutation(len(rows))[:_ROWS_PER_IMAGE]]
    size, dilations = _window(layer)
    spans = (np.array(size) - 1) * dilations + 1
    if spans.max() > 1:
        values = np.pad(values, [(0, 0), (0, 0), *((span // 2, span // 2) for span in spans)])
    windows = sliding_window_view(values.transpose(0, 2, 3, 1), tuple(spans), axis=(1, 2))
    patches = windows[..., :: dilations[0], :: dilations[1]]
    positions = patches.shape[:3]
    picks = rng.permutation(np.prod(positions))[:_ROWS_PER_IMAGE]
    return patches[np.unravel_index(picks, positions)].reshape(len(picks), -1)
