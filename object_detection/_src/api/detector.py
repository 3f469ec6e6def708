"""A trained detector, whatever form it is stored in."""

import logging
import os
from collections.abc import Callable, Iterator, Sequence
from typing import overload

import numpy as np

from object_detection._src.api.class_choice import Classes, class_ids, parse_classes
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.zoo import takes_words
from object_detection._src.export.formats import ExportOptions
from object_detection._src.export.opening import open_model
from object_detection._src.inference import masks
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.image_files import Channels, ImageLike, path_in, read_image
from object_detection._src.inference.runner import Runner
from object_detection._src.inference.sources import Frame, Source, frames

logger = logging.getLogger(__name__)

Path = str | os.PathLike[str]


def load(model: Path, *, classes: str | Sequence[str] | None = None) -> "Detector":
    """Opens a trained model.

    Args:
        model: A run's folder, which gives its best weights; a checkpoint's prefix; an unpacked
            zoo download; a SavedModel; a .pb, .tflite or .onnx file; or a name that
            `object-detection models` lists, which is downloaded on first use. The .tflite and
            .onnx files run without TensorFlow.
        classes: A list of names, or one text with commas between them. For "owlvit-base" they are
            any words, and name what it finds. Other models predict only these of their classes.

    Example:
        detector = object_detection.load("runs/first")
        detector = object_detection.load("owlvit-base", classes=["raccoon", "bin"])
    """
    findings, path = Findings(), os.fspath(model)
    words = None if classes is None else parse_classes(classes)
    with console():
        runner = open_model(path, findings, words)
        findings.report()
    wanted = None if words is None or takes_words(path) else class_ids(words, runner.card, path)
    return Detector(runner, path, wanted)


class Detector:
    """A trained model that predicts, evaluates and exports. `load` and `fit` return one.

    Several threads may predict with it at once.
    """

    def __init__(self, runner: Runner, path: str, class_ids: list[int] | None = None) -> None:
        self._runner, self._path, self._class_ids = runner, path, class_ids

    def __repr__(self) -> str:
        return f"Detector({self._path!r})"

    @property
    def names(self) -> dict[int, str]:
        """The class names by label-map id. It is empty if the model has no label map."""
        return dict(self._runner.card.names)

    @overload
    def predict(
        self,
        image: ImageLike,
        min_score: float = ...,
        *,
        classes: Classes | None = ...,
        channels: Channels = ...,
    ) -> Detections: ...
    @overload
    def predict(
        self,
        image: list[ImageLike],
        min_score: float = ...,
        *,
        classes: Classes | None = ...,
        channels: Channels = ...,
    ) -> list[Detections]: ...
    def predict(
        self,
        image: ImageLike | list[ImageLike],
        min_score: float = 0.3,
        *,
        classes: Classes | None = None,
        channels: Channels = "rgb",
    ) -> Detections | list[Detections]:
        """Finds the objects in an image, or in each of a list.

        Args:
            image: A path, an image file's bytes, an open file, a PIL image, or a uint8 array
                [H, W, 3], of any size.
            min_score: The lowest score to keep, from 0 to 1.
            classes: The names or the ids of the classes to keep. By default those of `load`.
            channels: The order of an array's colours: "rgb", or "bgr" as OpenCV has them.

        Returns:
            `Detections`, or a list of them.

        Example:
            found = detector.predict("photo.jpg", min_score=0.5)
            print(found.names, found.xyxy)
        """
        detect = self._detecting(min_score, classes)

        def in_image(each: ImageLike) -> Detections:
            return detect(Frame(read_image(each, channels=channels), path_in(each)))

        return list(map(in_image, image)) if isinstance(image, list | tuple) else in_image(image)

    def stream(
        self,
        source: Source,
        min_score: float = 0.3,
        *,
        classes: Classes | None = None,
        channels: Channels = "rgb",
    ) -> Iterator[Detections]:
        """Finds the objects in one image after another, and holds only the current one.

        Args:
            source: A folder, a pattern such as "cam/*.jpg", a video, a camera's number from 0, or
                any iterable of what `predict` takes. In a folder or a pattern, a file that cannot
                be read is named and skipped.
            min_score: As for `predict`.
            classes: As for `predict`.
            channels: As for `predict`. It is for arrays alone.

        Returns:
            An iterator of `Detections`, whose `path` and `frame` say which image each is of.

        Example:
            for found in detector.stream("clip.mp4", classes=["person"]):
                print(found.frame, len(found))
        """
        detect = self._detecting(min_score, classes)
        return (detect(frame) for frame in frames(source, channels))

    def evaluate(self, data: Path | None = None) -> dict[str, float]:
        """Scores the model on labelled images.

        Args:
            data: Records, a config that names some, or labelled images in any form that `fit`
                takes. By default the evaluation records of the model's own config.

        Returns:
            The metrics by upstream's tags, from 0 to 1. -1 means that there is nothing to score.

        Example:
            detector.evaluate("held_out")["DetectionBoxes_Precision/mAP"]
        """
        from object_detection._src.api.evaluation import evaluate  # Predicting starts without it.

        with console():
            self._say_all_classes_count("scored")
            return evaluate(self._runner, self._path, None if data is None else os.fspath(data))

    def export(
        self,
        format: str,
        out: Path,
        quantize: str | None = None,
        data: Path | None = None,
        *,
        nms: bool = True,
    ) -> str:
        """Writes the model for another runtime, and checks the result against the checkpoint.

        Args:
            format: "saved_model", "tflite" or "onnx".
            out: A folder, or the path of the file. Only an earlier export is replaced.
            quantize: "float16", "int8" or "uint8", for TFLite. The last takes pixels as bytes.
            data: Records, or a folder of images, to calibrate 8 bits on. By default the training
                records.
            nms: If False, a TFLite or ONNX file ends in every candidate's box and scores, for a
                runtime without non-maximum suppression.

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
            return export(trained, format, os.fspath(out), options)

    def _detecting(
        self, min_score: float, classes: Classes | None
    ) -> Callable[[Frame], Detections]:
        if not 0 <= min_score <= 1:
            raise UserError(f"min_score is {min_score}. It must be from 0 to 1.")
        card = self._runner.card
        wanted = self._class_ids if classes is None else class_ids(classes, card, self._path)

        def detect(frame: Frame) -> Detections:
            found = self._runner(frame.pixels)
            kept = found.scores >= min_score
            if wanted is not None:
                kept &= np.isin(found.classes + 1, wanted)
            boxes, scores, labels, box_masks = found.select(kept)
            ids, size = labels + 1, frame.pixels.shape[:2]
            pasted = None if box_masks is None else masks.paste_all(box_masks, boxes, size)
            names = list(map(card.name_of, ids.tolist()))
            return Detections(boxes, scores, ids, names, pasted, *frame)

        return detect

    def _say_all_classes_count(self, done: str) -> None:
        if self._class_ids is not None:
            logger.warning("The choice of classes has no effect here: all of them are %s.", done)
