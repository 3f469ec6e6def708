"""Keeps what an earlier run has learnt, when the new data lacks some of its classes."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from object_detection._src.api.earlier_run import EarlierRun
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.model_block import task_of
from object_detection._src.datasets.dataset import DataSet
from object_detection._src.datasets.earlier_records import EarlierRecords
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.datasets.splits import as_training_images, key_of

_SAME_BOX = 0.01  # The most that an edge of a relabelled box moves, as a fraction of the image.
_MOST_NAMED = 8


@dataclass(frozen=True)
class OldData:
    """The records of an earlier run that a new run trains and evaluates on too."""

    training: EarlierRecords
    evaluation: EarlierRecords | None


def labelled_classes(
    data_set: DataSet, given: str | Sequence[str] | None, old_classes: LabelMap | None
) -> frozenset[int] | None:
    """Returns the ids of the classes that the new images are labelled for, or None for all.

    By default those are all classes, except old ones of which the data has no object: labelling
    tools list every class of a project, whether or not anyone looked for it.
    """
    if given is not None:
        labelled = _ids_of(given, data_set.names)
    elif old_classes is not None:
        present = _objects_by_class([*data_set.training, *data_set.evaluation], data_set)
        labelled = frozenset(data_set.names.keys() - (old_classes.names().keys() - present.keys()))
    else:
        return None
    return None if labelled == data_set.names.keys() else labelled


def old_data_to_mix(
    earlier: EarlierRun,
    data_set: DataSet,
    labelled: frozenset[int] | None,
    *,
    task: str,
    tile: int,
    findings: Findings,
) -> OldData | None:
    """Returns the earlier run's records, if they hold most of the objects of any of its classes.

    Raises:
        UserError: If an old class would be forgotten, because the records cannot be used.
    """
    if earlier.label_map is None:
        return None
    labelled = labelled or frozenset(data_set.names)
    new_counts = _objects_by_class(data_set.training, data_set)
    new_counts = collections.Counter({id_: new_counts[id_] for id_ in labelled})
    absent = [id_ for id_ in earlier.label_map.names() if not new_counts[id_]]
    try:
        all_training = _training_records(earlier, earlier.label_map)
        trained = all_training.objects_by_class()
        absent = [id_ for id_ in absent if trained[id_]]
        _check_same_form(earlier, task, tile)
    except UserError as error:
        if not absent:
            return None
        raise UserError(
            f"The new data has no {_listed(absent, data_set)} to train on, so the model would "
            f"forget what {earlier.folder} learnt. That run's records cannot be mixed in: {error} "
            "Mend that, label those classes in the new data, or add --drop_old_classes to train "
            "without them."
        ) from None

    new_keys = set(map(key_of, [*data_set.training, *data_set.evaluation]))
    training = all_training.superseded_by(new_keys, labelled)
    old_counts = training.objects_by_class()
    outnumbered = [id_ for id_ in sorted(old_counts) if old_counts[id_] > new_counts[id_]]
    if not outnumbered:
        return None
    _refuse_renamed_classes(training, absent, data_set)
    evaluation = _evaluation_records(earlier, earlier.label_map, data_set)
    if evaluation is not None:
        evaluation = evaluation.superseded_by(new_keys, labelled)
    findings.note(
        f"To keep {_listed(outnumbered, data_set)}, {counted(len(training), 'training record')} "
        f"and {counted(len(evaluation or ()), 'evaluation record')} of {earlier.folder} are "
        "mixed in"
    )
    return OldData(training, evaluation)


def category_ids(data_set: DataSet, earlier: EarlierRun | None) -> dict[int, int]:
    """Returns the `category_id` that results give each class, where it is not the class's own id.

    The data's COCO ids decide if they cover every class. Otherwise old classes keep theirs, and any
    other class gets its own, or the next that is free.
    """
    ids: dict[int, int] = {}
    if earlier and earlier.label_map and data_set.category_ids.keys() != data_set.names.keys():
        stored = earlier.config.eval_config.category_ids
        ids = {id_: stored.get(id_, id_) for id_ in earlier.label_map.names()}
    taken = set(ids.values())
    for id_ in sorted(data_set.names, key=lambda id_: id_ not in data_set.category_ids):
        if id_ not in ids:
            wanted = data_set.category_ids.get(id_, id_)
            ids[id_] = max(taken) + 1 if wanted in taken else wanted
            taken.add(ids[id_])
    return {id_: category for id_, category in ids.items() if category != id_}


def _training_records(earlier: EarlierRun, label_map: LabelMap) -> EarlierRecords:
    records = EarlierRecords.open(earlier.config.train_input_reader, label_map)
    keys = {record.key for record in records.records}
    if not keys or not keys <= earlier.seen.trained.keys:
        raise UserError(f"{records.index.paths[0]} now holds other images than it trained on.")
    return records


def _evaluation_records(
    earlier: EarlierRun, label_map: LabelMap, data_set: DataSet
) -> EarlierRecords | None:
    """Returns the earlier evaluation records that neither run trains on, if they are at hand."""
    if not earlier.config.eval_input_reader:
        return None
    try:
        records = EarlierRecords.open(earlier.config.eval_input_reader[0], label_map)
    except UserError:
        return None  # The checks before training name each class that has nothing to score.
    return records.without(earlier.seen.trained | as_training_images(data_set.training))


def _check_same_form(earlier: EarlierRun, task: str, tile: int) -> None:
    if task not in ("boxes", task_of(earlier.config)):
        raise UserError(f"they have no {task}.")
    if tile != (earlier_tile := earlier.config.eval_config.tile_size):
        raise UserError(f"they were prepared with --tile {earlier_tile}, not {tile}.")


def _refuse_renamed_classes(old: EarlierRecords, absent: Sequence[int], data_set: DataSet) -> None:
    """Refuses to teach one object under two classes, where its label was changed."""
    samples = {key_of(sample): sample for sample in data_set.training}
    in_same_images = collections.Counter[int]()
    relabelled = collections.Counter[int]()
    for record in old.records:
        if sample := samples.get(record.key):
            distances = np.abs(record.instances.boxes[:, None] - sample.boxes).max(axis=2)
            has_twin = (distances <= _SAME_BOX).any(axis=1)
            in_same_images.update(record.instances.classes.tolist())
            relabelled.update(record.instances.classes[has_twin].tolist())
    if renamed := [id_ for id_ in absent if 2 * relabelled[id_] > in_same_images[id_]]:
        raise UserError(
            f"The boxes that the earlier run has as {_listed(renamed, data_set)} have another "
            "class in the new data. If those classes were renamed or divided, add "
            "--drop_old_classes."
        )


def _objects_by_class(
    samples: Sequence[CheckedSample], data_set: DataSet
) -> collections.Counter[int]:
    return collections.Counter(data_set.ids[x.name] for sample in samples for x in sample.objects)


def _ids_of(given: str | Sequence[str], names: Mapping[int, str]) -> frozenset[int]:
    wanted = given.split(",") if isinstance(given, str) else given
    exact = {name: id_ for id_, name in names.items()}
    folded = {name.casefold(): id_ for name, id_ in exact.items()}
    ids = set()
    for name in filter(None, (str(text).strip() for text in wanted)):
        if not (id_ := exact.get(name) or folded.get(name.casefold())):
            raise UserError(
                f"--labelled_classes names {name!r}, which is no class of the data or of the "
                f"earlier run.{did_you_mean(name, exact)}"
            )
        ids.add(id_)
    if not ids:
        raise UserError("--labelled_classes is empty. Name some classes, such as cat,dog.")
    return frozenset(ids)


def _listed(ids: Sequence[int], data_set: DataSet) -> str:
    text = ", ".join(repr(data_set.names[id_]) for id_ in ids[:_MOST_NAMED])
    if len(ids) > _MOST_NAMED:
        text += f" and {len(ids) - _MOST_NAMED:,} more"
    return text
