"""Checks that a run's checkpoint is still compatible with the current config and label map."""

import unicodedata
from collections.abc import Iterator

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.models.families import has_mask_head
from object_detection._src.weights.reader import Checkpoint


def check_same_masks(
    run: RunFolder, checkpoint: Checkpoint, pipeline: Pipeline, *, has_masks: bool
) -> None:
    """Raises `UserError` if the checkpoint has a mask head and the model none, or vice versa."""
    if has_mask_head(checkpoint.shapes) == has_masks:
        return
    before = "without" if has_masks else "with"
    now = "with" if has_masks else "without"
    raise UserError(
        f"The checkpoint {checkpoint.prefix} was trained {before} masks (see {run.config}), but "
        f"{pipeline.path} describes a model {now} masks. To resume, undo the change. Or use a new "
        "model_dir, and set this checkpoint as fine_tune_checkpoint."
    )


def check_same_label_map(
    run: RunFolder, label_map: LabelMap, findings: Findings, *, trains: bool
) -> None:
    """Reports the differences between a label map and the label map that a run was trained with.

    A class whose id has changed would take over another class's weights, which is an error. Adding,
    removing or renaming a class only gets a warning, because each id keeps its trained weights.
    """
    recorded = run.recorded_label_map()
    if recorded is None:
        return
    moves = list(_renumbered_classes(recorded, now=label_map))
    if moves:
        advice = "Give the classes their earlier ids."
        if trains:
            advice += " Or use a new model_dir, and set this run as fine_tune_checkpoint."
        for move in moves:
            findings.error(
                f"The label map {label_map.path} has different class ids from {recorded.path}, "
                f"which this run was trained with. {advice}",
                move,
            )
        return
    for change in _changed_ids(recorded, now=label_map):
        findings.warn(
            f"The label map {label_map.path} differs from {recorded.path}, which this run was "
            "trained with. Each id keeps its trained weights, which is correct if a class was "
            "only renamed. To train different classes, use a new model_dir.",
            change,
        )


def _renumbered_classes(before: LabelMap, *, now: LabelMap) -> Iterator[str]:
    """Yields a description of each class whose id differs between two label maps.

    Classes are matched by name, then by name ignoring case and spacing, then by display name.
    """
    old_names = _normalized_names(before)
    new_names = _normalized_names(now)
    changed = {id_ for id_ in old_names | new_names if old_names.get(id_) != new_names.get(id_)}
    new_ids = {text: id_ for text, id_ in now.ids_by_text().items() if id_ in changed}
    new_ids_by_folded = {_folded(text): id_ for text, id_ in new_ids.items()}
    for id_, name in old_names.items():
        new_id = new_ids.get(name, new_ids_by_folded.get(_folded(name), id_))
        if id_ in changed and new_id != id_:
            yield f"{name!r} was {id_} and is {new_id}"
    for id_, name in _normalized_names(before, display=True).items():
        is_renamed = id_ in changed and _folded(old_names[id_]) not in new_ids_by_folded
        new_id = new_ids.get(name, id_)
        if is_renamed and new_id != id_:
            yield f"{name!r} was {id_} and is {new_id}"


def _changed_ids(before: LabelMap, *, now: LabelMap) -> Iterator[str]:
    """Yields a description of each id that was added, removed or renamed."""
    old = _descriptions(before)
    new = _descriptions(now)
    for id_ in sorted(old | new):
        if old.get(id_) != new.get(id_):
            yield f"id {id_} was {old.get(id_, 'unused')} and is {new.get(id_, 'unused')}"


def _descriptions(label_map: LabelMap) -> dict[int, str]:
    """Returns a text for each class id, for messages, such as "'n01' (shown as 'cat')".

    The part in parentheses is the display name, which is left out if it equals the name.
    """
    shown = _normalized_names(label_map, display=True)
    descriptions = {}
    for id_, name in _normalized_names(label_map).items():
        if shown[id_] == name:
            descriptions[id_] = repr(name)
        else:
            descriptions[id_] = f"{name!r} (shown as {shown[id_]!r})"
    return descriptions


def _normalized_names(label_map: LabelMap, *, display: bool = False) -> dict[int, str]:
    """Returns the class names by id, or with `display` the display names, in Unicode NFC form."""
    names = label_map.names(display=display)
    return {id_: unicodedata.normalize("NFC", name) for id_, name in names.items()}


def _folded(name: str) -> str:
    """Returns a name in lower case, with each run of underscores and whitespace as one space."""
    return " ".join(name.replace("_", " ").casefold().split())
