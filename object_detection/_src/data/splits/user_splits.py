"""Finds the train/val/test splits that the user's data already defines.

They may come from the annotations, an index file such as data.yaml, image lists such as train.txt,
or folder names.
"""

import os
from collections.abc import Sequence

from object_detection._src.data.folders import names
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.formats.registry import INDEXES, is_index
from object_detection._src.data.ingest.matching import ImageMatcher
from object_detection._src.data.splits.split_lists import Members, SplitLists, image_key
from object_detection._src.data.splits.split_names import only_starts_like_split

_OVERRULED = (
    "Images are in the folder of one split, but an annotation file, YAML file or split list "
    "assigns them to another split. The folder name is ignored."
)


def mark_splits(entries: Sequence[ImageEntry], folder: Folder, matcher: ImageMatcher) -> None:
    """Assigns each annotated image to its splits, such as "train", by setting `entry.splits`.

    The split comes from the first of the following that gives one: the annotation itself, an index
    file such as data.yaml, image lists such as train.txt, and the names of files and folders.
    """
    lists = SplitLists(entries, folder, matcher)
    declared: Members = {}
    for index in INDEXES:
        declared |= index.splits(folder, lists.images_in)
    listed = lists.members()
    # If the user gave an index file, folder names cannot add images to the splits that it defines.
    indexed_splits: set[str] = set()
    if is_index(folder.named_file):
        indexed_splits.update(*declared.values())
    path_splits = [_splits_from_path(entry, folder, strict=False) for entry in entries]
    # A folder such as test_night/ is a split beside train/, but test_tubes/ on its own is not.
    if len(set().union(*path_splits)) == 1:
        path_splits = [_splits_from_path(entry, folder, strict=True) for entry in entries]
    for entry, own_path_splits in zip(entries, path_splits, strict=True):
        key = image_key(entry)
        annotated = {names.split_in(split) or split for split in entry.splits}
        named = (annotated or declared.get(key) or listed.get(key, set())) - {"default"}
        by_path = own_path_splits - indexed_splits
        if by_path and named and not by_path & named and "trainval" not in by_path | named:
            folder.ledger.findings.warn(_OVERRULED, f"{key}: {', '.join(sorted(named))}")
        entry.splits = named or by_path


def _splits_from_path(entry: ImageEntry, folder: Folder, *, strict: bool) -> set[str]:
    """Infers an image's split from file and folder names. Returns a set of at most one name.

    The annotation file's name is tried first, then its folders, then the image's folders. With
    `strict`, a name that only starts like a split, such as "test_tubes", is skipped.
    """
    # A word such as "test" means nothing in an image's name, or in a file named after an image.
    is_named_after_image = entry.is_sidecar or names.stem(entry.source) in folder.by_stem
    if not is_named_after_image:
        stem = os.path.splitext(os.path.basename(entry.source))[0]
        split = names.split_in(stem)
        if split and not (strict and only_starts_like_split(stem)):
            return {split}
    for path in (entry.source, entry.path or ""):
        if path.startswith(folder.root):
            folders = os.path.dirname(path)[len(folder.root) :].replace("\\", "/").split("/")
            if strict:
                folders = [name for name in folders if not only_starts_like_split(name)]
            split = names.split_of_folders("/".join(folders))
            if split:
                return {split}
    return set()
