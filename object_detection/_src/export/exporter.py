"""Exports a checkpoint as a SavedModel, a TFLite file or an ONNX file, and verifies it."""

import decimal
import logging
import os
from typing import Any

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import staging
from object_detection._src.base.wording import flag
from object_detection._src.export import samples
from object_detection._src.export.formats import FORMATS, QUANTIZATIONS, ExportOptions
from object_detection._src.export.saved_models import write_saved_model
from object_detection._src.export.serving import serving_graph
from object_detection._src.export.single_file import SingleFile
from object_detection._src.export.verification import verify
from object_detection._src.inference.execution import CPU, Device, Execution
from object_detection._src.loader.resizers import resize_image
from object_detection._src.loading.file_formats import is_own_export
from object_detection._src.loading.opening import open_model
from object_detection._src.loading.tensorflow_models import holds_checkpoints
from object_detection._src.loading.trained import Trained

logger = logging.getLogger(__name__)


def export(
    trained: Trained, kind: str, out: str, options: ExportOptions, *, overwrite: bool = False
) -> str:
    """Exports a model, verifies it against the checkpoint, and logs its inputs and outputs.

    Args:
        trained: The model to export.
        kind: The format, as a key of `FORMATS`.
        out: The file or the folder to write.
        options: The quantization, the calibration data, and whether to include NMS.
        overwrite: Whether to replace existing files that are not from an earlier export.

    Returns:
        The path to pass to `object_detection.load` to open the export.
    """
    _check_options(kind, options)
    export_format = FORMATS[kind]
    if export_format.module:
        file = SingleFile(trained, export_format, options)
        path, report = _export_file(file, kind, out, options, overwrite=overwrite)
        inputs = file.describe_input()
        outputs = file.describe_outputs()
    else:
        path, report = _export_folder(trained, out or ".", overwrite=overwrite)
        inputs = "input_tensor, uint8 [batch, height, width, 3], RGB of any size"
        outputs = export_format.describe_outputs(trained.model.detector.detail_names)
    summary = f"Wrote {path}. {report}".rstrip()
    logger.info("%s\n  Input: %s\n  Outputs: %s", summary, inputs, outputs)
    tile = trained.card.tile_size
    if tile:
        logger.info(
            "The exported model takes one tile of %d pixels. `load` and `predict` cut images into "
            "tiles and merge the detections.",
            tile,
        )
    return path


def _export_file(
    file: SingleFile, kind: str, out: str, options: ExportOptions, *, overwrite: bool
) -> tuple[str, str]:
    """Writes and verifies a single-file export.

    Returns:
        The file's path, and a message that says how far its detections are from the checkpoint's.
    """
    path = out
    if files.is_folder(out or ".") or out.endswith(("/", os.sep)):
        path = files.join(out, f"model.{kind}")
    folder, name = os.path.split(path)
    with staging.staged(
        folder or ".",
        expected=[name],
        inputs=[*source_files(file.trained), *filter(None, [options.data])],
        is_ours=_is_earlier_export,
        marked=False,
        overwrite=overwrite,
    ) as draft:
        logger.info("Converting to %s", FORMATS[kind].title)
        draft_path = os.path.join(draft, name)
        files.write(draft_path, file.content())
        return path, checked(file.trained, draft_path, options)


def _is_earlier_export(path: str) -> bool:
    """Returns whether a file is an earlier export of this package, and so may be overwritten.

    An export is recognized by its embedded metadata (`ModelCard`). An empty file may be overwritten
    too, because programs create empty files to reserve a name.
    """
    return not files.size(path) or is_own_export(path)


def source_files(trained: Trained) -> list[str]:
    """Returns the files that a model was read from, which its export must not replace."""
    folder, name = os.path.split(trained.prefix)
    checkpoint = [each for each in files.names_in(folder or ".") if each.startswith(f"{name}.")]
    label_map = RunFolder(os.path.dirname(trained.pipeline.path)).label_map
    return [*(files.join(folder, each) for each in checkpoint), trained.pipeline.path, label_map]


def _export_folder(trained: Trained, out: str, *, overwrite: bool) -> tuple[str, str]:
    """Writes and verifies a SavedModel.

    Returns:
        The path to load the SavedModel from, and a message that says how far its detections are
        from the checkpoint's.
    """
    with staging.staged(out, expected=["saved_model.pb"], overwrite=overwrite) as draft:
        logger.info("Converting to SavedModel")
        write_saved_model(trained, serving_graph(trained.model), draft)
        report = checked(trained, draft)
    if holds_checkpoints(out):  # The folder's own path would open the checkpoints instead.
        return files.join(out, "saved_model.pb"), report
    return out, report


def checked(
    trained: Trained, path: str, options: ExportOptions | None = None, size: Any = None
) -> str:
    """Opens a written export, and verifies it against the checkpoint on a few test images.

    Args:
        trained: The model that was exported.
        path: The export.
        options: The export's options, whose `quantize` sets the tolerance.
        size: The export's input height and width, if it accepts only one size.

    Returns:
        A message that says how far the export's detections are from the checkpoint's, or "" if
        neither model detected anything.

    Raises:
        RunError: If a difference exceeds the tolerance.
    """
    options = options or ExportOptions()
    images = samples.trial_images(trained, options.data if options.is_calibrated else None)
    origin = "of your images"
    if not images:
        images = samples.generated_images()
        origin = "generated images"
    if size:
        images = [resize_image(image, size).numpy().astype("uint8") for image in images]
    # The CPU computes exactly in float32, which a GPU may not.
    runner = open_model(path, Findings(), execution=Execution(Device(CPU)))
    agreement = verify(trained, runner, images, options.quantize)
    if agreement is None:
        return ""
    report = f"Its detections are within {_rounded_up(agreement.largest)} of the checkpoint's."
    if options.quantize:
        report += (
            f"\n  Checked on {len(images)} {origin}, where the median detection differs by "
            f"{_rounded_up(agreement.median)}. Measure the change in mAP with `evaluate`."
        )
    return report


def _rounded_up(difference: float) -> str:
    """Formats a difference for a message, rounded up to two significant digits."""
    rounded = decimal.Context(2, decimal.ROUND_UP).create_decimal(difference)
    return f"{float(rounded):g}"


def _check_options(kind: str, options: ExportOptions) -> None:
    """Raises `UserError` if a format or quantization is unknown, or an option is not supported."""
    quantize = options.quantize
    for value, known in ((kind, FORMATS), (quantize or "int8", QUANTIZATIONS)):
        if value not in known:
            advice = did_you_mean(str(value), known)
            raise UserError(f"{value!r} is not known.{advice} Use one of {', '.join(known)}.")
    if quantize and quantize not in FORMATS[kind].quantizations:
        supporting_formats = " or ".join(
            name for name, row in FORMATS.items() if quantize in row.quantizations
        )
        raise UserError(
            f"Only {supporting_formats} can be quantized to {quantize}. Change {flag('format')} or "
            f"{flag('quantize')}, or remove {flag('quantize')} to export {kind} in float32."
        )
    if options.dynamic_batch and not FORMATS[kind].has_dynamic_batch:
        raise UserError(
            f"A {FORMATS[kind].title} file takes one image at a time. Remove "
            f"{flag('dynamic_batch', True)}, or export with {flag('format', 'onnx')}."
        )
    if not (options.nms or FORMATS[kind].module):
        raise UserError(
            "A SavedModel always includes NMS. For the outputs before NMS, read its "
            "raw_detection_boxes and raw_detection_scores, or export with "
            f"{flag('format', 'onnx')} or {flag('format', 'tflite')}."
        )
    if options.data and not options.is_calibrated:
        logger.warning(
            f"{flag('data')} has no effect: only int8 and uint8 quantization use calibration data."
        )
