"""Decides which split each image is written to when a data set is converted to another format.

The splits match those that the `train` command would use for the original data.
"""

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
    """Returns the names of the splits that each image is written to when data is converted.

    The split names are safe to use as file names.

    Args:
        samples: The images of all data sets that are converted.
        findings: Receives a note or a warning wherever the data's own splits are changed.
        needs_train_and_val: Whether tools that train on the output format need both a "train" and a
            "val" split. A missing one is then created.
    """
    splits = _own_splits(samples)
    has_several_sources = any(sample.source_name for sample in samples)
    if has_several_sources and len(set(splits.values())) > 1:
        splits = _joined(splits, findings)
    if needs_train_and_val:
        splits = _with_train_and_val(splits, findings)
    return splits


def _own_splits(samples: Sequence[CheckedSample]) -> SplitsBySample:
    """Returns the names of the splits that the user's data puts each image in.

    "trainval" is left out if it is merely the union of "train" and "val".
    """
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
    """Returns each image's splits for a conversion that merges several data sets into one.

    `splits` holds the splits that the data sets define themselves. The images of a data set without
    splits are assigned to "train" or "val" as the `train` command would assign them. Otherwise,
    training on the merged data would leave them out.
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
    """Returns each image's splits, after creating a "train" or a "val" split if it is missing.

    The rules are those of the `train` command. A missing "train" gets all images outside "val" and
    "test". A missing "val" is a copy of "test" or, without "test", is held out from "train".
    """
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
            "The val split is empty. The data has no val split of its own, and no training images "
            "could be held out, because they are too few or too similar to each other. Add more "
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
    """Returns each image's splits, after moving the images `held_out` from "train" to "val".

    The images in `near_copies` are removed from all splits, with a warning. They are
    near-duplicates of training images, and may resemble evaluation images too.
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
