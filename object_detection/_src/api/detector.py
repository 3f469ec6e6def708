"""A trained detector, whatever form it is stored in."""

import functools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, overload

import numpy as np

from object_detection._src.api.class_choice import Classes, class_ids, parse_classes
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.tiles import checked_tile
from object_detection._src.config.card import ModelCard
from object_detection._src.config.zoo import takes_words
from object_detection._src.datasets.reading_options import ReadingOptions
from object_detection._src.datasets.skeleton import numbered
from object_detection._src.export.formats import ExportOptions
from object_detection._src.export.opening import open_model
from object_detection._src.inference import masks, video
from object_detection._src.inference.default_thresholds import thresholds_of
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.image_files import Channels, ImageLike, path_in, read_image
from object_detection._src.inference.runner import Runner
from object_detection._src.inference.sources import Frame, Source, frames
from object_detection._src.inference.tiles import by_tiles

logger = logging.getLogger(__name__)

Path = str | os.PathLike[str]
MinScore = float | Literal["best"]


def load(
    model: Path, *, classes: str | Sequence[str] | None = None, tile: int | None = None
) -> "Detector":
    """Opens a trained model.

    Args:
        model: A run's folder, which gives its best weights; a checkpoint's prefix; an unpacked
            zoo download; a SavedModel; a .pb, .tflite or .onnx file; or a name that
            `object-detection models` lists, which is downloaded on first use. The .tflite and
            .onnx files run without TensorFlow.
        classes: A list of names, or one text with commas between them. For "owlvit-base" they are
            any words, and name what it finds. Other models predict only these of their classes.
        tile: Predicts and evaluates by overlapping tiles of this many pixels, or with 0 on whole
            images. By default as the model was trained.

    Example:
        detector = object_detection.load("runs/first")
        detector = object_detection.load("owlvit-base", classes=["raccoon", "bin"])
    """
    findings, path = Findings(), os.fspath(model)
    tile = None if tile is None else checked_tile(tile)
    words = None if classes is None else parse_classes(classes)
    with console():
        runner = open_model(path, findings, words)
        findings.report()
    wanted = None if words is None or takes_words(path) else class_ids(words, runner.card, path)
    return Detector(runner, path, wanted, tile)


class Detector:
    """A trained model that predicts, evaluates and exports. `load` and `fit` return one.

    Several threads may predict with it at once.
    """

    def __init__(
        self, runner: Runner, path: str, class_ids: list[int] | None = None, tile: int | None = None
    ) -> None:
        self._runner, self._path, self._class_ids = runner, path, class_ids
        self._tile = runner.card.tile_size if tile is None else tile

    def __repr__(self) -> str:
        return f"Detector({self._path!r})"

    @property
    def names(self) -> dict[int, str]:
        """The class names by label-map id. It is empty if the model has no label map."""
        return dict(self._runner.card.names)

    @property
    def best_threshold(self) -> float | None:
        """The `min_score` with the highest F1 on the run's evaluation images, if it is known."""
        return self._runner.card.best_threshold

    @functools.cached_property
    def default_threshold(self) -> float:
        """The `min_score` that `predict` and `stream` use when they are given none."""
        return thresholds_of(self._runner.card).min_score

    @overload
    def predict(
        self,
        image: ImageLike,
        min_score: MinScore | None = ...,
        *,
        classes: Classes | None = ...,
        channels: Channels = ...,
        tile: int | None = ...,
    ) -> Detections: ...
    @overload
    def predict(
        self,
        image: list[ImageLike],
        min_score: MinScore | None = ...,
        *,
        classes: Classes | None = ...,
        channels: Channels = ...,
        tile: int | None = ...,
    ) -> list[Detections]: ...
    def predict(
        self,
        image: ImageLike | list[ImageLike],
        min_score: MinScore | None = None,
        *,
        classes: Classes | None = None,
        channels: Channels = "rgb",
        tile: int | None = None,
    ) -> Detections | list[Detections]:
        """Finds the objects in an image, or in each of a list.

        Args:
            image: A path, an image file's bytes, an open file, a PIL image, or a uint8 array
                [H, W, 3], of any size.
            min_score: The lowest score to keep, from 0 to 1. Or "best", for `best_threshold`.
                By default `default_threshold`.
            classes: The names or the ids of the classes to keep. By default those of `load`.
            channels: The order of an array's colours: "rgb", or "bgr" as OpenCV has them.
            tile: The side of the tiles to predict by, or 0 for none. By default as for `load`.

        Returns:
            `Detections`, or a list of them.

        Example:
            found = detector.predict("photo.jpg", min_score=0.5)
            print(found.names, found.xyxy)
        """
        detect = self._detecting(min_score, classes, tile)

        def in_image(each: ImageLike) -> Detections:
            path = path_in(each)
            if path and video.is_video(path):
                raise UserError(f"{path} is a video. For its frames, use `Detector.stream`.")
            return detect(Frame(read_image(each, channels=channels), path))

        return list(map(in_image, image)) if isinstance(image, list | tuple) else in_image(image)

    def stream(
        self,
        source: Source,
        min_score: MinScore | None = None,
        *,
        classes: Classes | None = None,
        channels: Channels = "rgb",
        tile: int | None = None,
    ) -> Iterator[Detections]:
        """Finds the objects in one image after another, and holds only the current one.

        Args:
            source: A folder, a pattern such as "cam/*.jpg", a video, a camera's number from 0, or
                any iterable of what `predict` takes. In a folder or a pattern, a file that cannot
                be read is named and skipped.
            min_score: As for `predict`.
            classes: As for `predict`.
            channels: As for `predict`. It is for arrays alone.
            tile: As for `predict`.

        Returns:
            An iterator of `Detections`, whose `path` and `frame` say which image each is of.

        Example:
            for found in detector.stream("clip.mp4", classes=["person"]):
                print(found.frame, len(found))
        """
        detect = self._detecting(min_score, classes, tile)
        return (detect(frame) for frame in frames(source, channels))

    def evaluate(
        self,
        data: Path | None = None,
        *,
        eval_split: str | None = None,
        out: Path | None = None,
        format: str | None = None,
        box_format: str | None = None,
        unlabelled_images: str | None = None,
        resized_images: str | None = None,
        crowds: str | None = None,
        similar_classes: str | None = None,
        overwrite: bool = False,
    ) -> dict[str, float]:
        """Scores the model on labelled images.

        Args:
            data: Labelled images in any form that `fit` takes, records, or a config or a run's
                folder, whose evaluation records are scored. For a run, by default its own.
            eval_split: The split of `data` to score. By default the validation split, else the test
                split, else all of it, less the images that the model was trained on. "train" and
                "all" score those too.
            out: A folder for `report.html` and `metrics.json`.
            format: Reads only the annotation files of this format, such as "coco".
            box_format: This and the next four settle how `data` is read, as they do in `fit`.
            unlabelled_images: "skip" or "background".
            resized_images: "scale" or "keep".
            crowds: "objects" or "ignore".
            similar_classes: "merge" or "keep".
            overwrite: Replaces any file that is in the way in `out`, not only an earlier report.

        Returns:
            The metrics by upstream's tags, from 0 to 1. -1 means that there is nothing to score.
            `BestF1/threshold` is the best `min_score`, with its `/precision`, `/recall` and `/f1`.

        Example:
            detector.evaluate("held_out")["DetectionBoxes_Precision/mAP"]
        """
        from object_detection._src.api.evaluation import evaluate  # Predicting starts without it.

        reading = ReadingOptions(
            format=format,
            box_format=box_format,
            unlabelled_images=unlabelled_images,
            resized_images=resized_images,
            crowds=crowds,
            similar_classes=similar_classes,
        )
        with console():
            self._say_all_classes_count("scored")
            data, out = (None if path is None else os.fspath(path) for path in (data, out))
            return evaluate(
                self._runner,
                self._path,
                data,
                split=eval_split,
                tile=self._tile,
                out=out,
                reading=reading,
                overwrite=overwrite,
            )

    def export(
        self,
        format: str,
        out: Path,
        quantize: str | None = None,
        data: Path | None = None,
        *,
        nms: bool = True,
        overwrite: bool = False,
    ) -> str:
        """Writes the model for another runtime, and checks the result against the checkpoint.

        Args:
            format: "saved_model", "tflite" or "onnx".
            out: A folder, or the path of the file.
            quantize: "float16", "int8" or "uint8", for TFLite. The last takes pixels as bytes.
            data: Records, or a folder of images, to calibrate 8 bits on. By default the training
                records.
            nms: If False, a TFLite or ONNX file ends in every candidate's box and scores, for a
                runtime without non-maximum suppression.
            overwrite: Replaces any file that is in the way. By default only an earlier export is.

        Returns:
            The export's path, which `load` opens.

        Example:
            detector.export("tflite", "model.tflite", quantize="int8")
        """
        if (trained := getattr(self._runner, "trained", None)) is None:
            raise UserError(
                f"{self._path} is an export already. Name the run folder or a checkpoint."
            )
        from object_detection._src.export.exporter import export  # It imports TensorFlow.

        options = ExportOptions(quantize, None if data is None else os.fspath(data), nms)
        with console():
            self._say_all_classes_count("exported")
            if self._tile != self._runner.card.tile_size:
                logger.warning("The tile size has no effect here: the export keeps the run's.")
            return export(trained, format, os.fspath(out), options, overwrite=overwrite)

    def _detecting(
        self, min_score: MinScore | None, classes: Classes | None, tile: int | None
    ) -> Callable[[Frame], Detections]:
        card, least = self._runner.card, least_score(self, min_score)
        side = self._tile if tile is None else checked_tile(tile)
        wanted = self._class_ids if classes is None else class_ids(classes, card, self._path)

        def detect(frame: Frame) -> Detections:
            found = by_tiles(self._runner, frame.pixels, side)
            kept = found.scores >= least
            if wanted is not None:
                kept &= np.isin(found.classes + 1, wanted)
            found, size = found.select(kept), frame.pixels.shape[:2]
            ids = found.classes + 1
            return Detections(
                found.boxes,
                found.scores,
                ids,
                list(map(card.name_of, ids.tolist())),
                None if found.masks is None else masks.paste_all(found.masks, found.boxes, size),
                *frame,
                keypoints=found.keypoints,
                keypoint_scores=found.keypoint_scores,
                keypoint_names=card.keypoint_names or numbered(found.num_keypoints),
                keypoint_edges=card.keypoint_edges,
                category_ids={id_: card.category_id(id_) for id_ in set(ids.tolist())},
            )

        return detect

    def _say_all_classes_count(self, done: str) -> None:
        if self._class_ids is not None:
            logger.warning("The choice of classes has no effect here: all of them are %s.", done)


def card_of(detector: Detector) -> ModelCard:
    return detector._runner.card


def least_score(detector: Detector, min_score: MinScore | None) -> float:
    """Returns a `min_score` as a number."""
    if min_score is None:
        return detector.default_threshold
    if min_score == "best":
        if detector.best_threshold is None:
            raise UserError(
                f"{detector._path} has no best threshold: no run of this version has evaluated "
                "these weights and found an object. `evaluate` prints one, to give as a number."
            )
        return detector.best_threshold
    if isinstance(min_score, str) or not 0 <= min_score <= 1:
        raise UserError(f'min_score is {min_score}. It must be from 0 to 1, or "best".')
    return min_score
