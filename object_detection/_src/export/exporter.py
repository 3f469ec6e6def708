"""Exports a checkpoint as a SavedModel, a TFLite file or an ONNX file, and verifies it."""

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
        path, difference = _export_file(file, kind, out, options, overwrite=overwrite)
        inputs = file.describe_input()
        outputs = file.describe_outputs()
    else:
        path, difference = _export_folder(trained, out or ".", overwrite=overwrite)
        inputs = "input_tensor, uint8 [batch, height, width, 3], RGB of any size"
        outputs = export_format.describe_outputs(trained.model.detector.detail_names)
    summary = f"Wrote {path}."
    if difference is not None:
        summary += f" Its detections are within {difference:.1g} of the checkpoint's."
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
) -> tuple[str, float | None]:
    """Writes and verifies a single-file export.

    Returns:
        The file's path, and the largest difference in a score, box coordinate, mask or keypoint
        between the export and the checkpoint. The difference is None if neither detected anything.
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
        return path, checked(file.trained, draft_path, options.quantize)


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


def _export_folder(trained: Trained, out: str, *, overwrite: bool) -> tuple[str, float | None]:
    """Writes and verifies a SavedModel.

    Returns:
        The path to load the SavedModel from, and the largest difference in a score, box coordinate,
        mask or keypoint between the export and the checkpoint. The difference is None if neither
        detected anything.
    """
    with staging.staged(out, expected=["saved_model.pb"], overwrite=overwrite) as draft:
        logger.info("Converting to SavedModel")
        write_saved_model(trained, serving_graph(trained.model), draft)
        difference = checked(trained, draft)
    if holds_checkpoints(out):  # The folder's own path would open the checkpoints instead.
        return files.join(out, "saved_model.pb"), difference
    return out, difference


def checked(
    trained: Trained, path: str, quantize: str | None = None, size: Any = None
) -> float | None:
    """Opens a written export, and verifies it against the checkpoint on a few test images.

    Args:
        trained: The model that was exported.
        path: The export.
        quantize: The export's quantization, which sets the tolerance.
        size: The export's input height and width, if it accepts only one size.

    Returns:
        The largest difference in a score, box coordinate, mask or keypoint between the export and
        the checkpoint, or None if neither detected anything.

    Raises:
        RunError: If a difference exceeds the tolerance.
    """
    images = samples.trial_images(trained)
    if size:
        images = [resize_image(image, size).numpy().astype("uint8") for image in images]
    return verify(trained, open_model(path, Findings()), images, quantize)


def _check_options(kind: str, options: ExportOptions) -> None:
    """Raises `UserError` for an unknown format or quantization, or an option the format lacks."""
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
            f"Only {supporting_formats} can be quantized. Change {flag('format')}, or remove "
            f"{flag('quantize')} to export {kind} in float32."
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
