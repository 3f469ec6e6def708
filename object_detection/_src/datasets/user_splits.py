"""Finds the splits that the user made: in the annotations, a YAML file, lists or folders' names."""

import collections
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from object_detection._src.base import files
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.formats.yolo_settings import YoloSettings, is_yaml, yaml_files
from object_detection._src.datasets.matching import ImageMatcher
from object_detection._src.datasets.split_lists import Members, SplitLists, image_key

_OVERRULED = "Images lie in the folder of one split, but are declared to be in another, which wins."


def follow_yaml(folder: Folder) -> None:
    """If DATA is a YAML file, its folders are the data set, wherever they lie."""
    if not is_yaml(folder.named_file) or files.scheme(folder.root):
        return
    tops, is_complete = set(), True
    for settings in yaml_files(folder):
        for split, value in _yaml_values(settings):
            place = next(filter(os.path.exists, _places(value, settings)), "")
            is_complete &= os.path.isdir(place) or split == "test"
            if place:  # Its labels lie beside the last images/ in its path.
                top = re.sub(r"(.*)[\\/]images(?=[\\/]|$).*", r"\1", place)
                tops.add(top if os.path.isdir(top) else os.path.dirname(top))
    for top in sorted(tops):
        if not top.startswith(os.path.join(folder.root, "")) and top != folder.root:
            folder.include(top)
    if is_complete and tops and os.path.commonpath(list(tops)) != folder.root:
        # Other folders under the YAML file's own are other data sets.
        folder.scope = tuple(os.path.join(top, "") for top in tops)


def mark_splits(entries: Sequence[ImageEntry], folder: Folder, matcher: ImageMatcher) -> None:
    """The annotations themselves decide, then a YAML file, then lists, then the names of paths."""
    lists = SplitLists(entries, folder, matcher)
    declared = _by_yaml(folder, lists)
    listed = lists.members()
    # Where a YAML file is DATA, nothing but its own folders belongs to its splits.
    closed = set().union(*declared.values()) if is_yaml(folder.named_file) else set()
    for entry in entries:
        key = image_key(entry)
        own = {names.split_in(split) or split for split in entry.splits}
        named = (own or declared.get(key) or listed.get(key, set())) - {"default"}
        by_path = _by_path(entry, folder) - closed
        if by_path and named and not by_path & named and "trainval" not in by_path | named:
            folder.ledger.findings.warn(_OVERRULED, f"{key}: {', '.join(sorted(named))}")
        entry.splits = named or by_path


def _by_path(entry: ImageEntry, folder: Folder) -> set[str]:
    # In the name of an image, which a sidecar has too, "test" means nothing.
    stem = os.path.splitext(os.path.basename(entry.source))[0]
    is_images = entry.is_sidecar or names.stem(entry.source) in folder.by_stem
    found = [None if is_images else names.split_in(stem)]
    for path in (entry.source, entry.path or ""):
        if path.startswith(folder.root):
            found.append(names.split_of_folders(os.path.dirname(path)[len(folder.root) :]))
    return set(list(filter(None, found))[:1])


def _by_yaml(folder: Folder, lists: SplitLists) -> Members:
    members: Members = collections.defaultdict(set)
    if not yaml_files(folder):
        return members
    contents = collections.defaultdict(list)  # The images under each folder, by its key.
    for path in folder.images:
        parent = names.key(path)
        while parent := parent.rpartition("/")[0]:
            contents[parent].append(path)
    texts = {names.key(path): path for path in folder.named(r".*\.txt")}
    known = collections.defaultdict(set)
    for key in (*contents, *texts):
        known[names.name(key)].add(key)
    for settings in yaml_files(folder):
        folder.ledger.use("file", settings.path, "class names and splits")
        for split, value in _yaml_values(settings):
            if found := _resolve(value, settings, known):
                for path in contents.get(found) or lists.images_in(texts[found], split):
                    members[path].add(split)
                continue
            problem = "The YAML file names a split that is not there, so it is not used."
            case = f"{settings.path}: {split}: {value}"
            if split == "test":  # Exports name it whether or not it has images.
                folder.ledger.findings.note(f"{problem} {case}")
            else:
                folder.ledger.findings.warn(problem, case)
    return members


def _yaml_values(settings: YoloSettings) -> Iterator[tuple[str, str]]:
    """Yields each split with each of its paths."""
    for key, value in settings.values.items():
        for each in value if isinstance(value, list) else [value]:
            if key in names.SPLITS and isinstance(each, str) and each not in ("", "~", "null"):
                yield names.SPLITS[key], each.replace("\\", "/")


def _places(value: str, settings: YoloSettings) -> list[str]:
    """Returns what a path in a YAML file may mean. Roboflow's start with a ../ too many."""
    home, base = os.path.dirname(settings.path), settings.base
    tops = [os.path.join(home, base), os.path.join(home, "datasets", base), home]
    places = [os.path.join(top, value) for top in tops]
    inner = os.path.join(home, re.sub(r"^(\.\./)+", "", value))
    if not base:
        return list(map(os.path.normpath, [inner, *places]))
    places.append(inner)
    if not files.scheme(home):
        # Ultralytics starts `path` at the working folder or its datasets/, YOLOv5 above data/.
        starts = (os.getcwd(), os.path.dirname(home), os.path.join(os.getcwd(), "datasets"))
        places += [os.path.join(start, base, value) for start in starts]
    return list(map(os.path.normpath, places))


def _resolve(value: str, settings: YoloSettings, known: Mapping[str, set[str]]) -> str | None:
    """`known` has the keys of the data set's folders and lists, by their last names."""
    for place in map(names.key, _places(value, settings)):
        if place in known.get(names.name(place), ()):
            return place
    # The path of another machine: its longest end that is found in one place only.
    parts, home = names.key(value).split("/"), names.key(os.path.dirname(settings.path))
    near = [key for key in known.get(parts[-1], ()) if key.startswith(f"{home}/")]
    for tail in ("/".join(parts[start:]) for start in range(len(parts))):
        fitting = [key for key in near if key.endswith(f"/{tail}")]
        if len(fitting) == 1 and names.address(f"{tail}/"):
            return fitting[0]
    return None
