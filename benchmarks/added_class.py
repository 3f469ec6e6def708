"""Measures how much a model forgets its old classes when it is fine-tuned on a new class.

A model is trained on the red and white cells of BCCD, a blood cell data set. It is then fine-tuned
on images in which only the platelets have boxes.
"""

import shutil
import statistics
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

import object_detection
from object_detection._src.reporting.verdict import precision_by_class

FIGURES = {
    "before": "the old classes' mAP before",
    "after": "after",
    "added": "the platelets' AP",
    "all labels": "in a run on all labels",
}
_ADDED = "Platelets"


def add_class(bccd: Path, out: Path, seed: int, *, in_other_photos: bool) -> dict[str, float]:
    """Trains on BCCD's red and white cells, fine-tunes on its platelets, and tests both models.

    If `in_other_photos` is true, the first training gets one half of the images, and the
    fine-tuning gets the other half. Otherwise both get all images. For comparison, a third model is
    trained on all three classes at once. All training uses the default settings.

    Returns the metrics on the test split, with the keys of `FIGURES`.
    """
    name = "other" if in_other_photos else "same"
    old_data = _relabelled(bccd, out / f"{name}-old", lambda label: label != _ADDED)
    new_data = _relabelled(bccd, out / f"{name}-new", lambda label: label == _ADDED)
    if in_other_photos:
        _keep_half(old_data, parity=0)
        _keep_half(new_data, parity=1)
    first = object_detection.fit(old_data, out / f"{name}-first", seed=seed)
    second = object_detection.fit(
        new_data, out / f"{name}-second", weights=out / f"{name}-first", seed=seed
    )
    whole = object_detection.fit(bccd, out / "all-labels", seed=seed)

    old_test = _relabelled(bccd, out / "old-test", lambda label: label != _ADDED)
    before = precision_by_class(first.evaluate(old_test, eval_split="test"))
    after = precision_by_class(second.evaluate(bccd, eval_split="test"))
    with_all_labels = precision_by_class(whole.evaluate(bccd, eval_split="test"))
    return {
        "before": statistics.fmean(before.values()),
        "after": statistics.fmean(after[label] for label in before),
        "added": after[_ADDED],
        "all labels": with_all_labels[_ADDED],
    }


def _relabelled(bccd: Path, folder: Path, is_kept: Callable[[str], bool]) -> Path:
    """Copies BCCD to `folder`, keeping only the boxes whose class name passes `is_kept`.

    Returns `folder`. If the folder already exists, it is reused as it is.
    """
    if folder.exists():
        return folder
    shutil.copytree(bccd, folder, copy_function=shutil.copyfile)
    for path in folder.rglob("*.xml"):
        tree = ElementTree.parse(path)
        for element in tree.findall("object"):
            if not is_kept(element.findtext("name", "")):
                tree.getroot().remove(element)
        tree.write(path)
    return folder


def _keep_half(folder: Path, *, parity: int) -> None:
    """Keeps half of the training and validation images: the even-numbered or the odd-numbered."""
    for split in ("train", "val"):
        path = folder / "ImageSets" / "Main" / f"{split}.txt"
        listed = path.read_text().split()
        path.write_text("\n".join(name for name in listed if int(name[-5:]) % 2 == parity))
