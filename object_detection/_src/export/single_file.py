"""Prepares a model for a single-file format, such as TFLite or ONNX, and converts it."""

import copy
import dataclasses
import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.artifacts.card import ModelCard, Suppression
from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.config.model_block import block_of, set_input_size
from object_detection._src.export import samples
from object_detection._src.export.formats import Calibration, ExportFormat, ExportOptions
from object_detection._src.export.one_stage import OneStage
from object_detection._src.inference.resizing import HALF_RANGE
from object_detection._src.loader.resizer_builder import build_resizer
from object_detection._src.loader.resizers import FixedShape
from object_detection._src.loading.trained import Trained
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.network import OneStageNetwork
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)


class SingleFile:
    """Converts one model to a TFLite or ONNX file, and describes the file's input and outputs.

    The constructor raises `UserError` if the format does not support the model.
    """

    def __init__(self, trained: Trained, form: ExportFormat, options: ExportOptions) -> None:
        self.trained = _with_fixed_input_size(trained)
        self._format = form
        model = self.trained.model
        if form.quantizes_whole_network:
            options = _for_model(options, model)
        self._options = options
        is_whole = form.holds_any_model and options.nms and not OneStage.fits(model)
        if is_whole:
            _check_whole_model_options(options, form, model)
        title = form.title
        if not options.nms:
            title += " without NMS"
        quantizer = model.detector.quantizer
        uses_fake_quantization = bool(
            options.is_calibrated
            and form.quantizes_whole_network
            and quantizer
            and quantizer.has_rounded()
        )
        self._stage: OneStage | None = None  # None if the model is converted as one whole graph.
        if not is_whole:
            self._stage = OneStage(
                model, title, rounds=uses_fake_quantization, dynamic_batch=options.dynamic_batch
            )
        details = model.detector.detail_names
        if details and not options.nms:
            raise UserError(
                f"This model cannot be exported without NMS, because its {details[0]} are "
                "computed for the boxes that NMS keeps. Export it with NMS."
            )

    def content(self) -> bytes:
        """Converts the model, and returns the bytes of the exported file."""
        writer = self._format.writer()
        if self._stage is None:
            return writer.convert_whole(self.trained.model, self.trained.card)
        card = _card_with_pad_color(self.trained)
        nms = self._stage.nms
        if not self._options.nms:
            limits = Suppression(
                nms.score_threshold, nms.iou_threshold, nms.max_per_class, nms.max_total
            )
            card = dataclasses.replace(card, suppression=limits)
        return writer.convert(self._stage, card, self._options, self._calibration())

    def describe_input(self) -> str:
        """Describes the file's input for the user: its type, shape, value range and resizing."""
        if self._stage is None:
            return "image, uint8 [1, height, width, 3], RGB of any size"
        resizer = self.trained.model.resizer
        _, height, width, channels = self._stage.image.shape
        shape = f"[{self._batch}, {height}, {width}, {channels}]"
        fit = "stretched to that size"
        if not isinstance(resizer, FixedShape):
            color = ", ".join(f"{value:.0f}" for value in resizer.pad_color)
            fit = f"scaled to fit, and padded at the bottom and right with ({color})"
        if self._options.quantize == "uint8":
            return f"uint8 {shape}, RGB, {fit}"
        return f"float32 {shape}, as (RGB - 127.5) / 127.5, {fit}"

    def describe_outputs(self) -> str:
        """Describes the file's outputs for the user."""
        if self._stage is None or self._options.nms:
            return self._format.describe_outputs(self.trained.model.detector.detail_names)
        return (
            f"boxes [{self._batch}, candidates, 4] and scores [{self._batch}, candidates, "
            f"classes], for NMS within each class at an IoU of {self._stage.nms.iou_threshold:.2g}"
        )

    @property
    def _batch(self) -> str:
        """The batch dimension as text for messages: "batch" if it is dynamic, and otherwise "1"."""
        if self._options.dynamic_batch:
            return "batch"
        return "1"

    def _calibration(self) -> Calibration:
        """Returns a function that yields the inputs to calibrate 8-bit quantization on.

        The function yields nothing if the export is not quantized to 8 bits.
        """
        trained = self.trained
        options = self._options
        if self._stage and self._stage.rounds:  # Training measured every range but the input's.
            logger.info(
                "Using the ranges from quantization-aware training, so no calibration data is read."
            )
            extremes = [np.full(self._stage.image.shape, value, np.float32) for value in (-1, 1)]
            return lambda: extremes
        images: Iterable[samples.Image] = ()
        if options.is_calibrated:
            images = samples.calibration_images(
                trained, options.data, self._format.calibration_images
            )
        inputs = [tf.saturate_cast(trained.model.resizer(x).image + 0.5, tf.uint8) for x in images]

        def calibration() -> Iterator[Any]:
            for pixels in inputs:
                image = pixels.numpy()[np.newaxis].astype(np.float32) / HALF_RANGE - 1
                # Pins the input's range to [-1, 1], so that a quantized input byte equals the pixel
                # value even if the calibration images have low contrast.
                image.flat[:2] = -1, 1
                yield image

        return calibration


def _check_whole_model_options(options: ExportOptions, form: ExportFormat, model: Model) -> None:
    """Refuses the options that a model cannot have if it must be exported as a single graph.

    A model is exported as a single graph, with its pre- and postprocessing, if it has two stages,
    if it has no fixed input size, or if it predicts masks and pads its input.

    Raises:
        UserError: If `quantize` or `dynamic_batch` is set.
    """
    if options.quantize:
        option = flag("quantize", options.quantize)
    elif options.dynamic_batch:
        option = flag("dynamic_batch", True)
    else:
        return
    if isinstance(model.detector, OneStageNetwork):
        reason = "does not stretch images to a fixed input size"
        advice = "give its config a fixed_shape_resizer"
    else:
        reason = "has two stages"
        advice = f"train a one-stage model, such as {flag('model', 'small')}"
    raise UserError(
        f"{model.name} {reason}, so it cannot be exported to {form.title} with {option}. Leave "
        f"that option out, or {advice}."
    )


def _with_fixed_input_size(trained: Trained) -> Trained:
    """Gives a fixed input size to a model that accepts any size, so that it can be exported.

    The size is `model.family.export_size`, the default for the model's architecture. The model is
    returned unchanged if it already has a fixed size, or if its architecture has no such default.
    """
    model = trained.model
    size = model.family.export_size
    if model.resizer.output_size or size is None:
        return trained
    pipeline = copy.deepcopy(trained.pipeline)
    set_input_size(pipeline.config, *size)
    resizer = block_of(pipeline.config).image_resizer
    return dataclasses.replace(
        trained,
        pipeline=pipeline,
        model=dataclasses.replace(model, resizer=build_resizer(resizer)),
        card=dataclasses.replace(trained.card, pipeline=pipeline),
    )


def _card_with_pad_color(trained: Trained) -> ModelCard:
    """Returns the model's metadata (`ModelCard`), with the padding colour as raw pixel values.

    Some models pad the image after normalizing it, so their config gives the colour in normalized
    values. An export's input is padded before it is normalized, so the export's config needs the
    equivalent colour on the scale from 0 to 255.
    """
    config = TrainEvalPipelineConfig()
    config.CopyFrom(trained.pipeline.config)
    resizer = block_of(config).image_resizer
    if resizer.HasField("keep_aspect_ratio_resizer"):
        resizer.keep_aspect_ratio_resizer.per_channel_pad_value[:] = trained.model.resizer.pad_color
    pipeline = dataclasses.replace(trained.pipeline, config=config)
    return dataclasses.replace(trained.card, pipeline=pipeline)


def _for_model(options: ExportOptions, model: Model) -> ExportOptions:
    """Returns `options`, switched to weight-only quantization if 8-bit activations would fail.

    They would fail in a one-stage model that refines its boxes by cropping features at them,
    because 8-bit coordinates are too coarse for cropping. For such a model, "int8" quantizes only
    the weights, and "uint8" raises `UserError`.
    """
    detector = model.detector
    if not (
        options.is_calibrated and isinstance(detector, OneStageNetwork) and detector.has_proposals
    ):
        return options
    if options.quantize == "uint8":
        raise UserError(
            f"{model.name} cannot be quantized to uint8, because it crops its detections to refine "
            "them, and 8-bit coordinates are too coarse for cropping. Use "
            f"{flag('quantize', 'int8')} or {flag('quantize', 'float16')}. For a uint8 file, train "
            f"with {flag('model', 'nano')} or {flag('model', 'small')}."
        )
    logger.info("Only this model's weights are quantized, so no calibration data is read.")
    return dataclasses.replace(options, weights_only=True)
