"""Chooses the splits of a converted data set, to match those that the `train` command uses."""

from collections.abc import Iterable, Sequence

from object_detection._src.base.findings import Findings
from object_detection._src.data.folders import names
from object_detection._src.data.formats.writing.output import portable_stem
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.splits.choice import NOTHING_SEEN, choose_splits
from object_detection._src.data.splits.drawn_split import draw_split

SplitsBySample = dict[CheckedSample, frozenset[str]]


def splits_to_write(
    samples: Sequence[CheckedSample], findings: Findings, *, needs_train_and_val: bool
) -> SplitsBySample:
    """Chooses each image's splits for a converted data set. The names are safe as file names.

    Args:
        samples: The images of all sources.
        findings: Receives a note or a warning wherever the data's own splits are changed.
        needs_train_and_val: Whether the format's trainers need a "train" and a "val" split.
    """
    splits = _own_splits(samples)
    has_several_sources = any(sample.source_name for sample in samples)
    if has_several_sources and len(set(splits.values())) > 1:
        splits = _joined(splits, findings)
    if needs_train_and_val:
        splits = _with_train_and_val(splits, findings)
    return splits


def _own_splits(samples: Sequence[CheckedSample]) -> SplitsBySample:
    """Returns the data's own splits, without a "trainval" that merely joins "train" and "val"."""
    splits = {
        sample: frozenset(names.name(portable_stem(split)) for split in sample.entry.splits)
        for sample in samples
    }
    sources_with_own_trainval = {
        sample.source_name
        for sample, own in splits.items()
        if ("trainval" in own) != bool(own & {"train", "val"})
    }
    for sample in samples:
        if sample.source_name not in sources_with_own_trainval:
            splits[sample] -= {"trainval"}
    return splits


def _joined(splits: SplitsBySample, findings: Findings) -> SplitsBySample:
    """Returns each image's splits for a conversion that merges several sources into one.

    The splits are those that the `train` command would choose. Every source is assigned to splits,
    because training on the merged data set would leave out images that are in no split.
    """
    chosen = choose_splits(list(splits), None, None, NOTHING_SEEN, Findings())
    to_train = [sample for sample in chosen.training if "train" not in splits[sample]]
    to_val = [sample for sample in chosen.evaluation if not splits[sample] & {"val", "test"}]
    if to_train or to_val:
        findings.note(
            f"Some data sets have no train or val split. Of their images, {len(to_train):,} are "
            f"assigned to train, and {len(to_val):,} to val"
        )
    splits = splits | {sample: splits[sample] | {"train"} for sample in to_train}
    return _with_held_out(splits, to_val, chosen.left_out, findings)


def _with_train_and_val(splits: SplitsBySample, findings: Findings) -> SplitsBySample:
    """Returns `splits` with "train" and "val" added if missing, as training would choose them."""
    present = frozenset().union(*splits.values())
    if "train" not in present:
        rest = [sample for sample, own in splits.items() if not own & {"val", "test"}]
        splits = splits | {sample: splits[sample] | {"train"} for sample in rest}
        if present:
            findings.note(
                f"The data has no train split, so the {len(rest):,} images outside val and test "
                "are assigned to train"
            )
    if "val" in present:
        return splits
    if "test" in present:
        findings.note("The data has no val split, so its test split is also written as val")
        return splits | {sample: own | {"val"} for sample, own in splits.items() if "test" in own}
    candidates = [sample for sample, own in splits.items() if "train" in own]
    training, held_out = draw_split(candidates)
    if held_out:
        findings.note(
            f"The data has no val split, so {len(held_out):,} training images were moved to val"
        )
    else:
        findings.warn(
            "The val split is empty, because the images are too few or too similar. Add more "
            "varied images, or define a val split."
        )
    used = {*training, *held_out}
    near_copies = [sample for sample in candidates if sample not in used]
    return _with_held_out(splits, held_out, near_copies, findings)


def _with_held_out(
    splits: SplitsBySample,
    held_out: Iterable[CheckedSample],
    near_copies: Iterable[CheckedSample],
    findings: Findings,
) -> SplitsBySample:
    """Returns `splits` with the images `held_out` moved to "val", and `near_copies` in no split.

    `near_copies` are near-duplicates of training images. They get no split, because they may
    resemble evaluation images too.
    """
    splits = splits | {sample: splits[sample] - {"train"} | {"val"} for sample in held_out}
    for sample in near_copies:
        splits[sample] = frozenset()
        findings.warn(
            "Some images are written without a split, because they are near-duplicates of training "
            "images and would make the evaluation too easy.",
            sample.path,
        )
    return splits
