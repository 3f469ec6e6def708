"""A model on its way into a format of one file, such as TFLite or ONNX."""

import copy
import dataclasses
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.config.card import ModelCard, Suppression
from object_detection._src.config.model_block import block_of, set_input_size
from object_detection._src.export import samples
from object_detection._src.export.formats import Calibration, ExportFormat, ExportOptions
from object_detection._src.export.one_stage import OneStage
from object_detection._src.export.trained import Trained
from object_detection._src.inference.resizing import HALF_RANGE
from object_detection._src.pipeline.resizer_builder import build_resizer
from object_detection._src.pipeline.resizers import FixedShape
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)


class SingleFile:
    """Creating it refuses a model that the format cannot hold."""

    def __init__(self, trained: Trained, form: ExportFormat, options: ExportOptions) -> None:
        self.trained, self._form, self._options = _at_one_size(trained), form, options
        model = self.trained.model
        is_whole = form.holds_any_model and options.nms and not OneStage.fits(model)
        title = form.title if options.nms else f"{form.title} without NMS"
        quantizer = model.detector.quantizer
        rounds = bool(options.is_calibrated and quantizer and quantizer.has_rounded())
        self._stage = None if is_whole else OneStage(model, title, rounds=rounds)
        if not options.nms and (details := model.detector.detail_names):
            raise UserError(
                f"This model's {details[0]} are computed for the boxes that NMS keeps. "
                "Export it with NMS."
            )

    def content(self) -> bytes:
        writer = self._form.writer()
        if self._stage is None:
            return writer.convert_whole(self.trained.model, self.trained.card)
        card, nms = _with_real_padding(self.trained), self._stage.nms
        if not self._options.nms:
            limits = Suppression(
                nms.score_threshold, nms.iou_threshold, nms.max_per_class, nms.max_total
            )
            card = dataclasses.replace(card, suppression=limits)
        return writer.convert(self._stage, card, self._options, self._calibration())

    def describe_input(self) -> str:
        if self._stage is None:
            return "image, uint8 [1, height, width, 3], RGB of any size"
        resizer, shape = self.trained.model.resizer, self._stage.image.shape.as_list()
        fit = "stretched to that size"
        if not isinstance(resizer, FixedShape):
            color = ", ".join(f"{value:.0f}" for value in resizer.pad_color)
            fit = f"scaled to fit, and padded at the bottom and right with ({color})"
        if self._options.quantize == "uint8":
            return f"uint8 {shape}, RGB, {fit}"
        return f"float32 {shape}, as (RGB - 127.5) / 127.5, {fit}"

    def describe_outputs(self) -> str:
        if self._stage is None or self._options.nms:
            return self._form.describe_outputs(self.trained.model.detector.detail_names)
        return (
            "boxes [1, candidates, 4] and scores [1, candidates, classes], for NMS within each "
            f"class at an IoU of {self._stage.nms.iou_threshold:.2g}"
        )

    def _calibration(self) -> Calibration:
        trained, options = self.trained, self._options
        if self._stage and self._stage.rounds:  # Only the input's range is left to find.
            logger.info("The ranges are those of quantization-aware training. No data is read.")
            extremes = [np.full(self._stage.image.shape, value, np.float32) for value in (-1, 1)]
            return lambda: extremes
        images = samples.calibration_images(trained, options.data) if options.is_calibrated else ()
        inputs = [tf.saturate_cast(trained.model.resizer(x).image + 0.5, tf.uint8) for x in images]

        def calibration() -> Iterator[Any]:
            for pixels in inputs:
                image = pixels.numpy()[np.newaxis].astype(np.float32) / HALF_RANGE - 1
                image.flat[:2] = -1, 1  # So that each byte keeps its meaning in dull images too.
                yield image

        return calibration


def _at_one_size(trained: Trained) -> Trained:
    """Gives a model that takes any size its family's usual one, if there is such."""
    model, size = trained.model, trained.model.family.export_size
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


def _with_real_padding(trained: Trained) -> ModelCard:
    """Some models pad after normalizing. The card states that as a colour before it."""
    config = TrainEvalPipelineConfig()
    config.CopyFrom(trained.pipeline.config)
    resizer = block_of(config).image_resizer
    if resizer.HasField("keep_aspect_ratio_resizer"):
        resizer.keep_aspect_ratio_resizer.per_channel_pad_value[:] = trained.model.resizer.pad_color
    pipeline = dataclasses.replace(trained.pipeline, config=config)
    return dataclasses.replace(trained.card, pipeline=pipeline)
