"""The `predict` verb: images, folders and videos in; drawn pictures and COCO results out."""

import json
import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from object_detection._src.api.detector import Detector, load
from object_detection._src.base import files, staging
from object_detection._src.base.errors import UserError
from object_detection._src.base.ownership import path_of
from object_detection._src.base.progress import Counter
from object_detection._src.cli.predict_inputs import InputFile, checked_score, required_sources
from object_detection._src.cli.unmarked_predictions import (
    RESULTS,
    UnmarkedPredictions,
    drawing_bytes,
)
from object_detection._src.inference import masks, video
from object_detection._src.inference.detections import Detections

logger = logging.getLogger(__name__)

_MIN_SCORE = 0.3

Rows = list[dict[str, Any]]


def predict(
    model: str,
    inputs: Sequence[str],
    out: str,
    min_score: float | None = None,
    classes: str | None = None,
) -> None:
    min_score = checked_score(_MIN_SCORE if min_score is None else min_score)
    sources = required_sources(inputs, out)
    _refuse_to_replace_inputs(sources, out)
    expected = [RESULTS, *(source.drawing for source in sources)]
    is_ours = UnmarkedPredictions(out, sources).is_ours
    with staging.staged(out, expected=expected, is_ours=is_ours) as draft:
        detector, rows, done = load(model, classes=classes), Rows(), 0
        for source in Counter("Predicting", len(sources)).over(sources):
            work = _video if video.is_video(source.path) else _image
            try:
                rows += work(detector, source, path_of(draft, source.drawing), min_score)
                done += 1
            except UserError as error:
                if len(sources) == 1:
                    raise
                logger.warning("%s It is skipped.", error)
        if not done:
            raise UserError("None of the files could be read.")
        files.write(os.path.join(draft, RESULTS), json.dumps(rows))
    logger.info("Found %d objects in %d of %d files. See %s", len(rows), done, len(sources), out)


def _refuse_to_replace_inputs(sources: Sequence[InputFile], out: str) -> None:
    inputs = {os.path.realpath(source.path) for source in sources}
    for source in sources:
        if os.path.realpath(target := path_of(out, source.drawing)) in inputs:
            raise UserError(f"{target} is an input, and would be replaced. Choose another --out.")


def _image(detector: Detector, source: InputFile, target: str, min_score: float) -> Rows:
    found = detector.predict(source.path, min_score)
    files.make_folder(os.path.dirname(target))
    with open(target, "wb") as file:
        file.write(drawing_bytes(found.draw(), target))
    return _rows(found, image_id=source.image_id, file_name=source.file_name)


def _video(detector: Detector, source: InputFile, target: str, min_score: float) -> Rows:
    rows, name = Rows(), source.file_name
    with video.opened(source.path) as clip:
        files.make_folder(os.path.dirname(target))
        with clip.writer(target) as write:
            for index, frame in enumerate(Counter(name, clip.length).over(clip.frames())):
                found = detector.predict(frame, min_score)
                write(np.asarray(found.draw()))
                rows += _rows(found, image_id=f"{name}#{index}", file_name=name, frame=index)
    return rows


def _rows(found: Detections, **about: object) -> Rows:
    rows, (height, width) = [], found.image.shape[:2]
    for index, (ymin, xmin, ymax, xmax) in enumerate(found.boxes.tolist()):
        box = xmin * width, ymin * height, (xmax - xmin) * width, (ymax - ymin) * height
        row = about | {
            "category_id": int(found.classes[index]),
            "category_name": found.names[index],
            "bbox": [round(value, 2) for value in box],
            "score": round(float(found.scores[index]), 5),
        }
        if found.masks is not None:
            row["segmentation"] = masks.encode(found.masks[index])
        rows.append(row)
    return rows
