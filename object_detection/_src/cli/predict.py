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
from object_detection._src.cli.predict_inputs import InputFile, check_score, required_sources
from object_detection._src.inference import drawing, video, video_writer
from object_detection._src.inference.detections import Detections

logger = logging.getLogger(__name__)

_RESULTS = "predictions.json"


def predict(
    model: str,
    inputs: Sequence[str],
    out: str,
    *,
    min_score: MinScore | None,
    classes: str | None = None,
    tile: int | None = None,
    overwrite: bool = False,
) -> None:
    """Writes each input with its detections drawn on it, and all detections as COCO results."""
    check_score(min_score)
    sources = required_sources(inputs, out)
    expected = [_RESULTS, *(source.drawing for source in sources)]
    input_paths = [model, *(source.path for source in sources)]
    stop = None
    with staging.staged(out, expected=expected, inputs=input_paths, overwrite=overwrite) as draft:
        detector = load(model, classes=classes, tile=tile)
        least = least_score(detector, min_score)
        with open(os.path.join(draft, _RESULTS), "w", encoding="ascii") as file:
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
    logger.info(
        "Found %s with a score of %g or more. Read %d of %s. See %s",
        counted(results.objects, "object"),
        least,
        done,
        counted(len(sources), "file"),
        out,
    )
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


def _image(
    detector: Detector, source: InputFile, target: str, min_score: float, results: _Results
) -> None:
    found = detector.predict(source.path, min_score)
    files.make_folder(os.path.dirname(target))
    kind = "PNG" if target.lower().endswith(".png") else "JPEG"
    files.write(target, drawing.encoded(found.draw(), kind))
    results.add(found, image_id=source.image_id, file_name=source.file_name)


def _video(
    detector: Detector, source: InputFile, target: str, min_score: float, results: _Results
) -> None:
    name = source.file_name
    with video.opened(source.path) as clip:
        files.make_folder(os.path.dirname(target))
        with video_writer.writing(target, clip) as write:
            for frame in Counter(name, clip.length).over(clip.frames()):
                found = detector.predict(frame.pixels, min_score)
                write(np.asarray(found.draw()), frame.time)
                image_id = f"{name}#{frame.number}"
                results.add(found, image_id=image_id, file_name=name, frame=frame.number)
