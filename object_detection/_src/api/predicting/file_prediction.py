"""Draws detections on image and video files, and saves the detections as COCO JSON."""

import collections
import json
import logging
import os
from dataclasses import dataclass, field
from typing import TextIO

from object_detection._src.api.predicting.file_options import FileOptions
from object_detection._src.api.predicting.input_files import InputFile, Paths, input_files
from object_detection._src.api.predicting.predictor import Predictor
from object_detection._src.api.predicting.video_prediction import predict_video
from object_detection._src.base import files
from object_detection._src.base.errors import PartlyDone, UserError
from object_detection._src.base.outputs import staging
from object_detection._src.base.outputs.ownership import path_of
from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import counted
from object_detection._src.inference import drawing, video
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.image_files import read_image
from object_detection._src.inference.sources import Frame

logger = logging.getLogger(__name__)

_RESULTS = "predictions.json"


@dataclass(frozen=True)
class PredictedFiles:
    """What `Detector.predict_files` wrote.

    Attributes:
        predictions: The path of `predictions.json`, which holds every detection.
        class_counts: The number of detections by class name, most frequent first.
        drawings: The path of each drawn image or video, by the path of its input file.
        skipped: The reason, by path, for each image or video that could not be read.
    """

    predictions: str
    class_counts: dict[str, int]
    drawings: dict[str, str] = field(repr=False)
    skipped: dict[str, str]


def predict_files(
    predictor: Predictor,
    source: Paths,
    out: str,
    options: FileOptions,
    *,
    model_digest: str,
    overwrite: bool,
) -> PredictedFiles:
    """Writes each input with its detections drawn on it, and all detections as COCO results.

    Args:
        predictor: The model, with the options of the call.
        source: Images, videos, folders or glob patterns. Among several files, any that is
            unreadable is skipped with a warning.
        out: The output folder.
        options: The user's options.
        overwrite: Whether to replace files in `out` that are not our own earlier output.

    Raises:
        PartlyDone: After Ctrl+C, once the results so far have been saved.
    """
    inputs = input_files(source, out)
    expected = [_RESULTS, *(file.drawing for file in inputs)]
    input_paths = [predictor.model_path, *(file.path for file in inputs)]
    drawings: dict[str, str] = {}
    skipped: dict[str, str] = {}
    stop = None
    with staging.staged(out, expected=expected, inputs=input_paths, overwrite=overwrite) as draft:
        with open(os.path.join(draft, _RESULTS), "w", encoding="ascii") as results_file:
            results = _ResultsWriter(results_file)
            try:
                for file in Counter("Predicting", len(inputs)).over(inputs):
                    target = path_of(draft, file.drawing)
                    try:
                        if video.is_video(file.path):
                            _predict_video(predictor, file, target, options, results)
                        else:
                            _predict_image(predictor, file, target, results)
                        drawings[file.path] = path_of(out, file.drawing)
                    except UserError as error:
                        if len(inputs) == 1:
                            raise
                        logger.warning("%s The file is skipped.", error)
                        skipped[file.path] = str(error)
            except KeyboardInterrupt:
                if not results.images:
                    raise
                stop = PartlyDone(
                    f"Stopped after {results.images:,} images. Their results are saved."
                )
            results.close()
        if not (drawings or stop):
            first_reason = next(iter(skipped.values()))
            raise UserError(f"None of the input files could be read. {first_reason}")
    logger.info(
        "Found %s with %s. Read %d of %s. See %s",
        counted(results.class_counts.total(), "object"),
        predictor.selection.min_scores,
        len(drawings),
        counted(len(inputs), "file"),
        out,
    )
    if stop:
        raise stop
    return PredictedFiles(
        predictions=path_of(out, _RESULTS),
        class_counts=dict(results.class_counts.most_common()),
        drawings=drawings,
        skipped=skipped,
    )


class _ResultsWriter:
    """Streams detections to a COCO results JSON file, so that they are not all kept in memory."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self.class_counts: collections.Counter[str] = collections.Counter()
        self.images = 0
        file.write("[")

    def add(self, found: Detections, **image_fields: object) -> None:
        """Appends one image's detections. `image_fields`, such as `image_id`, go in each row."""
        rows = [image_fields | row for row in found.coco_results()]
        text = json.dumps(rows)[1:-1]  # Without the list's brackets.
        if text and self.class_counts:
            text = f", {text}"
        self._file.write(text)
        self.class_counts.update(found.names)
        self.images += 1

    def close(self) -> None:
        self._file.write("]")


def _predict_image(
    predictor: Predictor, source: InputFile, target: str, results: _ResultsWriter
) -> None:
    """Detects objects in an image, saves the drawing at `target`, and adds to `results`."""
    found = predictor(Frame(read_image(source.path), source.path))
    files.make_folder(os.path.dirname(target))
    kind = "PNG" if target.lower().endswith(".png") else "JPEG"
    files.write(target, drawing.encoded(found.draw(), kind))
    results.add(found, image_id=source.image_id, file_name=source.file_name)


def _predict_video(
    predictor: Predictor,
    source: InputFile,
    target: str,
    options: FileOptions,
    results: _ResultsWriter,
) -> None:
    """Detects objects in every frame, saves the drawn video at `target`, and adds to `results`."""
    name = source.file_name

    def add_frame(found: Detections) -> None:
        results.add(found, image_id=f"{name}#{found.frame}", file_name=name, frame=found.frame)

    predict_video(predictor, source.path, target, options, add_frame)
