"""Finds the splits that the user made, or else makes one."""

import collections
import hashlib
import os
import re
from collections.abc import Iterator, Sequence

from object_detection.core.errors import UserError, did_you_mean
from object_detection.core.findings import Findings
from object_detection.dataset_tools.annotations import Entry
from object_detection.dataset_tools.folder import Folder, parts, stem, text_of
from object_detection.dataset_tools.formats import yolo
from object_detection.dataset_tools.pictures import Checked

_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}
_EVALUATION_SHARE = 0.2
_AUGMENTED_COPY = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")  # Roboflow's, of one photograph.


def mark_splits(entries: Sequence[Entry], folder: Folder) -> None:
    """The annotations themselves decide, then lists of images, then the names of paths."""
    listed = collections.defaultdict(set)
    for split, line in _listed(folder):
        for key in (stem(line), parts(line)[-1]):  # VOC's lines have no ending.
            listed[key].add(split)
    folders = _yaml_folders(folder)
    for entry in entries:
        path = entry.path or entry.image
        named = {split for split, tail in folders if tail in "/".join(parts(path))}
        named = {_NAMES.get(s, s) for s in entry.splits or named or listed[stem(path)]}
        by_path = _by_path(entry, folder.root)
        # Folders often number their images alike, which a list's bare names cannot tell apart.
        entry.splits = by_path if by_path and (by_path <= named or not named) else named


def _listed(folder: Folder) -> Iterator[tuple[str, str]]:
    for path in folder.named(r".*\.txt"):
        is_voc = parts(path)[-3:-1] == ["imagesets", "main"]
        if stem(path) not in _NAMES and not is_voc:
            continue
        if "imagesets" in parts(path)[-3:-2] and not is_voc:
            continue  # VOC's other tasks have splits of their own.
        lines = [line.strip() for line in text_of(path).split("\n") if line.strip()]
        if not any(re.search(r"\s-?[01]$", line) for line in lines):  # A list for one class.
            yield from ((stem(path), line) for line in lines)


def _yaml_folders(folder: Folder) -> list[tuple[str, str]]:
    _, content = yolo.settings(folder)
    values = {key: value for key, value in content.items() if key in _NAMES}
    return [
        (key, "/" + "/".join(part for part in parts(value) if part.strip(".")) + "/")
        for key, value in values.items()
        if isinstance(value, str)
    ]


def _by_path(entry: Entry, root: str) -> set[str]:
    # A sidecar's own name is its image's, in which "test" means nothing.
    source = os.path.dirname(entry.source) if entry.is_sidecar else entry.source
    for path in (source * (entry.source != entry.path), os.path.dirname(entry.path or "")):
        for word in reversed(re.findall("[a-z]+", path.removeprefix(root).lower())):
            if word in _NAMES and path.startswith(root):
                return {_NAMES[word]}
    return set()


def choose_splits(
    images: Sequence[Checked], names: tuple[str | None, str | None], seed: int, findings: Findings
) -> tuple[list[Checked], list[Checked]]:
    """Takes the names that were asked for, and returns the training and the evaluation images."""
    splits: dict[str, list[Checked]] = collections.defaultdict(list)
    for image in images:
        for split in image.entry.splits:
            splits[split].append(image)
    train, held = (_known(name, splits) for name in names)
    train = train or next((s for s in ("train", "trainval") if s in splits and s != held), None)
    if held is None:
        taken = set(map(id, splits[train])) if train else set()
        free = (s for s in ("val", "test") if s in splits and taken.isdisjoint(map(id, splits[s])))
        held = next(free, None)
    aside = {held, "test"} if held else set()
    training = splits[train] if train else [i for i in images if not i.entry.splits & aside]
    if held and training:
        evaluation = splits[held]
        findings.note(f"Splits: training on {train or 'the rest'}, evaluating on {held}")
    elif names[1]:
        raise UserError(f"No image is left to train on beside the split {held!r}.")
    else:
        training, evaluation = _drawn(training or images, seed)
        findings.note(f"Splits: {len(evaluation):,} images were drawn for evaluation")
    _warn(images, training, evaluation, findings)
    return training, evaluation


def _known(name: str | None, splits: dict[str, list[Checked]]) -> str | None:
    if name is None or (usual := _NAMES.get(name.lower(), name.lower())) in splits:
        return name and usual
    there = f"It has {', '.join(sorted(splits))}." if splits else "It has none: leave that out."
    raise UserError(f"The data has no split {name!r}.{did_you_mean(name, splits)} {there}")


def _drawn(images: Sequence[Checked], seed: int) -> tuple[list[Checked], list[Checked]]:
    """Copies of one image stay together, or evaluation would score what was trained on."""
    groups: dict[str, list[Checked]] = collections.defaultdict(list)
    origins: dict[str, str] = {}
    for image in images:
        copy = _AUGMENTED_COPY.match(stem(image.name))
        groups[origins.setdefault(image.digest, copy[1] if copy else image.digest)].append(image)
    order = sorted(groups, key=lambda key: hashlib.sha256(f"{seed} {key}".encode()).digest())
    remaining = collections.Counter(name for image in images for name in image.class_names)
    held: list[Checked] = []
    for key in order[:-1]:
        own = collections.Counter(name for image in groups[key] for name in image.class_names)
        # A class's last examples must be trained on.
        if len(held) < _EVALUATION_SHARE * len(images) and all(own[n] < remaining[n] for n in own):
            remaining -= own
            held += groups[key]
    chosen = set(map(id, held))
    return [image for image in images if id(image) not in chosen], held


def _warn(
    images: Sequence[Checked], training: list[Checked], held: list[Checked], findings: Findings
) -> None:
    trained = {image.digest for image in training}
    for image in held:
        if image.digest in trained:
            findings.warn("Evaluation images are trained on too, which flatters it.", image.name)
    used = set(map(id, [*training, *held]))
    for image in images:
        if not image.entry.splits and id(image) not in used:
            findings.warn("Images belong to no split, and are left out.", image.name)
