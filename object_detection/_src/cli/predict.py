"""The `predict` verb: images, folders and videos in; drawn pictures and COCO results out."""

import json
import logging
import os
from collections.abc import Sequence
from typing import TextIO

import numpy as np

from object_detection._src.api.detector import Detector, MinScore, least_score, load
from object_detection._src.base import files, staging
from object_detection._src.base.errors import PartlyDone, UserError
from object_detection._src.base.ownership import path_of
from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import counted
from object_detection._src.cli.predict_inputs import InputFile, checked_score, required_sources
from object_detection._src.cli.unmarked_predictions import (
    RESULTS,
    UnmarkedPredictions,
    drawing_bytes,
)
from object_detection._src.inference import video
from object_detection._src.inference.detections import Detections

logger = logging.getLogger(__name__)


def predict(
    model: str,
    inputs: Sequence[str],
    out: str,
    *,
    min_score: MinScore,
    classes: str | None = None,
    tile: int | None = None,
) -> None:
    min_score = checked_score(min_score)
    sources = required_sources(inputs, out)
    _refuse_to_replace_inputs(sources, out)
    expected = [RESULTS, *(source.drawing for source in sources)]
    is_ours = UnmarkedPredictions(out, sources).is_ours
    with staging.staged(out, expected=expected, is_ours=is_ours) as draft:
        detector, stop = load(model, classes=classes, tile=tile), None
        least = least_score(detector, min_score)
        with open(os.path.join(draft, RESULTS), "w", encoding="ascii") as file:
            results, done = _Results(file), 0
            try:
                for source in Counter("Predicting", len(sources)).over(sources):
                    work = _video if video.is_video(source.path) else _image
                    try:
                        work(detector, source, path_of(draft, source.drawing), least, results)
                        done += 1
                    except UserError as error:
                        if len(sources) == 1:
                            raise
                        logger.warning("%s It is skipped.", error)
            except KeyboardInterrupt:
                if not results.images:
                    raise
                stop = PartlyDone(f"Stopped after {results.images:,} images, which are kept.")
            results.close()
        if not (done or stop):
            raise UserError("None of the files could be read.")
    objects, total = counted(results.objects, "object"), counted(len(sources), "file")
    logger.info("Found %s in %d of %s. See %s", objects, done, total, out)
    if stop:
        raise stop


class _Results:
    """Writes a JSON list as it grows, so that memory does not grow with a video."""

    def __init__(self, file: TextIO) -> None:
        self._file, self.objects, self.images = file, 0, 0
        file.write("[")

    def add(self, found: Detections, **about: object) -> None:
        rows = json.dumps([about | row for row in found.coco_results()])[1:-1]
        self._file.write(f", {rows}" if rows and self.objects else rows)
        self.objects, self.images = self.objects + len(found), self.images + 1

    def close(self) -> None:
        self._file.write("]")


def _refuse_to_replace_inputs(sources: Sequence[InputFile], out: str) -> None:
    inputs = {os.path.realpath(source.path) for source in sources}
    for source in sources:
        if os.path.realpath(target := path_of(out, source.drawing)) in inputs:
            raise UserError(f"{target} is an input, and would be replaced. Choose another --out.")


def _image(
    detector: Detector, source: InputFile, target: str, min_score: float, results: _Results
) -> None:
    found = detector.predict(source.path, min_score)
    files.make_folder(os.path.dirname(target))
    files.write(target, drawing_bytes(found.draw(), target))
    results.add(found, image_id=source.image_id, file_name=source.file_name)


def _video(
    detector: Detector, source: InputFile, target: str, min_score: float, results: _Results
) -> None:
    name = source.file_name
    with video.opened(source.path) as clip:
        files.make_folder(os.path.dirname(target))
        with clip.writer(target) as write:
            for index, frame in enumerate(Counter(name, clip.length).over(clip.frames())):
                found = detector.predict(frame, min_score)
                write(np.asarray(found.draw()))
                results.add(found, image_id=f"{name}#{index}", file_name=name, frame=index)
