"""The `predict` subcommand: draws detections on images and videos, and saves them as COCO JSON."""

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
    """Writes each input with its detections drawn on it, and all detections as COCO results.

    Args:
        model: A model's path or name, as for `load`.
        inputs: Images, videos, folders or glob patterns. Among several files, any that is
            unreadable is skipped with a warning.
        out: The output folder.
        min_score: The score threshold: a number, "best", or None for the model's default.
        classes: Comma-separated class names, as for `load`.
        tile: The tile size in pixels, 0 for no tiling, or None for the model's own setting.
        overwrite: Whether to replace files in `out` that are not our own earlier output.

    Raises:
        PartlyDone: After Ctrl+C, once the results so far have been saved.
    """
    check_score(min_score)
    sources = required_sources(inputs, out)
    expected = [_RESULTS, *(source.drawing for source in sources)]
    input_paths = [model, *(source.path for source in sources)]
    stop = None
    with staging.staged(out, expected=expected, inputs=input_paths, overwrite=overwrite) as draft:
        detector = load(model, classes=classes, tile=tile)
        threshold = least_score(detector, min_score)
        with open(os.path.join(draft, _RESULTS), "w", encoding="ascii") as file:
            results = _ResultsWriter(file)
            done = 0
            try:
                for source in Counter("Predicting", len(sources)).over(sources):
                    target = path_of(draft, source.drawing)
                    try:
                        if video.is_video(source.path):
                            _predict_video(detector, source, target, threshold, results)
                        else:
                            _predict_image(detector, source, target, threshold, results)
                        done += 1
                    except UserError as error:
                        if len(sources) == 1:
                            raise
                        logger.warning("%s The file is skipped.", error)
            except KeyboardInterrupt:
                if not results.images:
                    raise
                stop = PartlyDone(
                    f"Stopped after {results.images:,} images. Their results are saved."
                )
            results.close()
        if not (done or stop):
            raise UserError("None of the input files could be read. See the warnings above.")
    logger.info(
        "Found %s with a score of %g or more. Read %d of %s. See %s",
        counted(results.objects, "object"),
        threshold,
        done,
        counted(len(sources), "file"),
        out,
    )
    if stop:
        raise stop


class _ResultsWriter:
    """Streams detections to a COCO results JSON file, so that they are not all kept in memory."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.objects = 0
        self.images = 0
        file.write("[")

    def add(self, found: Detections, **image_fields: object) -> None:
        """Appends one image's detections. `image_fields`, such as `image_id`, go in each row."""
        rows = [image_fields | row for row in found.coco_results()]
        text = json.dumps(rows)[1:-1]  # Without the list's brackets.
        if text and self.objects:
            text = f", {text}"
        self._file.write(text)
        self.objects += len(found)
        self.images += 1

    def close(self) -> None:
        self._file.write("]")


def _predict_image(
    detector: Detector, source: InputFile, target: str, min_score: float, results: _ResultsWriter
) -> None:
    """Detects objects in an image, saves the drawing at `target`, and adds to `results`."""
    found = detector.predict(source.path, min_score)
    files.make_folder(os.path.dirname(target))
    kind = "PNG" if target.lower().endswith(".png") else "JPEG"
    files.write(target, drawing.encoded(found.draw(), kind))
    results.add(found, image_id=source.image_id, file_name=source.file_name)


def _predict_video(
    detector: Detector, source: InputFile, target: str, min_score: float, results: _ResultsWriter
) -> None:
    """Detects objects in every frame, saves the drawn video at `target`, and adds to `results`."""
    name = source.file_name
    with video.opened(source.path) as clip:
        files.make_folder(os.path.dirname(target))
        with video_writer.writing(target, clip) as write:
            for frame in Counter(name, clip.length).over(clip.frames()):
                found = detector.predict(frame.pixels, min_score)
                write(np.asarray(found.draw()), frame.time)
                image_id = f"{name}#{frame.number}"
                results.add(found, image_id=image_id, file_name=name, frame=frame.number)
