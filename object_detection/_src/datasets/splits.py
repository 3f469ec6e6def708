"""Chooses the images to train and to evaluate on, so that no training image is scored."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.config.training_images import TrainingImages, image_key
from object_detection._src.datasets import names, near_copies
from object_detection._src.datasets.drawn_split import draw_split
from object_detection._src.datasets.ledger import Reason
from object_detection._src.datasets.samples import CheckedSample

ALL = "all"  # As --eval_split: every image, trained on or not.
ADVICE_TO_SCORE_ALL = f"To score training images too, add --eval_split {ALL}."

_TRAINED_ON = Reason("trained on, or a copy of a training image")
_NEXT_TO_TRAINING = Reason("a near-copy of a training image")


@dataclass(frozen=True)
class SeenImages:
    """The images that a model has seen: the one to score, or the one that a run starts from."""

    trained: TrainingImages = field(default_factory=TrainingImages)
    scored: frozenset[bytes] = frozenset()  # The keys of its evaluation images.


NOTHING_SEEN = SeenImages()


@dataclass(frozen=True)
class Splits:
    """The images of both sides. The others are in an unused split, or are `left_out`."""

    training: Sequence[CheckedSample]
    evaluation: Sequence[CheckedSample]
    left_out: Mapping[CheckedSample, Reason]


def key_of(sample: CheckedSample) -> bytes:
    """Returns the key of the file that a sample was first read from."""
    return image_key(sample.entry.source_digest or sample.picture.digest)


def as_training_images(samples: Sequence[CheckedSample]) -> TrainingImages:
    return TrainingImages(frozenset(map(key_of, samples)), near_copies.appearances_of(samples))


def choose_splits(
    samples: Sequence[CheckedSample],
    train_split: str | None,
    eval_split: str | None,
    seen: SeenImages,
    findings: Findings,
) -> Splits:
    """Returns the user's splits without their leaks, or a drawn split if none can be scored."""
    splits = _by_split(samples)
    train_name = _known(train_split, splits)
    eval_name = _known(eval_split, splits)
    if train_name and train_name == eval_name:
        findings.warn(f"The split {train_name} is both trained on and scored, so mAP is too high.")
        return Splits(splits[train_name], splits[train_name], {})
    train_name = train_name or _first_of(("train", "trainval"), splits, but=eval_name)
    usual = ("test",) if train_name == "trainval" and train_split else ("val", "test")
    eval_name = eval_name or _first_of(usual, splits, but=train_name)
    if train_name:
        training = splits[train_name]
    else:
        aside = {eval_name, "test"} if eval_name else set()
        training = [sample for sample in samples if not sample.entry.splits & aside]
    if train_name == "trainval" and not train_split:  # It holds "val" by its nature.
        training = [sample for sample in training if eval_name not in sample.entry.splits]

    left_out: dict[CheckedSample, Reason] = {}
    if eval_name and training:
        trained = as_training_images(training) | seen.trained
        left_out = dict.fromkeys(_among(splits[eval_name], trained), _TRAINED_ON)
        evaluation = [sample for sample in splits[eval_name] if sample not in left_out]
        if _has_objects(evaluation):
            findings.note(
                f"Splits: training on {train_name or 'the rest'}, evaluating on {eval_name}"
            )
            _tell_of_leaks(list(left_out), findings)
            return Splits(training, evaluation, left_out)
        problem = f"The split {eval_name} has no object to score"
        if left_out:
            problem += f" outside {counted(len(left_out), 'image')} that training has too"
        if eval_split:
            raise UserError(f"{problem}. Name another --eval_split, or none to have one drawn.")
        findings.warn(f"{problem}, so evaluation images are drawn from the training images.")
    elif eval_split:
        raise UserError(f"No image is left to train on beside the split {eval_name!r}.")
    for name in sorted(splits.keys() - {train_name, "trainval", eval_name if training else None}):
        findings.warn(
            "Splits are not used as such. Choose with --train_split and --eval_split.", name
        )
    drawn = _drawn(training or samples, seen, findings)
    return Splits(drawn.training, drawn.evaluation, {**left_out, **drawn.left_out})


def choose_evaluation(
    samples: Sequence[CheckedSample], eval_split: str | None, seen: SeenImages, findings: Findings
) -> Splits:
    """Returns the images to score a finished model on: a split, or else all of them.

    The model's training images are left out, unless `eval_split` asks for them.
    """
    splits = _by_split(samples)
    if (eval_split or "").lower() == ALL:
        findings.note(f"Evaluating on all {counted(len(samples), 'image')}, trained on or not")
        return Splits([], samples, {})
    name = _known(eval_split, splits) or _first_of(("val", "test"), splits)
    chosen = splits[name] if name else list(samples)
    leaks = _among(chosen, seen.trained)
    subject = f"the split {name}" if name else "all of the data"
    if eval_split and leaks and (name in ("train", "trainval") or len(leaks) == len(chosen)):
        findings.warn(f"The model was trained on {subject}, so this mAP is too high.")
        leaks = []
    left_out = dict.fromkeys(leaks, _TRAINED_ON)
    evaluation = [sample for sample in chosen if sample not in left_out]
    if leaks and not _has_objects(evaluation):
        raise UserError(
            f"The model was trained on every image with an object in {subject}, such as "
            f"{leaks[0].path}. Give other images with --data. {ADVICE_TO_SCORE_ALL}"
        )
    if leaks and not name:
        subject = "the images that the model was not trained on"
    note = f"Evaluating on {subject}: {counted(len(evaluation), 'image')}"
    if others := sorted(splits.keys() - {name}):
        note += f". --eval_split may name another: {', '.join(others)}"
    findings.note(note)
    if leaks:
        findings.note(f"Left out: {counted(len(leaks), 'training image')}. {ADVICE_TO_SCORE_ALL}")
    return Splits([], evaluation, left_out)


def _drawn(samples: Sequence[CheckedSample], seen: SeenImages, findings: Findings) -> Splits:
    scored = {sample for sample in samples if key_of(sample) in seen.scored}
    trained = set(_among(samples, seen.trained, near_copies.NEAR_COPY))
    training, evaluation = draw_split(samples, trained=trained, scored=scored)
    findings.note(f"Splits: {len(evaluation):,} images were drawn for evaluation")
    used = {*training, *evaluation}
    unused = (sample for sample in samples if sample not in used)
    return Splits(training, evaluation, dict.fromkeys(unused, _NEXT_TO_TRAINING))


def _among(
    samples: Sequence[CheckedSample],
    images: TrainingImages,
    tolerance: near_copies.Tolerance = near_copies.COPY,
) -> list[CheckedSample]:
    """Returns the samples that are one of `images`, or look like one."""
    is_among = [key_of(sample) in images.keys for sample in samples]
    if not len(images.appearances):
        return list(itertools.compress(samples, is_among))
    appearances = near_copies.appearances_of(samples)
    is_copy = near_copies.has_match(appearances, images.appearances, tolerance)
    return list(itertools.compress(samples, is_copy | is_among))


def _tell_of_leaks(leaks: Sequence[CheckedSample], findings: Findings) -> None:
    for sample in leaks:
        findings.warn(
            "Evaluation images are not scored, because this run or the run that it starts from "
            "trains on them, or on copies of them.",
            sample.path,
        )


def _has_objects(samples: Sequence[CheckedSample]) -> bool:
    return any(sample.objects for sample in samples)


def _by_split(samples: Sequence[CheckedSample]) -> dict[str, list[CheckedSample]]:
    splits = collections.defaultdict(list)
    for sample in samples:
        for split in sample.entry.splits:
            splits[split].append(sample)
    return splits


def _first_of(
    wanted: Sequence[str], splits: Mapping[str, object], but: str | None = None
) -> str | None:
    return next((name for name in wanted if name in splits and name != but), None)


def _known(name: str | None, splits: Mapping[str, object]) -> str | None:
    """Returns the usual spelling of a split that the user named, or raises if there is none."""
    if name is None:
        return None
    usual = names.SPLITS.get(name.lower(), name.lower())
    if usual in splits:
        return usual
    there = f"It has {', '.join(sorted(splits))}." if splits else "It has none: leave that out."
    raise UserError(f"The data has no split {name!r}.{did_you_mean(name, splits)} {there}")
