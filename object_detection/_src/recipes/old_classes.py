"""Prevents catastrophic forgetting when a run is fine-tuned on data that lacks some classes."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted, first_few, flag
from object_detection._src.config.label_map import LabelMap
from object_detection._src.config.model_block import task_of
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.split_data import SplitData
from object_detection._src.data.records.earlier_records import EarlierRecords
from object_detection._src.data.records.record_images import labelled_ids_of
from object_detection._src.data.splits.choice import as_training_images, key_of
from object_detection._src.recipes.earlier_run import EarlierRun

# Two boxes are the same object if no edge differs by more than this fraction of the image.
_SAME_BOX_TOLERANCE = 0.01
_MAX_NAMES_LISTED = 8


@dataclass(frozen=True)
class OldData:
    """An earlier run's records, which are added to a new run's training and evaluation data."""

    training: EarlierRecords
    evaluation: EarlierRecords | None


def labelled_classes(
    data_set: SplitData, given: str | Sequence[str] | None, old_classes: LabelMap | None
) -> frozenset[int] | None:
    """Returns the ids of the classes whose objects are all annotated in the new data.

    The result is None if that is true of every class.

    By default, a class is left out of the result if it comes from the earlier run and the new data
    has no object of it. It does not matter whether the new data's class list includes the class,
    because labelling tools list every class of a project, even if nobody annotated it.

    Args:
        data_set: The new data, on which an earlier run's model may be fine-tuned.
        given: The class names from `--labelled_classes`, which override the default.
        old_classes: The earlier run's label map, or None if there is no earlier run or its classes
            are dropped.
    """
    if given is not None:
        labelled = _ids_of(given, data_set.names)
    elif old_classes is not None:
        present = _objects_by_class([*data_set.training, *data_set.evaluation], data_set)
        absent_old_ids = old_classes.names().keys() - present.keys()
        labelled = frozenset(data_set.names.keys() - absent_old_ids)
    else:
        return None
    if labelled == data_set.names.keys():
        return None
    return labelled


def old_data_to_mix(
    earlier: EarlierRun,
    data_set: SplitData,
    labelled: frozenset[int] | None,
    *,
    task: str,
    tile: int,
    findings: Findings,
) -> OldData | None:
    """Returns the earlier run's TFRecords to train on along with the new data, or None.

    Replaying these records keeps the model from forgetting old classes. The result is None unless,
    for at least one class, the records hold more training objects than the new data does.

    Args:
        earlier: The run that the new run starts from.
        data_set: The new data.
        labelled: The ids of the classes that are annotated in the new data. None means that all
            classes are annotated.
        task: What the new run predicts: "boxes", "masks" or "keypoints".
        tile: The new run's tile size in pixels, or 0 for whole images.
        findings: Receives a note that tells the user how many old records are added.

    Raises:
        UserError: If an old class would be forgotten because the records cannot be used, or if the
            new data seems to have renamed an old class.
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
        _check_same_task_and_tile(earlier, task, tile)
    except UserError as error:
        if not absent:
            return None
        raise UserError(
            f"The new data has no training objects of these classes of the run {earlier.folder}, "
            f"so the model would forget them: {_listed(absent, data_set)}. The earlier run's "
            f"records would prevent that, but cannot be used. {error} Fix those records, label "
            f"these classes in the new data, or add {flag('drop_old_classes', True)} to train "
            "without these classes."
        ) from None

    relabelled: dict[bytes, frozenset[int]] = collections.defaultdict(frozenset)
    for sample in (*data_set.training, *data_set.evaluation):
        own_ids = labelled_ids_of(sample, data_set.ids, data_set.names, labelled)
        relabelled[key_of(sample)] |= own_ids or labelled
    training = all_training.superseded_by(relabelled)
    old_counts = training.objects_by_class()
    outnumbered = [id_ for id_ in sorted(old_counts) if old_counts[id_] > new_counts[id_]]
    if not outnumbered:
        return None
    _refuse_renamed_classes(training, absent, data_set)
    evaluation = _evaluation_records(earlier, earlier.label_map, data_set)
    if evaluation is not None:
        evaluation = evaluation.superseded_by(relabelled)
    findings.note(
        f"The data of the earlier run {earlier.folder} "
        f"({counted(len(training), 'training record')} and "
        f"{counted(len(evaluation or ()), 'evaluation record')}) is added to the new data, so "
        f"that the model does not forget {_listed(outnumbered, data_set)}"
    )
    return OldData(training, evaluation)


def category_ids(data_set: SplitData, earlier: EarlierRun | None) -> dict[int, int]:
    """Returns a dict from class id to the `category_id` to write in COCO-format results.

    The first of these rules that applies gives a class its category id:

    - If `data_set` has a COCO category id for every class, the class gets that id.
    - A class of the earlier run keeps the category id that it had in that run.
    - Any other class gets its category id from `data_set`, or its class id if it has none. If
      another class already has that number, the class gets the highest number in use plus 1.

    The dict leaves out each class whose category id equals its class id.
    """
    ids: dict[int, int] = {}
    if earlier and earlier.label_map and data_set.category_ids.keys() != data_set.names.keys():
        stored = earlier.config.eval_config.category_ids
        ids = {id_: stored.get(id_, id_) for id_ in earlier.label_map.names()}
    taken = set(ids.values())
    # Classes that have a COCO id in the data choose first.
    for id_ in sorted(data_set.names, key=lambda id_: id_ not in data_set.category_ids):
        if id_ not in ids:
            category = data_set.category_ids.get(id_, id_)
            if category in taken:
                category = max(taken) + 1
            ids[id_] = category
            taken.add(ids[id_])
    return {id_: category for id_, category in ids.items() if category != id_}


def _training_records(earlier: EarlierRun, label_map: LabelMap) -> EarlierRecords:
    """Opens the earlier run's training TFRecords.

    Raises `UserError` if they no longer hold the images that the run was trained on.
    """
    records = EarlierRecords.open(earlier.config.train_input_reader, label_map)
    keys = {record.key for record in records.records}
    if not keys or not keys <= earlier.seen.trained.keys:
        raise UserError(
            f"{records.index.paths[0]} no longer holds the images that the run was trained on."
        )
    return records


def _evaluation_records(
    earlier: EarlierRun, label_map: LabelMap, data_set: SplitData
) -> EarlierRecords | None:
    """Returns the earlier run's evaluation records, or None if they cannot be opened.

    Images that the earlier run or the new run trains on are left out.
    """
    if not earlier.config.eval_input_reader:
        return None
    try:
        records = EarlierRecords.open(earlier.config.eval_input_reader[0], label_map)
    except UserError:
        return None  # The checks before training name each class that has nothing to score.
    return records.without(earlier.seen.trained | as_training_images(data_set.training))


def _check_same_task_and_tile(earlier: EarlierRun, task: str, tile: int) -> None:
    """Raises `UserError` if the earlier run's records cannot be mixed into the new run's data.

    The records cannot be mixed in if they lack the masks or keypoints that `task` needs, or if
    their images were cut into tiles of another size than `tile`.
    """
    if task not in ("boxes", task_of(earlier.config)):
        raise UserError(f"The records have no {task}.")
    earlier_tile = earlier.config.eval_config.tile_size
    if tile != earlier_tile:
        raise UserError(
            f"The records were prepared with {flag('tile', earlier_tile)}, but this run uses "
            f"{flag('tile', tile)}."
        )


def _refuse_renamed_classes(
    old: EarlierRecords, absent: Sequence[int], data_set: SplitData
) -> None:
    """Raises `UserError` if an old class seems to have another name in the new data.

    Mixing in the old records would then train the same objects as two classes. `absent` holds the
    ids of the old classes that have no object in the new data. Such a class counts as renamed if
    most of its boxes reappear in the new data under another class. Only images that are in both
    data sets are compared.
    """
    samples = {key_of(sample): sample for sample in data_set.training}
    in_same_images = collections.Counter[int]()
    relabelled = collections.Counter[int]()
    for record in old.records:
        sample = samples.get(record.key)
        if sample:
            distances = np.abs(record.instances.boxes[:, None] - sample.boxes).max(axis=2)
            has_same_box = (distances <= _SAME_BOX_TOLERANCE).any(axis=1)
            in_same_images.update(record.instances.classes.tolist())
            relabelled.update(record.instances.classes[has_same_box].tolist())
    renamed = [id_ for id_ in absent if 2 * relabelled[id_] > in_same_images[id_]]
    if renamed:
        raise UserError(
            f"The boxes that were labelled {_listed(renamed, data_set)} in the earlier run have "
            "another class in the new data. If those classes were renamed or split, add "
            f"{flag('drop_old_classes', True)}."
        )


def _objects_by_class(
    samples: Sequence[CheckedSample], data_set: SplitData
) -> collections.Counter[int]:
    """Counts the objects in `samples`, by class id."""
    shapes = (shape for sample in samples for shape in sample.objects)
    return collections.Counter(data_set.ids[shape.name] for shape in shapes)


def _ids_of(given: str | Sequence[str], names: Mapping[int, str]) -> frozenset[int]:
    """Returns the ids of the classes that `--labelled_classes` names, in any letter case."""
    wanted = given.split(",") if isinstance(given, str) else given
    exact = {name: id_ for id_, name in names.items()}
    folded = {name.casefold(): id_ for name, id_ in exact.items()}
    ids = set()
    for name in filter(None, (str(text).strip() for text in wanted)):
        class_id = exact.get(name) or folded.get(name.casefold())
        if not class_id:
            raise UserError(
                f"{flag('labelled_classes')} names {name!r}, which is not a class of the data or "
                f"of the earlier run.{did_you_mean(name, exact)} Correct or remove that name."
            )
        ids.add(class_id)
    if not ids:
        raise UserError(f"{flag('labelled_classes')} is empty. Give class names, such as cat,dog.")
    return frozenset(ids)


def _listed(ids: Sequence[int], data_set: SplitData) -> str:
    """Returns the quoted names of the first few classes in `ids`, for a message."""
    return first_few([repr(data_set.names[id_]) for id_ in ids], _MAX_NAMES_LISTED)
