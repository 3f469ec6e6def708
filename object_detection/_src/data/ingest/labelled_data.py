"""Reads all labelled images of a data set, and their classes, before any split is chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap
from object_detection._src.data.folders.ledger import Ledger
from object_detection._src.data.ingest import leftovers
from object_detection._src.data.ingest.classes import (
    keep_earlier_ids,
    number_classes,
    own_category_ids,
)
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.ingest.similar_names import comparison_key
from object_detection._src.data.sources.description import DataSource
from object_detection._src.data.sources.joining import joined_samples
from object_detection._src.data.sources.reading import read_sources
from object_detection._src.data.sources.renaming import with_class_options
from object_detection._src.data.sources.source_data import (
    SourceData,
    files_by_class,
    stop_at_errors,
)
from object_detection._src.structures.skeleton import Skeleton


@dataclass(frozen=True)
class LabelledData:
    """The usable images and the classes of a data set, before it is split."""

    samples: Sequence[CheckedSample]
    names: dict[int, str]  # Class names by id.
    ids: dict[str, int]  # Class ids, by each spelling of a name in the annotations.
    skeleton: Skeleton | None  # None unless keypoints were requested and found.
    category_ids: dict[int, int]  # The user's COCO category ids, by class id.
    sources: Sequence[SourceData]

    @property
    def ledger(self) -> Ledger:
        """The log of which images, objects and files are used, and which are skipped and why.

        The usable images are entered in the log only after the data has been split.
        """
        return self.sources[0].folder.ledger

    def record_unused_files(self) -> None:
        """Records the reason why each unused image and file is left out.

        The reasons go to `ledger`, the log of used and skipped data. A file counts as unused if
        that log does not list it yet.
        """
        for source in self.sources:
            entries = [sample.entry for sample in source.samples]
            leftovers.record_unused(source.reading, entries, source.folder)


def read_labelled_data(
    data: DataSource,
    findings: Findings,
    options: ReadingOptions,
    *,
    with_keypoints: bool,
    earlier_classes: LabelMap | None,
    each_labels_all: bool = False,
    needs_objects: bool = True,
) -> LabelledData:
    """Reads and checks the annotations and images of `data`, and assigns class ids.

    Args:
        data: The path of a folder, a zip archive or one annotation file, images in memory, or
            several of these.
        findings: Receives notes and warnings.
        options: Options that decide how labels are read, and which classes are used.
        with_keypoints: Whether to read keypoints.
        earlier_classes: An earlier run's label map, whose classes keep their ids.
        each_labels_all: Applies if `data` has several data sets. If True, the annotations of each
            are taken to cover every class. If False, they cover only the classes of which that data
            set has an object, so objects of other classes may be in its images without a box.
        needs_objects: Whether to refuse data that has only background images.

    Raises:
        UserError: The data has a mistake that prevents its use.
    """
    sources = read_sources(
        data, findings, options, with_keypoints=with_keypoints, earlier_classes=earlier_classes
    )
    return combine_sources(
        sources,
        findings,
        options,
        earlier_classes=earlier_classes,
        each_labels_all=each_labels_all,
        needs_objects=needs_objects,
    )


def combine_sources(
    sources: Sequence[SourceData],
    findings: Findings,
    options: ReadingOptions,
    *,
    earlier_classes: LabelMap | None = None,
    each_labels_all: bool = False,
    needs_objects: bool = True,
) -> LabelledData:
    """Merges the user's data sets into one, and assigns class ids.

    The options `rename_classes` and `classes` are applied first. `sources` holds the data sets, as
    `read_sources` returns them. The other arguments are those of `read_labelled_data`.
    """
    sources = with_class_options(sources, options, findings)
    for source in sources:
        for problem in source.unknown_classes.values():
            findings.error(problem)
    samples = joined_samples(sources, findings, each_labels_all=each_labels_all)
    used = files_by_class(samples)
    if needs_objects and not (used or findings.errors):
        roots = " + ".join(source.folder.root for source in sources)
        findings.error(f"No image in {roots} has a box. Label some objects, or add labelled data.")
    listed = list(dict.fromkeys(name for source in sources for name in source.listed_classes))
    names, ids = number_classes(used, listed, sources[0].label_map, findings)
    stop_at_errors(findings)
    if earlier_classes:
        names, ids = keep_earlier_ids(
            names, ids, earlier_classes, findings, similar_classes=options.get("similar_classes")
        )
        stop_at_errors(findings)
    category_ids = [pair for source in sources for pair in source.category_ids]
    return LabelledData(
        samples=samples,
        names=names,
        ids={spelling: ids[spelling] for spelling in used},
        skeleton=_joined_skeleton(sources, samples),
        category_ids=own_category_ids(category_ids, ids),
        sources=sources,
    )


def _joined_skeleton(
    sources: Sequence[SourceData], samples: Sequence[CheckedSample]
) -> Skeleton | None:
    """Merges the sources' keypoint skeletons, or returns None if no object has keypoints.

    Raises:
        UserError: There are too many keypoint names, or two names are nearly the same.
    """
    used = {
        point.name for sample in samples for shape in sample.shapes for point in shape.keypoints
    }
    skeleton = Skeleton.joined([each for source in sources for each in source.skeletons], used)
    if len(skeleton.names) > limits.KEYPOINTS:
        raise UserError(
            f"The data has {len(skeleton.names):,} different keypoint names, but the limit is "
            f"{limits.KEYPOINTS:,}. Use the same keypoint names for every object."
        )
    names_by_key: dict[str, str] = {}
    for name in skeleton.names:
        similar = names_by_key.setdefault(comparison_key(name), name)
        if similar != name:
            raise UserError(
                f"The keypoints {similar!a} and {name!a} differ only in case, spacing or "
                "look-alike letters. Use one spelling if they are the same keypoint. Otherwise, "
                "rename one of them."
            )
    if not used:
        return None
    return skeleton
