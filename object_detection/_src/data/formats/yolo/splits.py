"""Resolves the train, val and test paths of a YOLO data set's YAML file."""

import collections
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping

from object_detection._src.base import files
from object_detection._src.data.folders import names
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.formats.yolo.settings import YoloSettings, is_yaml, yaml_files


def follow_yaml(folder: Folder) -> None:
    """Adds the files of the train, val and test folders in a YOLO YAML file to `folder`.

    This does nothing unless the user gave a local YAML file as the data path. The folders may be
    anywhere on the local disk.

    The YAML file's directory may also hold other data sets. To keep their annotations from being
    read, `folder.scope` is limited to this data set's folders. That is done only if the train and
    val paths all exist as folders, and their common parent is not the YAML file's directory.
    """
    if not is_yaml(folder.named_file) or files.scheme(folder.root):
        return
    roots = set()
    is_complete = True
    for settings in yaml_files(folder):
        for split, value in _yaml_values(settings):
            path = next(filter(os.path.exists, _candidate_paths(value, settings)), "")
            is_complete &= os.path.isdir(path) or split == "test"
            if path:  # The labels are beside the last images/ folder in the path.
                root = re.sub(r"(.*)[\\/]images(?=[\\/]|$).*", r"\1", path)
                if not os.path.isdir(root):
                    root = os.path.dirname(root)
                roots.add(root)
    for root in sorted(roots):
        if not root.startswith(os.path.join(folder.root, "")) and root != folder.root:
            folder.include(root)
    if is_complete and roots and os.path.commonpath(list(roots)) != folder.root:
        # Any other folders beside the YAML file are other data sets.
        folder.scope = tuple(os.path.join(root, "") for root in roots)


def splits_from_yaml(
    folder: Folder, listed_images: Callable[[str, str], Iterable[str]]
) -> dict[str, set[str]]:
    """Maps each image's path to the splits that YOLO YAML files assign the image to.

    Args:
        folder: The data set's files.
        listed_images: Returns the images that a file such as train.txt lists, given the file's
            path and the split's name.
    """
    members: dict[str, set[str]] = collections.defaultdict(set)
    if not yaml_files(folder):
        return members
    images_by_folder = collections.defaultdict(list)  # Folders are keyed by `names.key`.
    for path in folder.images:
        parent = names.key(path)
        while parent := parent.rpartition("/")[0]:
            images_by_folder[parent].append(path)
    text_files = {names.key(path): path for path in folder.named(r".*\.txt")}
    known = collections.defaultdict(set)
    for key in (*images_by_folder, *text_files):
        known[names.name(key)].add(key)
    for settings in yaml_files(folder):
        folder.ledger.use("file", settings.path, "class names and splits")
        for split, value in _yaml_values(settings):
            found = _resolve(value, settings, known)
            if found:
                for path in images_by_folder.get(found) or listed_images(text_files[found], split):
                    members[path].add(split)
                continue
            problem = "A split's path in the YAML file was not found, so the path is ignored."
            case = f"{settings.path}: {split}: {value}"
            if split == "test":  # Exports name a test split even if it has no images.
                folder.ledger.findings.note(f"{problem} {case}")
            else:
                folder.ledger.findings.warn(problem, case)
    return members


def _yaml_values(settings: YoloSettings) -> Iterator[tuple[str, str]]:
    """Yields (split, path) for each folder or list file that a YOLO YAML file gives for a split."""
    for key, value in settings.values.items():
        paths = value if isinstance(value, list) else [value]
        for path in paths:
            if key in names.SPLITS and isinstance(path, str) and path not in ("", "~", "null"):
                yield names.SPLITS[key], path.replace("\\", "/")


def _candidate_paths(value: str, settings: YoloSettings) -> list[str]:
    """Returns the locations that a path in a YOLO YAML file may refer to, most likely first."""
    yaml_folder = os.path.dirname(settings.path)
    base = settings.base
    roots = [
        os.path.join(yaml_folder, base),
        os.path.join(yaml_folder, "datasets", base),
        yaml_folder,
    ]
    candidates = [os.path.join(root, value) for root in roots]
    # Roboflow's paths start with one ../ too many.
    without_dots = os.path.join(yaml_folder, re.sub(r"^(\.\./)+", "", value))
    if not base:
        return list(map(os.path.normpath, [without_dots, *candidates]))
    candidates.append(without_dots)
    if not files.scheme(yaml_folder):
        # Ultralytics resolves the `path` key from the working folder or its datasets/ subfolder.
        # YOLOv5 resolves it from the parent of data/, the folder that holds the YAML file.
        starts = (os.getcwd(), os.path.dirname(yaml_folder), os.path.join(os.getcwd(), "datasets"))
        candidates += [os.path.join(start, base, value) for start in starts]
    return list(map(os.path.normpath, candidates))


def _resolve(value: str, settings: YoloSettings, known: Mapping[str, set[str]]) -> str | None:
    """Finds the image folder or image list file that a path in a YOLO YAML file refers to.

    Returns its path, normalized by `names.key`, or None if it is not found.

    Args:
        value: The path, as written in the YAML file.
        settings: The YAML file.
        known: The normalized paths of the data set's image folders and text files, grouped by their
            last path component.
    """
    for place in map(names.key, _candidate_paths(value, settings)):
        if place in known.get(names.name(place), ()):
            return place
    # The path may be from another machine, so look for its longest suffix with a unique match.
    parts = names.key(value).split("/")
    yaml_folder = names.key(os.path.dirname(settings.path))
    near = [key for key in known.get(parts[-1], ()) if key.startswith(f"{yaml_folder}/")]
    for suffix in ("/".join(parts[start:]) for start in range(len(parts))):
        fitting = [key for key in near if key.endswith(f"/{suffix}")]
        if len(fitting) == 1 and names.address(f"{suffix}/"):
            return fitting[0]
    return None
