"""Loads and validates the user's annotated images, and returns them with classes and splits."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.label_map import LabelMap
from object_detection._src.data.folders.ledger import Ledger, Reason
from object_detection._src.data.ingest.labelled_data import LabelledData, read_labelled_data
from object_detection._src.data.ingest.reading_options import DEFAULT_READING, ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.sources.description import DataSource
from object_detection._src.data.sources.source_data import SourceData
from object_detection._src.data.splits.choice import (
    NOTHING_SEEN,
    SeenImages,
    Splits,
    choose_evaluation,
    choose_splits,
)
from object_detection._src.structures.skeleton import Skeleton

_NO_SPLIT = Reason(
    "in no split",
    "Some images belong to no split, so they are left out. To use them, add them to a split.",
)


@dataclass(frozen=True)
class SplitData:
    """The user's data after reading: the training and evaluation images, and the classes."""

    samples: Sequence[CheckedSample]  # All usable images, including those in neither split.
    training: Sequence[CheckedSample]
    evaluation: Sequence[CheckedSample]
    names: dict[int, str]  # Class names by id.
    ids: dict[str, int]  # Class ids, by each spelling of a name in the annotations.
    sources: Sequence[SourceData]
    skeleton: Skeleton | None = None  # None unless keypoints were requested and found.
    category_ids: dict[int, int] = field(default_factory=dict)  # The user's COCO ids by class id.

    @property
    def ledger(self) -> Ledger:
        return self.sources[0].folder.ledger

    @property
    def has_masks(self) -> bool:
        """Whether every training and evaluation object has a polygon or a mask."""
        samples = (*self.training, *self.evaluation)
        return all(shape.outline is not None for sample in samples for shape in sample.objects)

    def fingerprint(self, *, with_masks: bool) -> str:
        """Returns a hash of the images, their annotations and the user-defined splits.

        The `prepare` command stores this hash with its output, so that later changes to the data
        can be detected. Stored hashes become invalid if this method, or the parsing of an
        annotation format, is changed. Such a change needs a new format version in
        `artifacts/migrations.py`.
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
    data: DataSource,
    findings: Findings,
    *,
    train_split: str | None = None,
    eval_split: str | None = None,
    for_training: bool = True,
    with_keypoints: bool = False,
    earlier_classes: LabelMap | None = None,
    reading: ReadingOptions = DEFAULT_READING,
    seen: SeenImages = NOTHING_SEEN,
    each_labels_all: bool = False,
) -> SplitData:
    """Reads, checks and splits the labelled images of `data`, in any annotation format.

    Args:
        data: The path of a folder, a zip archive or one annotation file, images in memory, or
            several of these.
        findings: Receives notes and warnings.
        train_split: The name of the split to train on. None prefers "train", then "trainval".
        eval_split: The name of the split to evaluate on. None prefers "val", then "test".
        for_training: Whether training images are needed. This also decides what happens if the data
            has no evaluation split: True holds out some images, and False evaluates on all images.
        with_keypoints: Whether to read keypoints.
        earlier_classes: An earlier run's label map, whose classes keep their ids.
        reading: Options that decide how labels are read, and which classes are used.
        seen: The images that an existing model was trained and evaluated on. That model's training
            images are kept out of the evaluation set.
        each_labels_all: Applies if `data` has several data sets. If True, the annotations of each
            are taken to cover every class. If False, they cover only the classes of which that data
            set has an object.

    Raises:
        UserError: The data has a mistake that prevents its use.
    """
    labelled = read_labelled_data(
        data,
        findings,
        reading,
        with_keypoints=with_keypoints,
        earlier_classes=earlier_classes,
        each_labels_all=each_labels_all,
    )
    return split_data(
        labelled,
        findings,
        train_split=train_split,
        eval_split=eval_split,
        for_training=for_training,
        seen=seen,
    )


def split_data(
    labelled: LabelledData,
    findings: Findings,
    *,
    train_split: str | None = None,
    eval_split: str | None = None,
    for_training: bool = True,
    seen: SeenImages = NOTHING_SEEN,
) -> SplitData:
    """Chooses the training and evaluation images of `labelled`, and returns them as `SplitData`.

    Each image and file is also recorded as used or skipped in `labelled.ledger`. The other
    arguments are those of `read_data`.
    """
    samples = labelled.samples
    if for_training:
        splits = choose_splits(samples, train_split, eval_split, seen, findings)
        if not any(sample.objects for sample in splits.training):
            data = " + ".join(source.folder.root for source in labelled.sources)
            raise UserError(
                f"No training image in {data} has a labelled object. Label some objects, or "
                f"choose another split with {flag('train_split')}."
            )
    else:
        splits = choose_evaluation(samples, eval_split, seen, findings)
    _record_in_ledger(samples, splits)
    labelled.record_unused_files()
    for line in labelled.ledger.totals():
        findings.note(line)
    return SplitData(
        samples=samples,
        training=splits.training,
        evaluation=splits.evaluation,
        names=labelled.names,
        ids=labelled.ids,
        sources=labelled.sources,
        skeleton=labelled.skeleton,
        category_ids=labelled.category_ids,
    )


def _record_in_ledger(samples: Sequence[CheckedSample], splits: Splits) -> None:
    """Records whether each image and its objects go to training, evaluation or neither.

    The ledger, the log of used and skipped data, also gets the reason for each skipped image.
    """
    purposes = dict.fromkeys(splits.evaluation, "evaluation")
    purposes.update(dict.fromkeys(splits.training, "training"))
    for sample in samples:
        if sample in purposes:
            sample.use(purposes[sample])
            continue
        split_names = " and ".join(sorted(sample.entry.splits))
        if sample in splits.left_out:
            reason = splits.left_out[sample]
        elif split_names:
            reason = Reason(f"in split {split_names}")
        else:
            reason = _NO_SPLIT
        sample.leave_out(reason)
