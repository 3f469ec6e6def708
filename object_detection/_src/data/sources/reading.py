"""Reads each of the user's data sets, from a path or from a sequence of images in memory."""

import collections
import hashlib
import itertools
import json
import os
from collections.abc import Sequence
from dataclasses import replace

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.label_map import LabelMap
from object_detection._src.data.folders import names
from object_detection._src.data.folders.ledger import Ledger
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.sources import class_options
from object_detection._src.data.sources.description import (
    DataSource,
    MemorySource,
    SourceGroup,
    leaves_of,
    paths_in,
)
from object_detection._src.data.sources.from_files import read_files
from object_detection._src.data.sources.from_memory import read_memory
from object_detection._src.data.sources.renaming import with_class_options, with_common_spellings
from object_detection._src.data.sources.source_data import SourceData
from object_detection._src.data.splits.split_names import split_of_source


def read_sources(
    data: DataSource,
    findings: Findings,
    options: ReadingOptions,
    *,
    with_keypoints: bool,
    earlier_classes: LabelMap | None = None,
) -> list[SourceData]:
    """Reads and checks each path or in-memory data set in `data`, and unifies class spellings.

    The options `classes` and `rename_classes` are applied here only where a `SourceGroup` in `data`
    sets them for itself. If they are set in the argument `options`, applying them is left to the
    caller. The arguments are those of `read_labelled_data`.
    """
    class_options.check_syntax(options)
    if not paths_in(data):
        for name in sorted(options.keys() & {"format", "box_format"}):
            findings.warn(f"{flag(name)} has no effect: it applies only to annotation files.")
    reader = _Reader(data, findings, with_keypoints=with_keypoints, earlier_classes=earlier_classes)
    return reader.read(data, options)


class _Reader:
    """Reads each path or in-memory data set in a `DataSource`, including nested `SourceGroup`s."""

    def __init__(
        self,
        data: DataSource,
        findings: Findings,
        *,
        with_keypoints: bool,
        earlier_classes: LabelMap | None,
    ) -> None:
        self._findings = findings
        self._with_keypoints = with_keypoints
        self._earlier_names: Sequence[str] = ()
        if earlier_classes:
            self._earlier_names = list(earlier_classes.ids_by_text())
        self._has_several = len(list(leaves_of(data))) > 1
        self._ledger = Ledger(findings)
        self._taken_names: set[str] = set()
        self._path_names = list(map(_last_name, paths_in(data)))
        self._split_folders = _split_folders(list(map(files.absolute, paths_in(data))))

    def read(self, source: DataSource, options: ReadingOptions) -> list[SourceData]:
        """Returns one `SourceData` for each path or in-memory data set in `source`.

        A `SourceGroup`'s own options take precedence over `options`.
        """
        if not isinstance(source, SourceGroup):
            return [self._read_leaf(source, options)]
        options = class_options.without(options) | source.options
        sources = [each for part in source.parts for each in self.read(part, options)]
        sources = with_common_spellings(
            sources, self._earlier_names, options.get("similar_classes"), self._findings
        )
        if not source.options:
            return sources
        return list(
            map(_identified_by_content, with_class_options(sources, options, self._findings))
        )

    def _read_leaf(self, source: str | MemorySource, options: ReadingOptions) -> SourceData:
        name = self._unique_name(source)
        if isinstance(source, MemorySource):
            data = read_memory(
                source,
                name,
                self._findings,
                options,
                with_keypoints=self._with_keypoints,
                earlier_names=self._earlier_names,
            )
            data = _identified_by_content(data)
        else:
            if self._has_several and source.endswith(".config"):
                raise UserError(
                    f"{source} is a config, so it cannot be combined with other data. Give its "
                    "labelled images or the folder of its TFRecords instead."
                )
            data = read_files(
                source,
                name,
                self._findings,
                options,
                with_keypoints=self._with_keypoints,
                earlier_names=self._earlier_names,
            )
            if self._has_several:
                data = self._with_split_from_path(data)
        # Two annotation files of one folder list the same images, which are counted once.
        self._ledger.absorb(data.folder.ledger)
        data.folder.ledger = self._ledger
        return data

    def _unique_name(self, source: str | MemorySource) -> str:
        """Returns a unique short name for `source`, such as "photos", or "photos-2" if taken."""
        if isinstance(source, MemorySource):
            stem = source.kind
        else:
            stem = _last_name(source) or "data"
        numbered = (f"{stem}-{number}" for number in itertools.count(2))
        name = next(
            each
            for each in itertools.chain([stem], numbered)
            if each.casefold() not in self._taken_names
        )
        self._taken_names.add(name.casefold())
        return name

    def _with_split_from_path(self, data: SourceData) -> SourceData:
        """Puts a data set's images in the split that its path names, such as "val" for valid/.

        Images are reassigned only if the data set defines no splits of its own. If the path is one
        of several sibling split folders, the result's `split_of` is set to their parent folder.
        """
        split_folder = self._split_folders.get(data.identity)
        if split_folder:
            data = replace(data, split_of=os.path.dirname(split_folder))
        if any(sample.entry.splits for sample in data.samples):
            return data
        name = _last_name(split_folder or data.identity)
        mentioned = names.split_in(name)
        split = split_of_source(name, self._path_names)
        if mentioned and not split:
            self._findings.note(
                f"{data.identity} is not read as the {mentioned} split, because its name may "
                "describe what the images show, as 'test_tubes' does. To make it that split, "
                f"rename it to {mentioned!r}"
            )
        if split:
            for sample in data.samples:
                sample.entry.splits = {split}
            self._findings.note(
                f"Because of its name, {data.identity} is read as the split {split}"
            )
        return data


def _split_folders(paths: Sequence[str]) -> dict[str, str]:
    """Finds the `paths` that are splits of one data set, and maps each to its split's folder.

    Examples are photos/train and photos/valid, or a labels.json in each of these folders. A name
    such as dev/ is not enough by itself. Another of the paths must be in a sibling folder that is
    named after a different split.
    """
    folders = {}
    splits_by_parent = collections.defaultdict(set)
    for path in paths:
        for folder in (path.rstrip("/"), os.path.dirname(path.rstrip("/"))):
            split = names.split_of_folders(os.path.basename(folder), exactly=True)
            if split:
                folders[path] = folder
                splits_by_parent[os.path.dirname(folder)].add(split)
                break
    return {
        path: folder
        for path, folder in folders.items()
        if len(splits_by_parent[os.path.dirname(folder)]) > 1
    }


def _last_name(path: str) -> str:
    """Returns the name of the file or folder at `path`."""
    return os.path.basename(files.absolute(path).rstrip("/"))


def _identified_by_content(data: SourceData) -> SourceData:
    """Returns `data` with `identity` set to a hash of its images and its objects' class names.

    Later commands recognize a data set by its `identity`, which is normally its path. The hash is
    used for data in memory, which has no path, and for a `SourceGroup` whose own options change
    what is read.
    """
    digest = hashlib.sha256()
    for sample in data.samples:
        class_names = [shape.name for shape in sample.shapes]
        digest.update(json.dumps([sample.picture.digest, class_names]).encode())
    return replace(data, identity=f"<Dataset {digest.hexdigest()[:16]}>")
