"""Caches a pretrained detector's traced graphs beside its downloaded weights.

Building and tracing a model takes seconds. With a cached graph, a later process skips both steps,
and memory-maps the weights instead of reading them. The folder `graphs/` holds:

    KEY.pb        a traced function, with its small weights
    KEY.json      a few facts about the model, which are needed before any graph runs
    HASH.tensors  the large weights, which all of a model's graphs of one precision share

KEY is a hash of the model, the package's source code and TensorFlow's version. It is safe to delete
any of these files.

A .pb file is a GraphDef. The traced function is the last one in the GraphDef's function library.
The GraphDef's own nodes only store data: first that function's weights in order, and then the names
of its outputs.
"""

import contextlib
import functools
import hashlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.message import DecodeError

import slim
from object_detection._src.base import files
from object_detection._src.ops.graph_defs import (
    constant_node,
    with_unique_function_names,
)
from object_detection._src.ops.graphs import call_on_cpu, trace_for_cpu, traced
from object_detection._src.weights import mapped_tensors

Tensors = dict[str, tf.Tensor]
Function = Callable[[Tensors], Tensors]
Specs = dict[str, tf.TensorSpec]

_MAX_INLINE_VALUES = 4096  # A weight of up to this size is stored with its graph.
_FILES_KEPT = {".pb": 32, ".json": 32, mapped_tensors.SUFFIX: 3}  # The newest are kept.
_CACHE_ERRORS = (OSError, DecodeError, ValueError, tf.errors.OpError)
_LARGE_WEIGHT = "Placeholder"  # The op of a large weight's node. A small weight's is "Const".
_OUTPUT = "NoOp"  # The op of an output's node.
_IS_VARIABLE = "_is_variable"  # Whether the function takes a weight as a variable, or as a tensor.


class GraphCache:
    """The traced graphs of one model, cached on disk.

    If the cache is missing, damaged or read-only, the graphs are traced again.
    """

    def __init__(self, prefix: str, model_key: object) -> None:
        """Opens the cache beside the checkpoint at `prefix`.

        `model_key` identifies the model apart from its weights, such as by its config and class
        names. Its `repr` is hashed into the file names.
        """
        self._folder = Path(prefix).with_name("graphs")
        self._model_key = (_CODE_DIGEST, files.sha256(f"{prefix}.index"), model_key)

    def read_facts(self) -> dict[str, Any] | None:
        """Returns the model's cached properties, such as whether it has masks, or None."""
        try:
            return json.loads(_read_trusted(self._path_of("facts", ".json")))
        except (OSError, ValueError):
            return None

    def write_facts(self, facts: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):
            self._write_entry(self._path_of("facts", ".json"), json.dumps(facts).encode())

    def function(self, key: object, define: Callable[[], tuple[Function, Specs]]) -> Function:
        """Returns a function that runs a cached graph, which is traced and stored if need be.

        Args:
            key: Its `repr` identifies the graph among this model's graphs.
            define: Returns the function to trace and its inputs' specs. It is called only if the
                graph is not in the cache.
        """
        path = self._path_of(key, ".pb")
        with contextlib.suppress(*_CACHE_ERRORS):
            return self._load(path)
        function, specs = define()
        if os.access(self._folder, os.W_OK):
            with contextlib.suppress(*_CACHE_ERRORS):
                self._store(path, function, specs)
                return self._load(path)
        return traced(function, specs)

    def _path_of(self, key: object, suffix: str) -> Path:
        digest = hashlib.sha256(repr((self._model_key, key)).encode()).hexdigest()
        return self._folder / f"{digest[:32]}{suffix}"

    def _store(self, path: Path, function: Function, specs: Specs) -> None:
        """Traces a function, and writes its graph to the file at `path`.

        Small weights are stored in that file. Large weights go into a separate .tensors file in the
        same folder.
        """
        concrete = trace_for_cpu(function, specs)
        stored = tf.compat.v1.GraphDef(library=concrete.graph.as_graph_def().library)
        stored.library.function.append(concrete.function_def)
        variables = {id(variable.handle): variable for variable in concrete.variables}
        large_weights = {}
        for index, captured in enumerate(concrete.captured_inputs):
            name = f"weight_{index}"
            weight = variables.get(id(captured), captured)
            is_variable = id(captured) in variables
            # The layers' large weights are tensors. OWL-ViT's class embeddings are a variable, and
            # stay out of the shared file, because they change with the class names.
            if is_variable or weight.shape.num_elements() <= _MAX_INLINE_VALUES:
                stored.node.append(constant_node(name, weight.numpy()))
            else:
                stored.node.add(name=name, op=_LARGE_WEIGHT)
                large_weights[index] = weight
            stored.node[index].attr[_IS_VARIABLE].b = is_variable
        if large_weights:
            packed = mapped_tensors.write(self._folder, list(large_weights.values()))
            for (index, weight), offset in zip(large_weights.items(), packed.offsets, strict=True):
                attributes = stored.node[index].attr
                attributes["dtype"].type = weight.dtype.as_datatype_enum
                attributes["shape"].shape.CopyFrom(weight.shape.as_proto())
                attributes["file"].s = packed.file_name.encode()
                attributes["offset"].i = offset
        for name in sorted(concrete.structured_outputs):  # A traced function sorts a dict's keys.
            stored.node.add(name=name, op=_OUTPUT)
        self._write_entry(path, stored.SerializeToString())

    def _write_entry(self, path: Path, content: bytes) -> None:
        """Writes a .pb or .json file, and removes the oldest files beyond `_FILES_KEPT`."""
        self._folder.mkdir(exist_ok=True)
        files.write(str(path), content)
        for suffix, count in _FILES_KEPT.items():
            paths = sorted(self._folder.glob(f"*{suffix}"), key=os.path.getmtime, reverse=True)
            for old in paths[count:]:
                old.unlink(missing_ok=True)

    def _load(self, path: Path) -> Function:
        """Returns a function that runs the graph in the file at `path`."""
        stored = with_unique_function_names(tf.compat.v1.GraphDef.FromString(_read_trusted(path)))
        output_names = [node.name for node in stored.node if node.op == _OUTPUT]
        if not (output_names and stored.library.function):
            raise ValueError(f"{path} is incomplete")
        weights = self._load_weights([node for node in stored.node if node.op != _OUTPUT])
        # This registers the functions, without making a Python object of each of their ops.
        tf.graph_util.import_graph_def(tf.compat.v1.GraphDef(library=stored.library))
        signature = stored.library.function[-1].signature
        output_types = [tf.as_dtype(output.type) for output in signature.output_arg]

        def run(inputs: Tensors) -> Tensors:
            arguments = tf.nest.flatten(inputs)
            arguments += [getattr(weight, "handle", weight) for weight in weights]
            outputs = call_on_cpu(signature.name, arguments, output_types)
            return dict(zip(output_names, outputs, strict=True))

        return run

    def _load_weights(self, nodes: list[Any]) -> list[tf.Tensor | tf.Variable]:
        """Loads a cached graph's weights, from its Const nodes or from the memory-mapped file."""
        mapped_file = functools.cache(lambda name: mapped_tensors.MappedFile(self._folder / name))
        weights = []
        for node in nodes:
            attributes = node.attr
            if node.op == _LARGE_WEIGHT:
                spec = tf.TensorSpec(attributes["shape"].shape, attributes["dtype"].type)
                file = mapped_file(attributes["file"].s.decode())
                weight = file.tensor_at(attributes["offset"].i, spec)
            else:
                weight = tf.constant(tf.make_ndarray(attributes["value"].tensor))
            if attributes[_IS_VARIABLE].b:
                weight = tf.Variable(weight)
            weights.append(weight)
        return weights


def _read_trusted(path: Path) -> bytes:
    """Reads a cache file, or raises `PermissionError` if another user (except root) owns it.

    A graph is executable code, so a graph that another user wrote is not trusted.
    """
    if sys.platform != "win32" and path.stat().st_uid not in (0, os.getuid()):
        raise PermissionError(f"{path} belongs to another user")
    return path.read_bytes()


def _code_digest() -> str:
    """Returns a hash of TensorFlow's version and of this package's source code."""
    digest = hashlib.sha256(tf.__version__.encode())
    for folder in (Path(slim.__file__).parent, Path(__file__).parents[1]):
        for path in sorted(folder.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


# Computed on import, because an upgrade may replace the files while a notebook runs the old code.
_CODE_DIGEST = _code_digest()
