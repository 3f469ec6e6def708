"""Reads DATA from end to end: files, annotations, images, classes and splits."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.datasets import leftovers
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.labelled_data import read_labelled_data
from object_detection._src.datasets.ledger import Ledger, Reason
from object_detection._src.datasets.reading_options import BY_THE_DATA, ReadingOptions
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.datasets.skeleton import Skeleton
from object_detection._src.datasets.splits import (
    NOTHING_SEEN,
    SeenImages,
    Splits,
    choose_evaluation,
    choose_splits,
)

_NO_SPLIT = Reason("in no split", "Images belong to no split, and are left out.")


@dataclass(frozen=True)
class DataSet:
    """DATA as it was read: the images of both sides, and the classes."""

    samples: Sequence[CheckedSample]  # All usable images, on either side or on neither.
    training: Sequence[CheckedSample]
    evaluation: Sequence[CheckedSample]
    names: dict[int, str]
    ids: dict[str, int]  # By each spelling in use.
    folder: Folder
    skeleton: Skeleton | None = None  # If keypoints were read, and there are some.
    category_ids: dict[int, int] = field(default_factory=dict)  # The user's COCO ids, by ours.

    @property
    def has_masks(self) -> bool:
        samples = (*self.training, *self.evaluation)
        return all(shape.outline is not None for sample in samples for shape in sample.objects)

    def fingerprint(self, *, with_masks: bool) -> str:
        """Returns a hash of the images, their labels and the user's splits.

        Prepared folders store it. A change to what it covers, or to how a format is read, makes
        theirs incomparable, and needs a new format in `config/migrations.py`.
        """
        digests = []
        for sample in self.samples:
            described: list[object] = [sample.picture.digest, sorted(sample.entry.splits)]
            for shape, box in zip(sample.shapes, sample.boxes.tolist(), strict=True):
                outline = repr(shape.outline) if with_masks else None
                flags = shape.is_crowd, shape.difficult
                name = None if shape.is_crowd else shape.name
                described.append([name, box, flags, shape.area, outline, shape.keypoints])
            digests.append(hashlib.sha256(json.dumps(described).encode()).digest())
        return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


def read_data(
    data: str,
    findings: Findings,
    *,
    train_split: str | None = None,
    eval_split: str | None = None,
    for_training: bool = True,
    with_keypoints: bool = False,
    earlier_classes: LabelMap | None = None,
    reading: ReadingOptions = BY_THE_DATA,
    seen: SeenImages = NOTHING_SEEN,
) -> DataSet:
    """Reads, checks and splits the labelled images under DATA, in any format.

    Notes and warnings go to `findings`, and mistakes raise. If the data names no evaluation split,
    a part is held out when it is `for_training`, and otherwise all of it is for evaluation.
    The classes among `earlier_classes` keep their ids. `reading` settles ambiguous files. No image
    that a model has been trained on, going by `seen`, is chosen for evaluation.
    """
    labelled = read_labelled_data(
        data, findings, reading, with_keypoints=with_keypoints, earlier_classes=earlier_classes
    )
    samples, folder = labelled.samples, labelled.folder
    if for_training:
        splits = choose_splits(samples, train_split, eval_split, seen, findings)
        if not any(sample.objects for sample in splits.training):
            raise UserError(
                f"No training image in {data} has an object. Label some, or name another "
                "--train_split."
            )
    else:
        splits = choose_evaluation(samples, eval_split, seen, findings)
    _account(samples, splits, folder.ledger)
    leftovers.settle_rest(labelled.reading, [sample.entry for sample in samples], folder)
    for line in folder.ledger.totals():
        findings.note(line)
    return DataSet(
        samples=samples,
        training=splits.training,
        evaluation=splits.evaluation,
        names=labelled.names,
        ids=labelled.ids,
        folder=folder,
        skeleton=labelled.skeleton,
        category_ids=labelled.category_ids,
    )


def _account(samples: Sequence[CheckedSample], sides: Splits, ledger: Ledger) -> None:
    """Enters in the ledger what each image and its objects are used for, or why they are not."""
    purposes = dict.fromkeys(sides.evaluation, "evaluation") | dict.fromkeys(
        sides.training, "training"
    )
    for sample in samples:
        splits = " and ".join(sorted(sample.entry.splits))
        reason = Reason(f"in split {splits}") if splits else _NO_SPLIT
        reason = sides.left_out.get(sample, reason)
        purpose = purposes.get(sample)
        ledger.settle_image(sample.entry, used=bool(purpose), reason=purpose or reason.text)
        for part in sample.parts:
            count = len(part.objects)
            if not purpose:
                ledger.leave_out_objects(part.entry, count, reason, sample.path)
                ledger.leave_out("file", part.entry.source, Reason(reason.text))
            elif not part.entry.is_background:
                ledger.use_objects(part.entry, count, purpose)
