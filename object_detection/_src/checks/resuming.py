"""Checks that a run's weights still mean what the config and the label map now say."""

import unicodedata
from collections.abc import Iterator

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.models.families import has_mask_head
from object_detection._src.weights.reader import Checkpoint


def check_same_masks(
    run: RunFolder, checkpoint: Checkpoint, pipeline: Pipeline, *, has_masks: bool
) -> None:
    """Refuses to add a mask head to a run, or to drop the one that it has trained."""
    if has_mask_head(checkpoint.shapes) == has_masks:
        return
    before, now = ("without", "with") if has_masks else ("with", "without")
    raise UserError(
        f"{checkpoint.prefix} was trained {before} masks (see {run.config}), and "
        f"{pipeline.path} is a model {now} them. Undo the change to resume. Or use a new "
        "model_dir, with this checkpoint as its fine_tune_checkpoint."
    )


def check_same_label_map(
    run: RunFolder, label_map: LabelMap, findings: Findings, *, trains: bool
) -> None:
    """Compares a label map with the one that a run recorded.

    A class that has another id now would take over another class's weights: that is an error.
    Any other change leaves each id's weights in their place, and gets a warning.
    """
    recorded = run.recorded_label_map()
    if recorded is None:
        return
    subject = f"The label map {label_map.path}"
    origin = f"{recorded.path}, which this run was trained with"
    if moves := list(_moves(recorded, now=label_map)):
        advice = "Give the classes their earlier ids."
        if trains:
            advice += " Or use a new model_dir, with this run as its fine_tune_checkpoint."
        for move in moves:
            findings.error(f"{subject} numbers classes otherwise than {origin}. {advice}", move)
        return
    for change in _changes(recorded, now=label_map):
        findings.warn(
            f"{subject} differs from {origin}. Each id keeps what it has learnt, which is right "
            "for a new name. For other classes, train in a new model_dir.",
            change,
        )


def _moves(before: LabelMap, *, now: LabelMap) -> Iterator[str]:
    """Describes each class that has another id now, going by its name or its display name."""
    old_names, new_names = _names(before), _names(now)
    changed = {id_ for id_ in old_names | new_names if old_names.get(id_) != new_names.get(id_)}
    new_ids = {text: id_ for text, id_ in now.ids_by_text().items() if id_ in changed}
    loosely = {_folded(text): id_ for text, id_ in new_ids.items()}
    for id_, name in old_names.items():
        if id_ in changed and (new_id := new_ids.get(name, loosely.get(_folded(name), id_))) != id_:
            yield f"{name!r} was {id_} and is {new_id}"
    for id_, name in _names(before, display=True).items():
        is_renamed = id_ in changed and _folded(old_names[id_]) not in loosely
        if is_renamed and (new_id := new_ids.get(name, id_)) != id_:
            yield f"{name!r} was {id_} and is {new_id}"


def _changes(before: LabelMap, *, now: LabelMap) -> Iterator[str]:
    old, new = (_descriptions(label_map) for label_map in (before, now))
    for id_ in sorted(old | new):
        if old.get(id_) != new.get(id_):
            yield f"id {id_} was {old.get(id_, 'unused')} and is {new.get(id_, 'unused')}"


def _descriptions(label_map: LabelMap) -> dict[int, str]:
    shown = _names(label_map, display=True)
    return {
        id_: repr(name) if shown[id_] == name else f"{name!r} (shown as {shown[id_]!r})"
        for id_, name in _names(label_map).items()
    }


def _names(label_map: LabelMap, *, display: bool = False) -> dict[int, str]:
    names = label_map.names(display=display)
    return {id_: unicodedata.normalize("NFC", name) for id_, name in names.items()}


def _folded(name: str) -> str:
    return " ".join(name.replace("_", " ").casefold().split())
