"""Copies per-class weights from a checkpoint to a model whose classes have different ids."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.config.label_map import read_label_map
from object_detection._src.structures.class_ids import columns_of_ids
from object_detection._src.weights.layout import Layout
from object_detection._src.weights.reader import Checkpoint


@dataclass(frozen=True)
class ClassWeights:
    """Initial values for the layers that have one output column for each class."""

    values: list[tuple[tf.Variable, NDArray[Any]]]
    summary: str  # Tells the user where the values come from.
    knows_classes: bool = True  # Whether every class starts from more than random values.
    caveat: str = ""  # A message for the user, if the values are unreliable without training.

    def apply(self) -> None:
        """Assigns the values to the model's variables."""
        for variable, value in self.values:
            variable.assign(value)


def by_name(
    checkpoint: Checkpoint, layout: Layout, names: Mapping[int, str]
) -> ClassWeights | None:
    """Returns initial weights for the class prediction layers, matching classes by name.

    These layers have one output column per class. If the checkpoint has a class with the same name
    as a class of the model, the checkpoint's column is copied to that class. The background's
    column is copied too. The model's other classes keep their current values.

    Names match regardless of letter case, and "_" and "-" count as spaces.

    The result is None in any of these cases:

    - The model has no class prediction layers.
    - The checkpoint has no label map.
    - The model's and the checkpoint's layers differ in more than their number of classes.
    - No name matches, but the model and the checkpoint have the same number of classes.

    Args:
        checkpoint: The checkpoint to fine-tune from. Its label map gives its class names.
        layout: The model's layers.
        names: The model's class names by id.
    """
    layers = [stored for stored in layout if stored.first_class is not None]
    if not layers:
        return None
    checkpoint_ids = _class_ids(checkpoint)
    if not checkpoint_ids:
        return None
    pairs = _pair_classes(names, checkpoint_ids)
    if not pairs and not any(map(checkpoint.mismatch, layers)):
        return None  # The same number of classes under other names: each id keeps its column.
    values = []
    for stored in layers:
        first = stored.first_class or 0
        for name, variable in stored.variables.items():
            key = checkpoint.key(stored, name)
            value = variable.numpy()
            if key is None or checkpoint.shapes[key][:-1] != value.shape[:-1]:
                return None
            source = checkpoint.read(key)
            value[..., :first] = source[..., :first]
            for model_id, checkpoint_id in pairs.items():
                source_column = first + columns_of_ids(checkpoint_id)
                column = first + columns_of_ids(model_id)
                if source_column < source.shape[-1] and column < value.shape[-1]:
                    value[..., column] = source[..., source_column]
            values.append((variable, value))
    return ClassWeights(
        values,
        f"{len(pairs)} of {len(names)} classes kept by name",
        knows_classes=len(pairs) == len(names),
    )


def _pair_classes(names: Mapping[int, str], checkpoint_ids: Mapping[str, int]) -> dict[int, int]:
    """Maps the model's class ids to the ids of the checkpoint's classes with the same names.

    Identical names are paired first. The remaining names are compared ignoring letter case, with
    "_" and "-" treated as spaces.
    """
    pairs = {id_: checkpoint_ids[name] for id_, name in names.items() if name in checkpoint_ids}
    taken = set(pairs.values())
    unmatched = {
        _normalized_name(text): id_ for text, id_ in checkpoint_ids.items() if id_ not in taken
    }
    for id_, name in names.items():
        if id_ not in pairs and _normalized_name(name) in unmatched:
            pairs[id_] = unmatched[_normalized_name(name)]
    return pairs


def _normalized_name(name: str) -> str:
    """Returns a class name in lower case, with its words separated by single spaces."""
    return " ".join(name.casefold().replace("_", " ").replace("-", " ").split())


def _class_ids(checkpoint: Checkpoint) -> dict[str, int]:
    """Returns a checkpoint's class ids by name, or {} if the checkpoint has no label map.

    The label map is read from the checkpoint's folder. If that folder is a run's best/ subfolder,
    the label map is read from the run's folder.
    """
    folder = os.path.dirname(files.absolute(checkpoint.prefix))
    parent = RunFolder(os.path.dirname(folder))
    if folder == parent.best:
        path = parent.label_map
    else:
        path = RunFolder(folder).label_map
    if not files.exists(path):
        return {}
    return read_label_map(path).ids_by_text()
