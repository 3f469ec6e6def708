"""Reads a data set for `inspect`, as `train` does, but collects errors instead of stopping."""

import functools
import itertools
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.formats.annotations import IGNORE, ImageEntry, Shape
from object_detection._src.data.ingest.labelled_data import LabelledData, read_labelled_data
from object_detection._src.data.ingest.leftovers import UNLABELLED, is_auxiliary_image
from object_detection._src.data.ingest.pictures import read_image_bytes
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.split_data import SplitData, split_data
from object_detection._src.data.sources.description import DataSource
from object_detection._src.data.sources.source_data import SourceData
from object_detection._src.reporting.private_paths import without_private_folders

UNLABELLED_SPLIT = "unlabelled"
_NO_SPLIT = "no split"
# An embedded image may come from a sequence of the user's, which need not be safe for threads.
_EMBEDDED_LOCK = threading.Lock()


class KeptFindings(Findings):
    """Collects errors and warnings for `inspect`'s HTML page, without logging or raising them."""

    def report(self) -> None:
        pass

    def raise_errors(self) -> None:
        pass


@dataclass(frozen=True, eq=False, slots=True)
class ListedImage:
    """One image that the inspection page lists, with its split and its labels, if any."""

    path: str  # As `CheckedSample.path`.
    split: str  # The name of a split, or several names with "+" between them.
    entry: ImageEntry
    folder: Folder
    # None if the image has no annotation. An ignored region for every class is one shape here, with
    # the name `IGNORE`.
    sample: CheckedSample | None

    @property
    def shapes(self) -> list[Shape]:
        if self.sample is None:
            return []
        return self.sample.shapes

    def read(self) -> bytes:
        """Returns the encoded image, or raises `BadImageError`."""
        if not self.entry.read_embedded:
            return read_image_bytes(self.entry, self.folder)
        with _EMBEDDED_LOCK:
            return read_image_bytes(self.entry, self.folder)


@dataclass(frozen=True)
class InspectedData:
    """A data set as read for the inspection page: its images, errors and warnings."""

    labelled: LabelledData
    images: Sequence[ListedImage]  # Those of `labelled.samples`, in order, and then the unlabelled.
    training: Sequence[CheckedSample]  # What `train` would train on. Empty if it refuses the data.
    findings: KeptFindings

    @functools.cached_property
    def class_ids(self) -> dict[str, int]:
        """The class id of each class name. A name that the label map lacks gets a new id."""
        ids = dict(self.labelled.ids)
        unknown = sorted(name for name, class_id in ids.items() if not class_id)
        first_free = max(self.labelled.names, default=0) + 1
        return ids | {name: class_id for class_id, name in enumerate(unknown, first_free)}

    @functools.cached_property
    def names(self) -> dict[int, str]:
        """The class names by id, for all of `class_ids`."""
        spellings = {class_id: name for name, class_id in self.class_ids.items()}
        return dict(sorted((spellings | self.labelled.names).items()))

    @functools.cached_property
    def splits(self) -> list[str]:
        """The names of the data's splits: train, val and test first, then any others by name."""
        usual = ["train", "val", "test"]
        present = {image.split for image in self.images}
        return [*filter(present.__contains__, usual), *sorted(present - set(usual))]

    def annotation_files(self, image: ListedImage) -> list[str]:
        """Returns the paths of an image's annotation files, relative to the data set."""
        parts = image.sample.parts if image.sample else ()
        sources = (part.entry.source for part in parts if not part.entry.is_background)
        return list(dict.fromkeys(map(self.shareable, sources)))

    def shareable(self, text: str) -> str:
        """Returns `text` with its paths shortened, so that they reveal no private folder names.

        Paths in or next to the data set become relative. In other paths, folders such as
        /home/alice are replaced with "...". The result is for the HTML page and the CSV files of
        `inspect`, which users may share.
        """
        return without_private_folders(self.shortened(text), public_levels=self._public_levels)

    @functools.cached_property
    def _public_levels(self) -> int:
        """How many folder levels above the data set a displayed path may reach: 1 or 0.

        It is normally 1, so a path such as ../images/a.jpg is shown in full. It is 0 for a data set
        at the top of a file system, such as /data, because "../" then leads to all of the machine's
        folders, whose names may be private.
        """
        parents = (os.path.dirname(source.folder.root) for source in self.labelled.sources)
        if any(parent and not os.path.basename(parent) for parent in parents):
            return 0
        return 1

    def shortened(self, text: str) -> str:
        """Returns `text` with the paths in or next to the data set's folder made relative to it."""
        sources = sorted(self.labelled.sources, key=lambda source: -len(source.folder.root))
        for source in sources:  # Inner folders come first.
            inside = files.join(source.folder.root, "")
            text = _replace_path_start(text, inside, _prefix(source, self.labelled))
        for source in sources:
            root = source.folder.root
            if not os.path.isabs(root):  # The data is in a bucket or in memory.
                continue
            parent, name = os.path.split(root)
            text = _replace_path_start(text, root, name)
            if os.path.basename(parent):  # The top of a file system has no private name.
                beside = _prefix(source, self.labelled) + "../"
                text = _replace_path_start(text, os.path.join(parent, ""), beside)
        return text


def read_for_inspection(
    data: DataSource, options: ReadingOptions, *, train_split: str | None, eval_split: str | None
) -> InspectedData:
    """Reads the images and annotations under `data`, with their masks and keypoints.

    Raises:
        UserError: If `data` does not exist, an option is wrong, or a fault leaves nothing to show.
    """
    findings = KeptFindings()
    labelled = read_labelled_data(
        data, findings, options, with_keypoints=True, earlier_classes=None
    )
    split = None
    if not findings.errors:
        try:
            split = split_data(labelled, findings, train_split=train_split, eval_split=eval_split)
        except UserError as error:
            if train_split or eval_split:  # The fault is then in an option, and not in the data.
                raise
            findings.error(str(error))
    if split is None:
        _complete_ledger(labelled)
    split_of = _split_naming(split)
    images = []
    for sample in labelled.samples:
        shown = _with_single_ignore_regions(sample)
        images.append(
            ListedImage(sample.path, split_of(sample), sample.entry, sample.folder, shown)
        )
    images += _unlabelled_images(labelled)
    if not (images or any(finding.cases for finding in findings.listed())):
        Findings.raise_errors(findings)
    training = split.training if split else ()
    return InspectedData(labelled, images, training, findings)


def _with_single_ignore_regions(sample: CheckedSample) -> CheckedSample:
    """Returns `sample` with the per-class copies of each ignored region merged into one shape.

    For training, a region in which all classes are ignored is stored as consecutive shapes, one for
    each class. The merged shape has the class name `IGNORE`.
    """
    if not any(shape.is_crowd for shape in sample.shapes):
        return sample
    parts = []
    for part in sample.parts:
        rows = []
        shapes = []
        for _, group in itertools.groupby(enumerate(part.shapes), _region_key):
            (row, shape), *copies = group
            if copies:
                shape = replace(shape, name=IGNORE)
            rows.append(row)
            shapes.append(shape)
        parts.append(replace(part, shapes=shapes, boxes=part.boxes[rows]))
    return replace(sample, parts=parts)


def _region_key(numbered_shape: tuple[int, Shape]) -> object:
    """Returns a `groupby` key for (index, shape) that groups the copies of an ignored region.

    An ignored region has one copy for each class. An ordinary object gets a key of its own.
    """
    row, shape = numbered_shape
    if shape.is_crowd:
        return shape.box, shape.outline
    return row


def _prefix(source: SourceData, labelled: LabelledData) -> str:
    """Returns the prefix "NAME/" for the image paths of one of the user's data sets, `source`.

    The prefix tells several data sets apart, so it is "" if there is only one.
    """
    if len(labelled.sources) > 1:
        return f"{source.name}/"
    return ""


def _replace_path_start(text: str, old: str, new: str) -> str:
    """Replaces `old` with `new` in `text`, but only at the start of a path.

    For example, "/data/" is not replaced in "a/data/b.jpg".
    """
    return re.sub(rf"(?<![\w./\\]){re.escape(old)}", lambda _: new, text)


def _complete_ledger(labelled: LabelledData) -> None:
    """Records in `labelled.ledger` which images, objects and files training would use or skip.

    `inspect` lists the skipped items from this ledger. The ledger is normally filled in when the
    data is split into training and validation sets. This function is for data whose errors
    prevented that split.
    """
    ledger = labelled.ledger
    for sample in labelled.samples:
        ledger.record_image(sample.entry, used=True, reason="inspection")
        for part in sample.parts:
            ledger.use_objects(part.entry, len(part.objects), "inspection")
    # Warnings of unused files would mostly be effects of the errors, with misleading advice.
    ledger.findings = Findings()
    labelled.record_unused_files()


def _split_naming(split: SplitData | None) -> Callable[[CheckedSample], str]:
    """Returns a function that gives the name of a sample's split, such as "train" or "val".

    The name is the one that the data set gives the sample. If the data set gives none, it is the
    split that the `train` command would put the sample in, according to `split`.
    """
    drawn: dict[CheckedSample, str] = {}
    if split:
        drawn = dict.fromkeys(split.training, "train") | dict.fromkeys(split.evaluation, "val")

    def split_of(sample: CheckedSample) -> str:
        # PASCAL VOC's "trainval" only repeats "train" and "val".
        own = sample.entry.splits - {"trainval"} or sample.entry.splits
        return "+".join(sorted(own)) or drawn.get(sample, _NO_SPLIT)

    return split_of


def _unlabelled_images(labelled: LabelledData) -> Iterator[ListedImage]:
    """Yields the data set's images that have no annotation, and so are not trained on.

    Image files that are segmentation masks, or visualizations that this package drew, are skipped.
    """
    unlabelled = {item.path for item in labelled.ledger.items if item.reason == UNLABELLED}
    for source in labelled.sources:
        folder = source.folder
        for path in folder.images:
            if path in unlabelled and not is_auxiliary_image(path, folder):
                unlabelled.remove(path)  # Another source may list the same file.
                name = _prefix(source, labelled) + folder.relative(path)
                entry = ImageEntry("", path, path=path)
                yield ListedImage(name, UNLABELLED_SPLIT, entry, folder, None)
