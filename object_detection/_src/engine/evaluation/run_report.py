"""Writes a run's HTML report, from its latest evaluation and its training history."""

import os
import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.artifacts.run_outputs import write_output
from object_detection._src.base import files
from object_detection._src.engine.callbacks.interface import TOTAL_LOSS
from object_detection._src.engine.evaluation.spec import EvaluationSpec
from object_detection._src.evaluation.scores import Scores
from object_detection._src.ops.structures import Batch
from object_detection._src.reporting import report
from object_detection._src.reporting.contents import Lines, gather
from object_detection._src.reporting.diagnosis import Progress
from object_detection._src.reporting.history import curve
from object_detection._src.reporting.pictures import labelled_picture
from object_detection._src.structures.class_ids import ids_of_columns
from object_detection._src.structures.instances import Instances

_NUM_TRAINING_PICTURES = 4
_NUM_RECENT_LOSSES = 3


def write_report(
    run: RunFolder,
    spec: EvaluationSpec,
    scores: Scores,
    lines: Lines,
    *,
    settings: Mapping[str, str],
    training_pictures: Sequence[bytes],
) -> None:
    """Writes `report.html` in the run folder.

    Args:
        run: The run folder.
        spec: The run's model and data.
        scores: The latest results on the first evaluation set.
        lines: The entries of `metrics.jsonl` so far. The last entry holds the latest evaluation's
            metrics.
        settings: The run's main settings, by name.
        training_pictures: JPEGs of augmented training images.
    """
    contents = gather(
        scores,
        spec.sets[0].source,
        spec.sets[0].summary,
        lines,
        title=os.path.basename(files.absolute(run.path).rstrip("/")),
        subject=f"{spec.model.name} at step {lines[-1]['step']:,}",
        settings=settings,
        training=spec.training.summary,
        progress=_progress(spec, lines),
        training_pictures=training_pictures,
    )
    page = report.render(contents)
    write_output(run.report, page.encode(errors="replace"))


def training_pictures(batch: Batch, names: Mapping[int, str]) -> list[bytes]:
    """Returns JPEGs of a batch's first few images, with their ground truth drawn on them."""
    images = np.asarray(batch.images)[:_NUM_TRAINING_PICTURES].clip(0, 255).astype(np.uint8)
    fields = {name: np.asarray(values) for name, values in batch.labels.as_dict().items()}
    present = fields.pop("present")
    fields["classes"] = ids_of_columns(fields["classes"].argmax(axis=-1))
    pictures = []
    for row, image in enumerate(images):
        row_fields = {name: values[row] for name, values in fields.items()}
        instances = Instances(**row_fields).select(present[row])
        rgb = np.ascontiguousarray(np.broadcast_to(image, (*image.shape[:2], 3)))
        pictures.append(labelled_picture(rgb, instances, names))
    return pictures


def _progress(spec: EvaluationSpec, lines: Lines) -> Progress:
    """Summarizes training so far from the metrics log `lines`, for the report's advice.

    The summary includes the main metric, such as mAP, at each evaluation, and the latest training
    and evaluation losses.
    """
    last = lines[-1]
    history = curve(lines, split="eval", tag=spec.main_metric)
    recent = [loss for _, loss in curve(lines, split="train", tag=TOTAL_LOSS)[-_NUM_RECENT_LOSSES:]]
    losses = None
    if len(recent) == _NUM_RECENT_LOSSES and TOTAL_LOSS in last:
        losses = (statistics.fmean(recent), last[TOTAL_LOSS])
    return Progress(
        history=[value for _, value in history],
        images_seen=last["step"] * spec.training.batch_size,
        is_pretrained=spec.training.is_pretrained,
        losses=losses,
    )
