"""Tests the user's Python augmentations before training, and saves their names with the run."""

import dataclasses
from collections.abc import Sequence

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.run_info import read_run_info
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.config.augmentations import keypoint_flip_order
from object_detection._src.data.records.source import RecordSource
from object_detection._src.loader.array_sample import ArraySample
from object_detection._src.loader.custom.augmenter import Augmenter
from object_detection._src.loader.custom.functions import PythonAugmentation

_TRIAL_IMAGES = 8


def augmenter_for(job: Job) -> Augmenter | None:
    """Returns an `Augmenter` for the job's Python augmentations, or None if the job has none."""
    if not job.augmentations:
        return None
    return Augmenter(job.augmentations, keypoint_flip_order(job.pipeline.config))


def try_augmentations(job: Job, source: RecordSource, num_classes: int, findings: Findings) -> None:
    """Runs the job's Python augmentations on a few records, and warns of unseeded randomness.

    Raises:
        UserError: If an augmentation fails. It is raised at once, to keep the user's traceback.
    """
    augmenter = augmenter_for(job)
    if augmenter is None:
        return
    names = ", ".join(augmentation.name for augmentation in augmenter.augmentations)
    findings.note(f"Python augmentations (applied before the config's): {names}")
    uncached = dataclasses.replace(source, cache_bytes=0)  # Training may use another decoder.
    stride = max(len(source) // _TRIAL_IMAGES, 1)
    for number in source.numbers[::stride][:_TRIAL_IMAGES]:
        record = uncached.load(number)
        if record is None:
            continue
        sample = ArraySample.of(record, num_classes)
        for name in augmenter.unrepeatable(sample, seed=0, position=number):
            findings.warn(
                f"The augmentation {name} gives different results for the same image and seed, so "
                "this run cannot be repeated or resumed exactly. Draw all random numbers from "
                "its second argument, rng. If it wraps an Albumentations pipeline, pass the "
                "pipeline itself instead."
            )


def check_same_augmentations(
    run: RunFolder, augmentations: Sequence[PythonAugmentation] | None, findings: Findings
) -> None:
    """Checks that a resumed run is given the same Python augmentations as before.

    Different augmentations get a warning. If the run had augmentations and `augmentations` is None,
    an error is recorded, because the run folder holds no code to restore them from.
    """
    before = read_run_info(run.path).augmentations
    names_before = ", ".join(entry["name"] for entry in before) or "none"
    if augmentations is None and before:
        findings.error(
            f"{run} was trained with Python augmentations ({names_before}), which a run folder "
            "does not store. To resume the run, pass the same augmentations to fit(..., "
            "augmentations=...). To continue without them, pass augmentations=[]."
        )
    elif augmentations is not None and _entries(augmentations) != before:
        names_now = ", ".join(augmentation.name for augmentation in augmentations) or "none"
        change = f"were {names_before}, and are now {names_now}"
        if names_now == names_before:
            change = f"({names_now}) now have other settings"
        findings.warn(
            f"The Python augmentations of the run {run} {change}. Training resumes with the new "
            "augmentations."
        )


def record_augmentations(
    run: RunFolder, augmentations: Sequence[PythonAugmentation] | None
) -> None:
    """Saves the names and settings of the augmentations, for `check_same_augmentations`."""
    info = read_run_info(run.path)
    entries = _entries(augmentations or ())
    if entries != info.augmentations:
        dataclasses.replace(info, augmentations=entries).write(run.path)


def _entries(augmentations: Sequence[PythonAugmentation]) -> list[dict[str, str]]:
    return [{"name": each.name, "settings": each.settings} for each in augmentations]
