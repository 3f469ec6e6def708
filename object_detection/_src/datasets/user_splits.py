"""Finds the splits that the user made: in the annotations, a YAML file, lists or folders' names."""

import collections
import os
import re
from collections.abc import Iterator, Sequence

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.formats.yolo_settings import YoloSettings, is_yaml, yaml_files
from object_detection._src.datasets.ledger import Reason
from object_detection._src.datasets.matching import ImageMatcher

_FLAG = re.compile(r"\s+(-1|0|1)$")  # In VOC's lists for one class: absent, difficult, present.
_NOT_FOUND = "The YAML file names a split that is not there, so it is not used."
_OVERRULED = "Images lie in the folder of one split, but are declared to be in another, which wins."
_OTHER_TASK = Reason("a split of another task", "Lists of images are not used as splits.")

Members = dict[str, set[str]]  # The splits of each image.


def include_yaml_folders(folder: Folder) -> None:
    """If DATA is a YAML file, its images and labels may lie outside of its own folder."""
    if not is_yaml(folder.named_file) or files.scheme(folder.root):
        return
    included = [folder.root]
    for settings in yaml_files(folder):
        for _, value in _yaml_values(settings):
            place = next(filter(os.path.exists, _places(value, settings)), folder.root)
            # The folder that holds both images/ and labels/.
            top = re.sub(r"(.*)[\\/]images(?=[\\/]|$).*", r"\1", place)
            top = top if os.path.isdir(top) else os.path.dirname(top)
            if not any(os.path.commonpath([place, known]) == known for known in included):
                folder.include(top)
                included.append(top)


def mark_splits(entries: Sequence[ImageEntry], folder: Folder, matcher: ImageMatcher) -> None:
    """The annotations themselves decide, then a YAML file, then lists, then the names of paths."""
    declared = _by_yaml(folder, matcher)
    listed = _by_lists(folder, matcher, {entry.source for entry in entries})
    for entry in entries:
        path = entry.path or ""
        named = entry.splits or declared.get(path) or listed.get(path, set())
        named = {names.SPLITS.get(split, split) for split in named}
        by_path = _by_path(entry, folder)
        if is_yaml(folder.named_file) and declared:
            by_path = set()  # What that file does not name is no part of its data set.
        if by_path and named and not by_path & named and "trainval" not in by_path | named:
            folder.ledger.findings.warn(_OVERRULED, f"{path}: {', '.join(sorted(named))}")
        entry.splits = named or by_path


def _by_path(entry: ImageEntry, folder: Folder) -> set[str]:
    # A sidecar's own name is its image's, in which "test" means nothing.
    source = os.path.dirname(entry.source) if entry.is_sidecar else entry.source
    for path in (source, os.path.dirname(entry.path or "")):
        if path.startswith(folder.root) and (split := names.split_in(path[len(folder.root) :])):
            return {split}
    return set()


def _by_yaml(folder: Folder, matcher: ImageMatcher) -> Members:
    members: Members = collections.defaultdict(set)
    if not yaml_files(folder):
        return members
    contents = collections.defaultdict(list)  # The images under each folder, by its key.
    for path in folder.images:
        parent = names.key(path)
        while parent := parent.rpartition("/")[0]:
            contents[parent].append(path)
    lists = {names.key(path): path for path in folder.named(r".*\.txt")}
    for settings in yaml_files(folder):
        folder.ledger.use("file", settings.path, "class names and splits")
        for split, value in _yaml_values(settings):
            found = _resolve(value, settings, [*contents, *lists])
            if found is None:
                folder.ledger.findings.warn(_NOT_FOUND, f"{settings.path}: {split}: {value}")
                continue
            for path in contents.get(found) or _listed(lists[found], split, folder, matcher):
                members[path].add(split)
    return members


def _yaml_values(settings: YoloSettings) -> Iterator[tuple[str, str]]:
    for key, value in settings.values.items():
        for each in value if isinstance(value, list) else [value]:
            if key in names.SPLITS and isinstance(each, str) and each not in ("", "~", "null"):
                yield key, each.replace("\\", "/")


def _places(value: str, settings: YoloSettings) -> list[str]:
    """Returns what a path in a YAML file may mean. Roboflow's start with a ../ too many."""
    home, base = os.path.dirname(settings.path), str(settings.values.get("path") or "")
    base = base.replace("\\", "/")
    tops = [os.path.join(top, base) for top in (home, os.path.join(home, "datasets"))] + [home]
    places = [os.path.join(top, value) for top in tops]
    inner = os.path.join(home, re.sub(r"^(\.\./)+", "", value))
    return list(map(os.path.normpath, [*places, inner] if base else [inner, *places]))


def _resolve(value: str, settings: YoloSettings, known: list[str]) -> str | None:
    places, there = list(map(names.key, _places(value, settings))), set(known)
    if exact := next((place for place in places if place in there), None):
        return exact
    # The path of another machine: its longest end that is found in one place only.
    parts, home = names.key(value).split("/"), names.key(os.path.dirname(settings.path))
    for start in range(len(parts)):
        tail = "/".join(parts[start:])
        fitting = [key for key in known if key.endswith(f"/{tail}") and key.startswith(home)]
        if len(fitting) == 1 and names.address(f"{tail}/"):
            return fitting[0]
    return None


def _by_lists(folder: Folder, matcher: ImageMatcher, annotation_files: set[str]) -> Members:
    plain, per_class, other_tasks = [], [], []
    for path in folder.named(r".*\.txt"):
        task, stem = names.parts(path)[-3:-1], names.stem(path)
        is_voc = task == ["imagesets", "main"]
        if (
            path in annotation_files
            or path in folder.ledger
            or not (is_voc or names.split_in(stem))
        ):
            continue
        if stem in folder.by_stem or not (lines := _lines(path, folder, is_sure=is_voc)):
            continue
        split = names.split_in(stem) or stem
        if task[0] == "imagesets" and not is_voc:
            other_tasks.append((path, split))
        elif stem not in names.SPLITS and all(_FLAG.search(line) for _, line in lines):
            per_class.append((path, split))
        elif is_voc or any(_find(line, path, matcher) for _, line in lines):
            plain.append((path, split if stem in names.SPLITS or not is_voc else stem))
    # A list that is called just "train" beats a "train_old", which stays a split of its own name.
    usual = {split for path, split in plain if names.stem(path) in names.SPLITS}
    plain = [
        (p, s if names.stem(p) in names.SPLITS or s not in usual else names.stem(p))
        for p, s in plain
    ]
    members: Members = collections.defaultdict(set)
    for path, split in (chosen := plain or per_class or other_tasks):
        for image in _listed(path, split, folder, matcher):
            members[image].add(split)
    for path, _ in per_class if chosen is not per_class else ():
        folder.ledger.leave_out("file", path, Reason("a list for one class"))
    for path, _ in other_tasks if chosen is not other_tasks else ():
        folder.ledger.leave_out("file", path, _OTHER_TASK)
    return members


def _lines(path: str, folder: Folder, *, is_sure: bool) -> list[tuple[int, str]]:
    try:
        return Document(path, folder).lines
    except UserError:
        if is_sure or names.stem(path) in names.SPLITS:
            raise
        return []


def _listed(path: str, split: str, folder: Folder, matcher: ImageMatcher) -> Iterator[str]:
    folder.ledger.use("file", path, "split")
    for number, line in Document(path, folder).lines:
        found = _find(line, path, matcher)
        if len(found) > 1:  # A bare name stands for all its images, but those of other splits.
            own = [p for p in found if names.split_in(folder.relative(os.path.dirname(p))) == split]
            found = own or found
        if len(found) != 1:
            problem = "several images, which all count" if found else "no image"
            folder.ledger.findings.warn(
                f"Lines of a split name {problem}.", f"{path}:{number}: {line[:80]}"
            )
        yield from found


def _find(line: str, path: str, matcher: ImageMatcher) -> Sequence[str]:
    """A line may go on with a flag, or with the annotation's path."""
    first = line.split()[0]
    spellings = [first] if names.is_image(first) else [line.strip("\"',"), _FLAG.sub("", line)]
    matches = (matcher.find(ImageEntry(spelling, path)).paths for spelling in spellings)
    return next(filter(None, matches), [])
