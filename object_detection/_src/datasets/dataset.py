"""Reads DATA from end to end: files, annotations, images, classes and splits."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.datasets import leftovers
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.labelled_data import read_labelled_data
from object_detection._src.datasets.ledger import Ledger, Reason
from object_detection._src.datasets.reading_options import BY_THE_DATA, ReadingOptions
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.datasets.skeleton import Skeleton
from object_detection._src.datasets.splits import choose_evaluation, choose_splits

_NO_SPLIT = Reason("in no split", "Images belong to no split, and are left out.")


@dataclass(frozen=True)
class DataSet:
    """DATA as it was read: the images of both sides, and the classes."""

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
        return all(shape.outline is not None for sample in samples for shape in sample.shapes)

    def fingerprint(self) -> str:
        """Of the images, boxes, classes and splits. Stored runs hold it, so it must not change."""
        return self._digest(
            lambda s: [s.picture.digest, s.boxes.tolist(), [shape.name for shape in s.shapes]]
        )

    def details_fingerprint(self, *, with_masks: bool) -> str:
        """Of the rest that records hold."""
        return self._digest(
            lambda sample: [
                [
                    s.is_crowd,
                    s.difficult,
                    s.area,
                    repr(s.outline) if with_masks else None,
                    *s.keypoints,
                ]
                for s in sample.shapes
            ]
        )

    def _digest(self, describe: Callable[[CheckedSample], list[object]]) -> str:
        digest = hashlib.sha256(json.dumps(self.names).encode())
        for side, samples in enumerate((self.training, self.evaluation)):
            for sample in samples:
                digest.update(json.dumps([side, *describe(sample)]).encode())
        return digest.hexdigest()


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
) -> DataSet:
    """Reads, checks and splits the labelled images under DATA, in any format.

    Notes and warnings go to `findings`, and mistakes raise. If the data names no evaluation split,
    a part is held out when it is `for_training`, and otherwise all of it is for evaluation.
    The classes among `earlier_classes` keep their ids. `reading` settles ambiguous files.
    """
    labelled = read_labelled_data(
        data, findings, reading, with_keypoints=with_keypoints, earlier_classes=earlier_classes
    )
    samples, folder = labelled.samples, labelled.folder
    if for_training:
        training, evaluation = choose_splits(samples, train_split, eval_split, findings)
    else:
        training, evaluation = [], choose_evaluation(samples, eval_split, findings)
    _account(samples, {"evaluation": evaluation, "training": training}, folder.ledger)
    leftovers.settle_rest(labelled.reading, [sample.entry for sample in samples], folder)
    for line in folder.ledger.totals():
        findings.note(line)
    return DataSet(
        training,
        evaluation,
        labelled.names,
        labelled.ids,
        folder,
        labelled.skeleton,
        labelled.category_ids,
    )


def _account(
    samples: Sequence[CheckedSample], sides: dict[str, Sequence[CheckedSample]], ledger: Ledger
) -> None:
    purposes = {sample: purpose for purpose, own in sides.items() for sample in own}
    for sample in samples:
        splits = " and ".join(sorted(sample.entry.splits))
        reason = Reason(f"in split {splits}") if splits else _NO_SPLIT
        purpose = purposes.get(sample)
        ledger.settle_image(sample.entry, used=bool(purpose), reason=purpose or reason.text)
        for part in sample.parts:
            count = len(part.objects)
            if not purpose:
                ledger.leave_out_objects(part.entry, count, reason, sample.path)
                ledger.leave_out("file", part.entry.source, Reason(reason.text))
            elif not part.entry.is_background:
                ledger.use_objects(part.entry, count, purpose)
