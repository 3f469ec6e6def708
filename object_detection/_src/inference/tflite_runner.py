"""Runs a TFLite detector in LiteRT, whether `export` or another program wrote the file."""

import dataclasses
import io
import threading
import zipfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import KEY, ModelCard
from object_detection._src.artifacts.card_files import names_of_lines
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import cores
from object_detection._src.base.runtime import optional_module
from object_detection._src.base.wording import flag
from object_detection._src.config.model_block import block_of
from object_detection._src.inference.execution import CPU, Device, Execution
from object_detection._src.inference.fixed_size_runner import (
    FixedSizeRunner,
    input_of,
    warn_of_fixed_precision,
)
from object_detection._src.inference.normalization import (
    UNIT_RANGE,
    Normalization,
    normalization_for_scripts,
)
from object_detection._src.inference.resizing import FixedInput
from object_detection._src.inference.runner import Runner
from object_detection._src.inference.suppression import suppress
from object_detection._src.inference.tflite_metadata import Metadata, read_metadata
from object_detection._src.structures.class_ids import ids_of_columns
from object_detection._src.structures.instances import Instances

DETECTION_OP = "TFLite_Detection_PostProcess"
# Masks, keypoints and keypoint scores, which our exports may have after the four standard outputs.
_OPTIONAL_OUTPUTS = ("masks", "keypoints", "keypoint_scores")


def open_file(
    path: str, card_beside: Callable[[], ModelCard], findings: Findings, execution: Execution
) -> Runner:
    """Opens a TFLite detector.

    A file that `export` wrote has an embedded `ModelCard`, with its config and class names. For any
    other file, the class names and the preprocessing come from its standard TFLite metadata, or
    else from the files in the same folder.

    Args:
        path: The TFLite file.
        card_beside: Builds a `ModelCard` from the files in the folder of `path`.
        findings: Collects a warning if the input normalization has to be guessed, and for each
            setting of `execution` that has no effect.
        execution: How to run the model. A TFLite file runs on the CPU, one image at a time.
    """
    _check_execution(execution, findings)
    content = files.read(path)
    interpreter = _interpreter(path, content)
    image = interpreter.get_input_details()[0]
    if len(image["shape"]) != 4 or image["shape"][3] not in (1, 3):
        raise UserError(
            f"{path} has the input shape {image['shape'].tolist()}, but a detector must take an "
            "image of shape [1, H, W, 3]. Check that the file is an object detector."
        )
    _, height, width, channels = image["shape"].tolist()
    if has_card(content):
        card = ModelCard.from_json(zipfile.ZipFile(io.BytesIO(content)).read(KEY), path)
        fixed_input = input_of(card) or FixedInput(height, width)
        return TfliteRunner(path, interpreter, card, fixed_input, Metadata())
    metadata = read_metadata(content, path)
    card = card_beside()
    if metadata.labels:
        card = dataclasses.replace(card, names=names_of_lines(metadata.labels), record_names={})
    fixed_input = FixedInput(height, width, grayscale=channels == 1)
    normalization = metadata.normalization
    if card.pipeline and _is_convertible_to_tflite(card.pipeline.config):
        normalization = normalization or normalization_for_scripts(card.pipeline.config, channels)
        fixed_input = _configured_input(card, fixed_input, normalization)
    if normalization is None and image["dtype"] == np.float32:
        findings.warn(
            f"{path} has no normalization metadata, so pixels are scaled from -1 to 1, as for "
            "MobileNets. For any other backbone, put the model's pipeline.config beside the file."
        )
    metadata = dataclasses.replace(metadata, normalization=normalization)
    return TfliteRunner(path, interpreter, card, fixed_input, metadata)


def has_card(content: bytes) -> bool:
    """Returns whether a TFLite file's bytes contain the `ModelCard` that `export` embeds.

    This metadata is stored in a ZIP archive that is appended to the file.
    """
    try:
        return KEY in zipfile.ZipFile(io.BytesIO(content)).namelist()
    except zipfile.BadZipFile:
        return False


def _check_execution(execution: Execution, findings: Findings) -> None:
    """Refuses any device but the CPU, and warns of the settings that a TFLite file ignores."""
    if execution.device not in (None, Device(CPU)):
        raise UserError(
            f"{flag('device')} is {execution.device}, but a TFLite file runs only on the CPU here. "
            f"For another device, export with {flag('format', 'onnx')}."
        )
    if execution.batch_size not in (None, 1):
        findings.warn(
            f"{flag('batch_size')} has no effect: a TFLite file takes one image at a time."
        )
    warn_of_fixed_precision(execution, findings)


def _interpreter(path: str, content: bytes) -> Any:
    """Returns a LiteRT interpreter for the bytes of a TFLite file, with its tensors allocated."""
    litert = optional_module("ai_edge_litert.interpreter", "tflite")
    # On several threads, TFLite's detection op loses the detections of one class.
    threads = 1 if DETECTION_OP.encode() in content else cores()
    try:
        interpreter = litert.Interpreter(model_content=content, num_threads=threads)
        interpreter.allocate_tensors()
    except (ValueError, RuntimeError) as error:
        raise UserError(
            f"{path} is damaged or is not a TFLite model ({error}). Export the model again."
        ) from None
    return interpreter


def _is_convertible_to_tflite(config: Any) -> bool:
    """Returns whether upstream's TFLite scripts can export the model that a config describes.

    If they cannot, the config does not belong to a TFLite file that lies in the same folder.
    """
    return not config.model.HasField("faster_rcnn") and block_of(config).HasField("image_resizer")


def _configured_input(
    card: ModelCard, stretched: FixedInput, normalization: Normalization
) -> FixedInput:
    """Returns the image resizing from the model's config, if it fits the TFLite file's input.

    Args:
        card: The model's metadata, which includes its config.
        stretched: The fallback, which stretches images to the file's input shape. It is returned
            if the config has another size, no fixed size, or another number of channels.
        normalization: The file's input normalization, for converting the padding colour.
    """
    assert card.pipeline is not None
    configured = input_of(card)
    if configured is None or any(
        getattr(configured, name) != getattr(stretched, name)
        for name in ("height", "width", "grayscale")
    ):
        return stretched
    extractor = block_of(card.pipeline.config).feature_extractor.type
    if extractor.startswith("ssd") and extractor.endswith(("_keras", "_timm")):
        # These extractors pad after normalizing, so the padding colour is converted to pixels.
        color = np.multiply(configured.pad_color, normalization.stddev) + normalization.mean
        return dataclasses.replace(configured, pad_color=color.tolist())
    return configured


class TfliteRunner(FixedSizeRunner):
    """Runs a TFLite detector with a fixed input size.

    If `metadata` does not give the input normalization, output order or box format, the conventions
    of this package's own exports are assumed.
    """

    def __init__(
        self,
        path: str,
        interpreter: Any,
        card: ModelCard,
        fixed_input: FixedInput,
        metadata: Metadata,
    ) -> None:
        super().__init__(card, fixed_input)
        self._interpreter = interpreter
        self._metadata = metadata
        self._input = interpreter.get_input_details()[0]
        self._lock = threading.Lock()  # The interpreter has one set of tensors.
        outputs = interpreter.get_output_details()
        if metadata.output_order and max(metadata.output_order) < len(outputs):
            outputs = [outputs[index] for index in metadata.output_order]
        elif outputs[0]["name"].startswith("StatefulPartitionedCall"):
            outputs.sort(key=lambda output: output["name"], reverse=True)
        self._optional_outputs = [
            each["name"] for each in outputs if each["name"] in _OPTIONAL_OUTPUTS
        ]
        num_required = 2 if card.suppression else 4
        if len(outputs) - len(self._optional_outputs) != num_required:
            raise UserError(
                f"{path} is not a supported detector: its outputs must be boxes, classes, scores "
                "and the number of detections. Export the model with `object-detection export`."
            )
        self._output_indices = [output["index"] for output in outputs]
        self.has_masks = "masks" in self._optional_outputs

    def _run(self, images: Sequence[NDArray[np.float32]]) -> list[Instances]:
        return [self._run_one(pixels[np.newaxis]) for pixels in images]

    def _run_one(self, pixels: NDArray[np.float32]) -> Instances:
        """Runs the model on a batch of one image, [1, H, W, 3]."""
        image = self._as_input(pixels)
        with self._lock:
            self._interpreter.set_tensor(self._input["index"], image)
            self._interpreter.invoke()
            outputs = list(map(self._interpreter.get_tensor, self._output_indices))
        if self.card.suppression:
            boxes, scores = outputs
            return suppress(boxes[0], scores[0], self.card.suppression)
        boxes, columns, scores, count, *rest = outputs
        boxes = self._metadata.box_format.to_corners(boxes, *pixels.shape[1:3])
        optional = dict(zip(self._optional_outputs, rest, strict=True))
        found = Instances.from_batch(
            0,
            count,
            boxes=boxes,
            scores=scores,
            classes=ids_of_columns(columns),
            box_masks=optional.get("masks"),
            keypoints=optional.get("keypoints"),
            keypoint_scores=optional.get("keypoint_scores"),
        )
        return found.select(found.scores > 0)  # The detection op's count may include padding rows.

    def _as_input(self, pixels: NDArray[np.float32]) -> NDArray[Any]:
        """Converts pixels from 0 to 255 to the model's input: normalized floats, or integers."""
        normalization = self._metadata.normalization
        dtype = self._input["dtype"]
        if dtype == np.float32:
            return (normalization or UNIT_RANGE)(pixels)
        limits = np.iinfo(dtype)
        if normalization and self._matches_input_range(normalization):
            scale, zero_point = self._input["quantization"]
            values = normalization(pixels) / scale + zero_point
        else:
            values = pixels + limits.min
        return values.round().clip(limits.min, limits.max).astype(dtype)

    def _matches_input_range(self, normalization: Normalization) -> bool:
        """Returns whether the quantized input was calibrated for the range of normalized pixels.

        Popular tutorials calibrate a model on some other range, and then feed it raw pixel values
        from 0 to 255. For such a model the result is False, and the caller does not normalize the
        pixels.
        """
        scale, zero_point = self._input["quantization"]
        limits = np.iinfo(self._input["dtype"])
        input_range = (np.array([limits.min, limits.max]) - zero_point) * scale
        extremes = normalization(np.array([[0.0], [255.0]]))
        normalized_range = np.array([extremes.min(), extremes.max()])
        return bool(np.abs(input_range - normalized_range).max() < 0.2 * np.ptp(normalized_range))
