"""Chooses the images to train and to evaluate on: the user's splits, or else a drawn one."""

import collections
import hashlib
import re
from collections.abc import Sequence

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.datasets import names
from object_detection._src.datasets.samples import CheckedSample

_EVALUATION_SHARE = 0.2
_SEED = 0  # Not the run's, so that runs with different seeds can be compared.
_AUGMENTED_COPY = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")  # Roboflow's, of one photograph.


def choose_splits(
    samples: Sequence[CheckedSample],
    train_split: str | None,
    eval_split: str | None,
    findings: Findings,
) -> tuple[list[CheckedSample], list[CheckedSample]]:
    """Takes the names that were asked for, and returns the training and the evaluation images."""
    splits = _by_split(samples)
    train, held = _known(train_split, splits), _known(eval_split, splits)
    train = train or next((s for s in ("train", "trainval") if s in splits and s != held), None)
    # "trainval" holds "val" by its nature. Any other overlap is the user's choice.
    usual = ("test",) if train == "trainval" and train_split else ("val", "test")
    held = held or next((s for s in usual if s in splits and s != train), None)
    aside = {held, "test"} if held else set()
    training = splits[train] if train else [s for s in samples if not s.entry.splits & aside]
    if train == "trainval" and not train_split:
        training = [sample for sample in training if held not in sample.entry.splits]
    if held and training:
        evaluation = splits[held]
        findings.note(f"Splits: training on {train or 'the rest'}, evaluating on {held}")
    elif eval_split:
        raise UserError(f"No image is left to train on beside the split {held!r}.")
    else:
        training, evaluation = _drawn(training or samples)
        findings.note(f"Splits: {len(evaluation):,} images were drawn for evaluation")
        for split in sorted(splits.keys() - {train, "trainval"}):
            findings.warn(
                "Splits are not used as such. Choose with --train_split and --eval_split.", split
            )
    if evaluation and not any(sample.shapes for sample in evaluation):
        findings.warn("No evaluation image has an object, so nothing can be scored.")
    trained = {sample.picture.digest for sample in training}
    for sample in evaluation:
        if sample.picture.digest in trained:
            findings.warn("Evaluation images are trained on too, which flatters it.", sample.path)
    return training, evaluation


def choose_evaluation(
    samples: Sequence[CheckedSample], eval_split: str | None, findings: Findings
) -> list[CheckedSample]:
    """Returns the images to score a finished model on: a split, or else all of them."""
    splits = _by_split(samples)
    held = _known(eval_split, splits) or next((s for s in ("val", "test") if s in splits), None)
    chosen = splits[held] if held else list(samples)
    subject = f"the split {held}" if held else "all of the data"
    others = ", ".join(sorted(splits.keys() - {held}))
    findings.note(
        f"Evaluating on {subject}: {counted(len(chosen), 'image')}"
        + (f". --eval_split may name another: {others}" if others else "")
    )
    return chosen


def _by_split(samples: Sequence[CheckedSample]) -> dict[str, list[CheckedSample]]:
    splits = collections.defaultdict(list)
    for sample in samples:
        for split in sample.entry.splits:
            splits[split].append(sample)
    return splits


def _known(name: str | None, splits: dict[str, list[CheckedSample]]) -> str | None:
    if name is None or (usual := names.SPLITS.get(name.lower(), name.lower())) in splits:
        return name and usual
    there = f"It has {', '.join(sorted(splits))}." if splits else "It has none: leave that out."
    raise UserError(f"The data has no split {name!r}.{did_you_mean(name, splits)} {there}")


def _drawn(samples: Sequence[CheckedSample]) -> tuple[list[CheckedSample], list[CheckedSample]]:
    """Copies of one image stay together, or evaluation would score what was trained on."""
    groups: dict[str, list[CheckedSample]] = collections.defaultdict(list)
    origins: dict[str, str] = {}
    for sample in samples:
        copy, digest = _AUGMENTED_COPY.match(names.stem(sample.name)), sample.picture.digest
        groups[origins.setdefault(digest, copy[1] if copy else digest)].append(sample)
    order = sorted(groups, key=lambda key: hashlib.sha256(f"{_SEED} {key}".encode()).digest())
    remaining = _images_by_class(samples)
    held: list[CheckedSample] = []
    for key in order[:-1]:
        own = _images_by_class(groups[key])
        # A class's last examples must be trained on.
        if len(held) < _EVALUATION_SHARE * len(samples) and all(own[n] < remaining[n] for n in own):
            remaining.subtract(own)
            held += groups[key]
    chosen = set(held)
    return [sample for sample in samples if sample not in chosen], held


def _images_by_class(samples: Sequence[CheckedSample]) -> collections.Counter[str]:
    return collections.Counter(name for s in samples for name in {x.name for x in s.shapes})
