"""Chooses the training and evaluation images, keeping training images out of the evaluation."""

import collections
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from object_detection._src.artifacts.training_images import TrainingImages, image_key, name_digest
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted, flag
from object_detection._src.data.folders import names
from object_detection._src.data.folders.ledger import Reason
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.splits import near_copies
from object_detection._src.data.splits.drawn_split import draw_split

ALL = "all"  # The value of --eval_split that selects every image, trained on or not.

_TRAINED_ON = Reason("trained on, or a copy of a training image")
_NEXT_TO_TRAINING = Reason("a near-duplicate of a training image")


@dataclass(frozen=True)
class SeenImages:
    """The images that an existing model was trained and evaluated on.

    The model is either being evaluated, or is the starting point of a new run.
    """

    trained: TrainingImages = field(default_factory=TrainingImages)
    scored: frozenset[bytes] = frozenset()  # The `image_key` of each evaluation image.


NOTHING_SEEN = SeenImages()


@dataclass(frozen=True)
class Splits:
    """The images chosen for training and for evaluation.

    `left_out` maps each image that was deliberately excluded, such as a duplicate of a training
    image, to the reason. The images of an unused split, such as "test", are in none of the three
    fields.
    """

    training: Sequence[CheckedSample]
    evaluation: Sequence[CheckedSample]
    left_out: Mapping[CheckedSample, Reason]


class _OwnSplits(NamedTuple):
    """The training and evaluation splits that one of the user's data sets already defines.

    `train_name` and `eval_name` are the names of these splits, or None if there is no such split.
    """

    train_name: str | None
    eval_name: str | None
    training: list[CheckedSample]  # Without a training split, the images of no evaluation split.
    evaluation: list[CheckedSample]


def key_of(sample: CheckedSample) -> bytes:
    """Returns the short hash that identifies a sample's original image file."""
    return image_key(sample.entry.source_digest or sample.picture.digest)


def as_training_images(samples: Sequence[CheckedSample]) -> TrainingImages:
    """Returns the images' hashes and thumbnails, to recognize them and their duplicates later."""
    return TrainingImages(frozenset(map(key_of, samples)), near_copies.appearances_of(samples))


def choose_splits(
    samples: Sequence[CheckedSample],
    train_split: str | None,
    eval_split: str | None,
    seen: SeenImages,
    findings: Findings,
) -> Splits:
    """Chooses the training and evaluation images for a training run.

    The data set's own splits are used where possible. Evaluation images that duplicate a training
    image are removed. If there is no evaluation split with labelled objects, a part of the training
    images is held out instead.

    Args:
        samples: All usable images.
        train_split: The value of --train_split. None prefers "train", then "trainval".
        eval_split: The value of --eval_split. None prefers "val", then "test".
        seen: The earlier training and evaluation images of the model that is being fine-tuned.
        findings: Receives notes and warnings.

    Raises:
        UserError: A split that the user named is missing or unusable.
    """
    splits = _by_split(samples)
    train_name = _resolve_split_name(train_split, splits)
    eval_name = _resolve_split_name(eval_split, splits)
    if train_name and train_name == eval_name:
        findings.warn(
            f"The split {train_name} is used for both training and evaluation, so mAP will be too "
            "high."
        )
        return Splits(splits[train_name], splits[train_name], {})
    if any(sample.source_name for sample in samples):
        return _splits_of_several(samples, train_name, eval_name, seen, findings)
    train_name, eval_name, training, _ = _own_splits(samples, train_name, eval_name)
    left_out: dict[CheckedSample, Reason] = {}
    if eval_name and training:
        trained = as_training_images(training) | seen.trained
        left_out = dict.fromkeys(_duplicates_of(splits[eval_name], trained), _TRAINED_ON)
        evaluation = [sample for sample in splits[eval_name] if sample not in left_out]
        if _has_objects(evaluation):
            findings.note(
                f"Splits: training on {train_name or 'the rest'}, evaluating on {eval_name}"
            )
            _warn_of_leaks(list(left_out), findings)
            return Splits(training, evaluation, left_out)
        problem = f"The split {eval_name} has no objects to evaluate on"
        if left_out:
            problem += f", apart from {counted(len(left_out), 'image')} also used for training"
        if eval_split:
            raise UserError(
                f"{problem}. Choose another {flag('eval_split')}, or omit {flag('eval_split')} to "
                "hold out part of the training images."
            )
        findings.warn(f"{problem}, so some training images are held out for evaluation.")
    elif eval_split:
        raise UserError(
            f"All images are in the evaluation split {eval_split!r} or the test split, so none "
            f"are left for training. Add training images, or omit {flag('eval_split')}."
        )
    accounted_for = {train_name, "trainval"}
    if training:
        accounted_for.add(eval_name)
    for name in sorted(splits.keys() - accounted_for):
        findings.warn(
            "Some splits in the data are not used as separate training or evaluation sets. "
            f"Select splits with {flag('train_split')} and {flag('eval_split')}.",
            name,
        )
    drawn = _draw_splits(training or samples, seen, findings)
    return Splits(drawn.training, drawn.evaluation, {**left_out, **drawn.left_out})


def choose_evaluation(
    samples: Sequence[CheckedSample], eval_split: str | None, seen: SeenImages, findings: Findings
) -> Splits:
    """Chooses the images on which to evaluate a trained model.

    The split named `eval_split` is used. If that is None, "val" is used, then "test", and all
    images if the data has neither. The model's training images are left out, unless `eval_split` is
    "all" or names a training split.
    """
    splits = _by_split(samples)
    if (eval_split or "").lower() == ALL:
        findings.note(
            f"Evaluating on all {counted(len(samples), 'image')}, including any training images"
        )
        return Splits([], samples, {})
    name = _resolve_split_name(eval_split, splits) or _first_of(("val", "test"), splits)
    if name and not eval_split and any(sample.source_name for sample in samples):
        chosen = _default_evaluation(samples)
        subject = "each source's evaluation images"
    elif name:
        chosen = splits[name]
        subject = f"the split {name}"
    else:
        chosen = list(samples)
        subject = "all of the data"
    leaks = _duplicates_of(chosen, seen.trained)
    if eval_split and leaks and (name in ("train", "trainval") or len(leaks) == len(chosen)):
        findings.warn(f"The model was trained on {subject}, so this mAP is too high.")
        leaks = []
    left_out = dict.fromkeys(leaks, _TRAINED_ON)
    evaluation = [sample for sample in chosen if sample not in left_out]
    if leaks and not _has_objects(evaluation):
        raise UserError(
            f"No image with objects is left for evaluation in {subject}, because the model was "
            f"trained on all such images. One of them is {leaks[0].path}. "
            f"Pass other images with {flag('data')}. {advice_to_score_all()}"
        )
    if leaks and not name:
        subject = "the images that the model was not trained on"
    note = f"Evaluating on {subject}: {counted(len(evaluation), 'image')}"
    others = sorted(splits.keys() - {name})
    if others:
        note += f". Other splits for {flag('eval_split')}: {', '.join(others)}"
    findings.note(note)
    if leaks:
        findings.note(f"Left out: {counted(len(leaks), 'training image')}. {advice_to_score_all()}")
    return Splits([], evaluation, left_out)


def _own_splits(
    samples: Sequence[CheckedSample], train_name: str | None, eval_name: str | None
) -> _OwnSplits:
    """Chooses which of one data set's existing splits to train on, and which to evaluate on.

    `train_name` and `eval_name` are the splits that the user asked for. By default, training uses
    "train" or else "trainval", and evaluation uses "val" or else "test".
    """
    splits = _by_split(samples)
    is_train_named = train_name in splits
    if not is_train_named:
        train_name = _first_of(("train", "trainval"), splits, but=eval_name)
    eval_candidates = ["val", "test"]
    if train_name == "trainval" and is_train_named:
        eval_candidates = ["test"]
    if eval_name:
        eval_candidates = [eval_name]
    eval_name = _first_of(eval_candidates, splits, but=train_name)
    if train_name:
        training = splits[train_name]
    elif eval_name:
        training = [sample for sample in samples if not sample.entry.splits & {eval_name, "test"}]
    else:
        training = list(samples)
    if train_name == "trainval" and not is_train_named:  # "trainval" includes the "val" images.
        training = [sample for sample in training if eval_name not in sample.entry.splits]
    return _OwnSplits(train_name, eval_name, training, splits.get(eval_name or "", []))


def _splits_by_source(
    samples: Sequence[CheckedSample], train_name: str | None, eval_name: str | None
) -> list[_OwnSplits]:
    """Returns the training and evaluation splits of each data set that `samples` come from.

    A data set that has only validation or test images is never trained on. If one data set has only
    validation images, any data set that has only test images is not used at all.
    """
    by_source = collections.defaultdict(list)
    for sample in samples:
        by_source[sample.source_name].append(sample)
    sources = []
    for own_samples in by_source.values():
        own = _own_splits(own_samples, train_name, eval_name)
        if not own.train_name:
            rest = [sample for sample in own.training if not sample.entry.splits & {"val", "test"}]
            own = own._replace(training=rest)
        sources.append(own)
    if any(own.eval_name == "val" and not own.training for own in sources):
        return [own for own in sources if own.training or own.eval_name != "test"]
    return sources


def _splits_of_several(
    samples: Sequence[CheckedSample],
    train_name: str | None,
    eval_name: str | None,
    seen: SeenImages,
    findings: Findings,
) -> Splits:
    """Chooses the training and evaluation images when several data sets are used together.

    A data set that defines splits keeps them. From the data sets without splits, some images are
    held out, so that their classes are evaluated too. Nothing is held out if the user has already
    chosen the evaluation images, by giving `eval_name` or a data set that is only an evaluation
    split.
    """
    sources = _splits_by_source(samples, train_name, eval_name)
    evaluation = [sample for own in sources for sample in own.evaluation]
    is_chosen = eval_name or any(own.evaluation and not own.training for own in sources)
    training = []
    undivided = []
    for own in sources:
        if _has_objects(evaluation) and (is_chosen or own.train_name or own.eval_name):
            training += own.training
        else:
            undivided += own.training
    if eval_name and not _has_objects(evaluation):
        raise UserError(
            f"The split {eval_name} has no objects to evaluate on. Choose another split with "
            f"{flag('eval_split')}, or omit {flag('eval_split')} to hold out part of the training "
            "images."
        )
    if not _has_objects(evaluation):
        evaluation = []
    left_out: dict[CheckedSample, Reason] = {}
    if undivided:
        already_trained = replace(seen, trained=as_training_images(training) | seen.trained)
        drawn = _draw_splits(undivided, already_trained, findings)
        training += drawn.training
        evaluation += drawn.evaluation
        left_out.update(drawn.left_out)
    copies = set(_duplicates_of(evaluation, as_training_images(training) | seen.trained))
    for row, _ in near_copies.copies_with_other_classes(evaluation, training):
        copies.add(evaluation[row])
    leaks = [sample for sample in evaluation if sample in copies]
    _warn_of_leaks(leaks, findings)
    left_out.update(dict.fromkeys(leaks, _TRAINED_ON))
    evaluation = [sample for sample in evaluation if sample not in copies]
    num_training = collections.Counter(sample.source_name for sample in training)
    num_evaluation = collections.Counter(sample.source_name for sample in evaluation)
    for name in dict.fromkeys(sample.source_name for sample in samples):
        findings.note(
            f"Splits of {name}: {num_training[name]:,} images for training, "
            f"{num_evaluation[name]:,} for evaluation"
        )
    return Splits(training, evaluation, left_out)


def _default_evaluation(samples: Sequence[CheckedSample]) -> list[CheckedSample]:
    """Returns the images to evaluate on if the user named no split.

    Each data set contributes its "val" or "test" split, or all of its images if it has no splits.
    """
    chosen = []
    for own in _splits_by_source(samples, None, None):
        if own.eval_name:
            chosen += own.evaluation
        elif not own.train_name:
            chosen += own.training
    return chosen


def _draw_splits(samples: Sequence[CheckedSample], seen: SeenImages, findings: Findings) -> Splits:
    """Splits the samples into a training set and a held-out evaluation set.

    Images that the model was already trained on (`seen.trained`) are never held out.
    """
    scored = {sample for sample in samples if key_of(sample) in seen.scored}
    trained = set(_duplicates_of(samples, seen.trained, near_copies.NEAR_COPY))
    training, evaluation = draw_split(samples, trained=trained, scored=scored)
    findings.note(f"Splits: {len(evaluation):,} images are held out for evaluation")
    used = {*training, *evaluation}
    unused = (sample for sample in samples if sample not in used)
    return Splits(training, evaluation, dict.fromkeys(unused, _NEXT_TO_TRAINING))


def _duplicates_of(
    samples: Sequence[CheckedSample],
    images: TrainingImages,
    tolerance: near_copies.Tolerance = near_copies.COPY,
) -> list[CheckedSample]:
    """Returns the samples whose image is one of `images`, or is a near-duplicate of one.

    `images` identifies a model's training images. `tolerance` sets how similar two images must be
    to count as duplicates.
    """
    is_among = [
        key_of(sample) in images.keys or image_key(name_digest(sample.name)) in images.keys
        for sample in samples
    ]
    if not len(images.appearances):
        return list(itertools.compress(samples, is_among))
    appearances = near_copies.appearances_of(samples)
    is_copy = near_copies.has_match(appearances, images.appearances, tolerance)
    return list(itertools.compress(samples, is_copy | is_among))


def _warn_of_leaks(leaks: Sequence[CheckedSample], findings: Findings) -> None:
    for sample in leaks:
        findings.warn(
            "Evaluation images are left out, because the same images or copies of them are in the "
            "training set of this run, or of the run that it is fine-tuned from.",
            sample.path,
        )


def _has_objects(samples: Sequence[CheckedSample]) -> bool:
    return any(sample.objects for sample in samples)


def _by_split(samples: Sequence[CheckedSample]) -> dict[str, list[CheckedSample]]:
    """Groups the samples by split name. A sample may be in several splits, or in none."""
    splits = collections.defaultdict(list)
    for sample in samples:
        for split in sample.entry.splits:
            splits[split].append(sample)
    return splits


def _first_of(
    wanted: Sequence[str], splits: Mapping[str, object], but: str | None = None
) -> str | None:
    """Returns the first name in `wanted` that is in `splits` and is not `but`, or None."""
    return next((name for name in wanted if name in splits and name != but), None)


def _resolve_split_name(name: str | None, splits: Mapping[str, object]) -> str | None:
    """Returns the standard name of a split that the user named, such as "val" for "Validation".

    Raises:
        UserError: The data has no such split.
    """
    if name is None:
        return None
    standard_name = names.SPLITS.get(name.lower(), name.lower())
    if standard_name in splits:
        return standard_name
    advice = f"The data defines no splits, so omit {flag('train_split')} and {flag('eval_split')}."
    if splits:
        advice = f"Available splits: {', '.join(sorted(splits))}."
    raise UserError(f"The data has no split {name!r}.{did_you_mean(name, splits)} {advice}")


def advice_to_score_all() -> str:
    """Returns a sentence on how to evaluate on images that the model was trained on."""
    return f"To evaluate on training images too, add {flag('eval_split', ALL)}."
