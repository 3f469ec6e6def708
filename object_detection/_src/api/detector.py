"""A trained detector, whatever form it is stored in."""

import logging
import os
from collections.abc import Sequence
from typing import overload

import numpy as np

from object_detection._src.api.class_choice import class_ids, parse_classes
from object_detection._src.api.evaluation import evaluate
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.export.exporter import export
from object_detection._src.export.named import takes_words
from object_detection._src.export.opening import open_model
from object_detection._src.export.runners import CheckpointRunner, Runner
from object_detection._src.inference import masks
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.image_files import ImageLike, read_image

logger = logging.getLogger(__name__)

Path = str | os.PathLike[str]


def load(model: Path, *, classes: str | Sequence[str] | None = None) -> "Detector":
    """Opens a trained model.

    Args:
        model: A run's folder, which gives its best weights; a checkpoint's prefix; an unpacked
            zoo download; a SavedModel; a .pb, .tflite or .onnx file; or a name that
            `object-detection models` lists, which is downloaded on first use.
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
    """A trained model that predicts, evaluates and exports. `load` and `fit` return one."""

    def __init__(self, runner: Runner, path: str, class_ids: list[int] | None = None) -> None:
        self._runner, self._path, self._class_ids = runner, path, class_ids

    def __repr__(self) -> str:
        return f"Detector({self._path!r})"

    @overload
    def predict(self, image: ImageLike, min_score: float = ...) -> Detections: ...
    @overload
    def predict(self, image: list[ImageLike], min_score: float = ...) -> list[Detections]: ...
    def predict(
        self, image: ImageLike | list[ImageLike], min_score: float = 0.3
    ) -> Detections | list[Detections]:
        """Finds the objects in an image, or in each of a list.

        Args:
            image: A path, a PIL image, or a uint8 RGB array [H, W, 3], of any size.
            min_score: The lowest score to keep, from 0 to 1.

        Returns:
            `Detections`, or a list of them.

        Example:
            found = detector.predict("photo.jpg", min_score=0.5)
            print(found.names, found.boxes)
        """
        if not 0 <= min_score <= 1:
            raise UserError(f"min_score is {min_score}. It must be from 0 to 1.")
        if isinstance(image, list | tuple):
            return [self.predict(each, min_score) for each in image]
        pixels = read_image(image)
        found = self._runner(pixels)
        kept = found.scores >= min_score
        if self._class_ids is not None:
            kept &= np.isin(found.classes + 1, self._class_ids)
        boxes, classes, pasted = found.boxes[kept], found.classes[kept] + 1, None
        if found.masks is not None:
            pasted = np.zeros((len(boxes), *pixels.shape[:2]), bool)
            for index, (mask, box) in enumerate(zip(found.masks[kept], boxes, strict=True)):
                pasted[index] = masks.paste(mask, box, pixels.shape)
        names = list(map(self._runner.card.name_of, classes.tolist()))
        return Detections(boxes, found.scores[kept], classes, names, pasted, pixels)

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
        with console():
            self._say_all_classes_count("scored")
            return evaluate(self._runner, self._path, None if data is None else os.fspath(data))

    def export(
        self, format: str, out: Path, quantize: str | None = None, data: Path | None = None
    ) -> str:
        """Writes the model for another runtime, and checks the result against the checkpoint.

        Args:
            format: "saved_model", "tflite" or "onnx".
            out: A folder, or the path of the file. Only an earlier export is replaced.
            quantize: "float16" or "int8", for TFLite.
            data: The records to calibrate int8 on. By default the training records.

        Returns:
            The export's path, which `load` opens.

        Example:
            detector.export("tflite", "model.tflite", quantize="int8")
        """
        if not isinstance(self._runner, CheckpointRunner):
            raise UserError(
                f"{self._path} is an export already. Name the run folder or a checkpoint."
            )
        records = None if data is None else os.fspath(data)
        with console():
            self._say_all_classes_count("exported")
            return export(self._runner.trained, format, os.fspath(out), quantize, records)

    def _say_all_classes_count(self, done: str) -> None:
        if self._class_ids is not None:
            logger.warning("The choice of classes has no effect here: all of them are %s.", done)
