"""Exports a checkpoint in one of the formats."""

import copy
import dataclasses
import logging
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from object_detection._src.base import files, staging
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.config.card import ModelCard, Suppression
from object_detection._src.config.settings import chosen
from object_detection._src.export import samples
from object_detection._src.export.formats import FORMATS, QUANTIZATIONS, ExportFormat, ExportOptions
from object_detection._src.export.one_stage import OneStage
from object_detection._src.export.opening import open_model
from object_detection._src.export.recognition import is_device_file, is_part_of_export
from object_detection._src.export.saved_models import write_saved_model
from object_detection._src.export.serving import serving_graph
from object_detection._src.export.tensorflow_models import holds_checkpoints
from object_detection._src.export.trained import Trained
from object_detection._src.export.verification import verify
from object_detection._src.inference.resizing import HALF_RANGE
from object_detection._src.pipeline.resizer_builder import build_resizer
from object_detection._src.pipeline.resizers import FixedShape, resize_image
from object_detection.protos.image_resizer_pb2 import ResizeType
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)


def export(trained: Trained, kind: str, out: str, options: ExportOptions) -> str:
    """Returns the export's path."""
    _check_options(kind, options)
    form = FORMATS[kind]
    if not form.module:
        stage, (path, difference) = None, _export_folder(trained, out or ".")
    else:
        trained = _at_one_size(trained)
        is_whole = form.holds_any_model and options.nms and not OneStage.fits(trained.model)
        stage = (
            None
            if is_whole
            else OneStage(trained.model, form.title + " without NMS" * (not options.nms))
        )
        is_folder = files.is_folder(out or ".") or out.endswith(("/", os.sep))
        path = files.join(out, f"model.{kind}") if is_folder else out
        folder, name = os.path.split(path)
        with staging.staged(
            folder or ".", expected=[name], is_ours=is_device_file, marked=False
        ) as draft:
            logger.info("Converting to %s", form.title)
            written = os.path.join(draft, name)
            files.write(written, _device_file(trained, stage, kind, options))
            difference = checked(trained, written, options.quantize)
    summary = f"Wrote {path}."
    if difference is not None:
        summary += f" Its detections are within {difference:.1g} of the checkpoint's."
    logger.info(
        "%s\n  Input: %s\n  Outputs: %s",
        summary,
        _describe_input(trained, form, stage, options),
        _describe_outputs(trained, form, None if options.nms else stage),
    )
    return path


def _at_one_size(trained: Trained) -> Trained:
    """Gives a model that takes any size its family's usual one, if there is such."""
    model, size = trained.model, trained.model.family.export_size
    if model.resizer.output_size or size is None:
        return trained
    pipeline = copy.deepcopy(trained.pipeline)
    resizer = chosen(pipeline.config.model, "model")[1].image_resizer
    fixed = resizer.fixed_shape_resizer
    fixed.height, fixed.width = size
    fixed.resize_method = ResizeType.Value(model.resizer.method)
    fixed.convert_to_grayscale = model.resizer.grayscale
    return dataclasses.replace(
        trained,
        pipeline=pipeline,
        model=dataclasses.replace(model, resizer=build_resizer(resizer)),
        card=dataclasses.replace(trained.card, pipeline=pipeline),
    )


def _export_folder(trained: Trained, out: str) -> tuple[str, float | None]:
    """Returns the path that opens the SavedModel, and its difference from the checkpoint."""
    with staging.staged(out, expected=["saved_model.pb"], is_ours=is_part_of_export) as draft:
        logger.info("Converting to SavedModel")
        write_saved_model(trained, serving_graph(trained.model), draft)
        difference = checked(trained, draft)
    # The name of a folder with checkpoints means those.
    return files.join(out, "saved_model.pb") if holds_checkpoints(out) else out, difference


def checked(
    trained: Trained, path: str, quantize: str | None = None, size: Any = None
) -> float | None:
    """`size` is the height and width of the only images that the export takes, if it is so."""
    images = samples.trial_images(trained)
    if size:
        images = [resize_image(image, size).numpy().astype("uint8") for image in images]
    return verify(trained, open_model(path, Findings()), images, quantize)


def _check_options(kind: str, options: ExportOptions) -> None:
    quantize = options.quantize
    for value, known in ((kind, FORMATS), (quantize or "int8", QUANTIZATIONS)):
        if value not in known:
            advice = did_you_mean(str(value), known)
            raise UserError(f"{value!r} is not known.{advice} Use one of {', '.join(known)}.")
    if quantize and quantize not in FORMATS[kind].quantizations:
        able = " or ".join(name for name, row in FORMATS.items() if quantize in row.quantizations)
        raise UserError(f"Only {able} can be quantized. Export that, or {kind} in float32.")
    if not (options.nms or FORMATS[kind].module):
        raise UserError(
            "A SavedModel always has NMS, beside its raw_detection_boxes and raw_detection_scores. "
            "For a file without it, export onnx or tflite."
        )
    if options.data and not options.is_calibrated:
        logger.warning("The data has no effect: only int8 and uint8 are calibrated.")


def _device_file(
    trained: Trained, stage: OneStage | None, kind: str, options: ExportOptions
) -> bytes:
    writer = FORMATS[kind].writer()
    if stage is None:
        return writer.convert_whole(trained.model, trained.card)
    images = samples.calibration_images(trained, options.data) if options.is_calibrated else ()
    inputs = [
        tf.saturate_cast(trained.model.resizer(image).image + 0.5, tf.uint8) for image in images
    ]

    def calibration() -> Iterator[Any]:
        for pixels in inputs:
            image = pixels.numpy()[np.newaxis].astype(np.float32) / HALF_RANGE - 1
            image.flat[:2] = -1, 1  # So that each byte keeps its meaning, however dull the images.
            yield image

    card, nms = _with_real_padding(trained), stage.nms
    if not options.nms:
        limits = Suppression(
            nms.score_threshold, nms.iou_threshold, nms.max_per_class, nms.max_total
        )
        card = dataclasses.replace(card, suppression=limits)
    return writer.convert(stage, card, options, calibration)


def _with_real_padding(trained: Trained) -> ModelCard:
    """Some models pad after normalizing. The card states that as a colour before it."""
    config = TrainEvalPipelineConfig()
    config.CopyFrom(trained.pipeline.config)
    _, model = chosen(config.model, "model")
    resizer = model.image_resizer
    if resizer.HasField("keep_aspect_ratio_resizer"):
        resizer.keep_aspect_ratio_resizer.per_channel_pad_value[:] = trained.model.resizer.pad_color
    pipeline = dataclasses.replace(trained.pipeline, config=config)
    return dataclasses.replace(trained.card, pipeline=pipeline)


def _describe_input(
    trained: Trained, form: ExportFormat, stage: OneStage | None, options: ExportOptions
) -> str:
    if stage is None:
        name, batch = ("image", 1) if form.module else ("input_tensor", "batch")
        return f"{name}, uint8 [{batch}, height, width, 3], RGB of any size"
    resizer, shape = trained.model.resizer, stage.image.shape.as_list()
    fit = "stretched to that size"
    if not isinstance(resizer, FixedShape):
        color = ", ".join(f"{value:.0f}" for value in resizer.pad_color)
        fit = f"scaled to fit, and padded at the bottom and right with ({color})"
    if options.quantize == "uint8":
        return f"uint8 {shape}, RGB, {fit}"
    return f"float32 {shape}, as (RGB - 127.5) / 127.5, {fit}"


def _describe_outputs(trained: Trained, form: ExportFormat, without_nms: OneStage | None) -> str:
    if without_nms is None:
        return form.outputs + ", detection_masks" * trained.model.detector.has_masks
    return (
        "boxes [1, candidates, 4] and scores [1, candidates, classes], for NMS within each class "
        f"at an IoU of {without_nms.nms.iou_threshold:.2g}"
    )
