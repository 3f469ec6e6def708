"""Carries each class's own weights from a checkpoint to a model that numbers classes otherwise."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.config.label_map import read_label_map
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.weights.layout import Layout
from object_detection._src.weights.reader import Checkpoint


@dataclass(frozen=True)
class ClassWeights:
    """The first values of the layers that have a column for each class."""

    values: list[tuple[tf.Variable, NDArray[Any]]]
    summary: str

    def apply(self) -> None:
        for variable, value in self.values:
            variable.assign(value)


def by_name(
    checkpoint: Checkpoint, layout: Layout, names: Mapping[int, str]
) -> ClassWeights | None:
    """Keeps the background's column, and those of classes whose names match in any letter case.

    Returns None if the model has no such layers, or the checkpoint does not name its classes.
    """
    layers = [stored for stored in layout if stored.first_class is not None]
    if not layers or not (known := _class_ids(checkpoint)):
        return None
    pairs = _pair_classes(names, known)
    if not pairs and not any(map(checkpoint.mismatch, layers)):
        return None  # The same number of classes under other names: each id keeps its column.
    values = []
    for stored in layers:
        first = stored.first_class or 0
        for name, variable in stored.variables.items():
            key, value = checkpoint.key(stored, name), variable.numpy()
            if key is None or checkpoint.shapes[key][:-1] != value.shape[:-1]:
                return None
            source = checkpoint.read(key)
            value[..., :first] = source[..., :first]
            for own, theirs in pairs.items():
                if first + theirs <= source.shape[-1] and first + own <= value.shape[-1]:
                    value[..., first + own - 1] = source[..., first + theirs - 1]
            values.append((variable, value))
    return ClassWeights(values, f"{len(pairs)} of {len(names)} classes kept by name")


def _pair_classes(names: Mapping[int, str], known: Mapping[str, int]) -> dict[int, int]:
    """Returns the checkpoint's id for each class that it has. The exact spelling comes first."""
    pairs = {id_: known[name] for id_, name in names.items() if name in known}
    taken = set(pairs.values())
    others = {_plain(text): id_ for text, id_ in known.items() if id_ not in taken}
    for id_, name in names.items():
        if id_ not in pairs and _plain(name) in others:
            pairs[id_] = others[_plain(name)]
    return pairs


def _plain(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def _class_ids(checkpoint: Checkpoint) -> dict[str, int]:
    folder = os.path.dirname(files.absolute(checkpoint.prefix))
    parent = RunFolder(os.path.dirname(folder))
    path = (parent if folder == parent.best else RunFolder(folder)).label_map
    if not files.exists(path):
        return {}
    return read_label_map(path).ids_by_text()
