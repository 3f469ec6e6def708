"""Prevents data leakage: records a run's training images, and excludes them from evaluation."""

import dataclasses

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.run_info import read_run_info
from object_detection._src.artifacts.training_images import TrainingImages
from object_detection._src.assembly.inputs import CheckedInput
from object_detection._src.assembly.job import Job
from object_detection._src.base import files
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.data.records import provenance
from object_detection._src.data.records.source import RecordSource

_TRAINING_DATA = "training_data"  # The evaluation set that deliberately samples the training data.


def list_training_images(job: Job, training: CheckedInput, *, resumes: bool) -> TrainingImages:
    """Returns every image that the model is or was trained on, to exclude from evaluation.

    These are the images in the job's training records, plus the images that the starting weights
    were trained on in an earlier run. A resumed run reuses its saved list if the paths and sizes of
    its TFRecord files have not changed.
    """
    if job.run and resumes:
        seen = provenance.images_trained_on(job.run)
        if read_run_info(job.run.path).listed_records == _record_sizes(training) and seen.keys:
            return seen
    else:
        start = job.pipeline.config.train_config.fine_tune_checkpoint
        seen = provenance.images_trained_on(RunFolder.of_weights(start))
    source = training.data.source
    return seen | provenance.images_in(source.index, source.numbers)


def store_training_images(run: RunFolder, training: CheckedInput, images: TrainingImages) -> None:
    """Saves the list of training images in the run folder, with the record files' sizes."""
    images.write(run.trained_on)
    info = dataclasses.replace(read_run_info(run.path), listed_records=_record_sizes(training))
    info.write(run.path)


def leave_out_training_images(
    set_name: str, source: RecordSource, trained: TrainingImages, findings: Findings
) -> None:
    """Removes the training images from an evaluation set's `source`, in place, with a warning.

    If the evaluation set consists entirely of training images, a warning is added but nothing is
    removed, because the user evidently wants to evaluate on the training data.
    """
    if set_name == _TRAINING_DATA:
        return
    unseen = provenance.unseen_records(source.index, source.numbers, trained)
    path = source.index.paths[0]
    if not unseen:
        findings.warn(
            f"Every image in {path} is also in the training set, so mAP will be too high."
        )
    elif len(unseen) < len(source):
        leaks = counted(len(source) - len(unseen), "training image")
        findings.warn(
            f"The evaluation data in {path} holds {leaks}, which would inflate mAP. Only the "
            f"other {len(unseen):,} images are evaluated."
        )
        source.numbers = unseen


def _record_sizes(training: CheckedInput) -> dict[str, int]:
    """Returns the size of each training record file in bytes, by path."""
    return {path: files.size(path) for path in training.data.source.index.paths}
