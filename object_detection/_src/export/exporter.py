"""Exports a checkpoint in one of the formats."""

import logging
import os
from typing import Any

from object_detection._src.base import files, staging
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.export import samples
from object_detection._src.export.formats import FORMATS, QUANTIZATIONS, ExportOptions, format_of
from object_detection._src.export.opening import open_model
from object_detection._src.export.saved_models import write_saved_model
from object_detection._src.export.serving import serving_graph
from object_detection._src.export.single_file import SingleFile
from object_detection._src.export.tensorflow_models import holds_checkpoints
from object_detection._src.export.trained import Trained
from object_detection._src.export.verification import verify
from object_detection._src.pipeline.resizers import resize_image

logger = logging.getLogger(__name__)


def export(
    trained: Trained, kind: str, out: str, options: ExportOptions, *, overwrite: bool = False
) -> str:
    """Returns the export's path."""
    _check_options(kind, options)
    form = FORMATS[kind]
    if form.module:
        file = SingleFile(trained, form, options)
        path, difference = _export_file(file, kind, out, options, overwrite=overwrite)
        inputs, outputs = file.describe_input(), file.describe_outputs()
    else:
        path, difference = _export_folder(trained, out or ".", overwrite=overwrite)
        inputs = "input_tensor, uint8 [batch, height, width, 3], RGB of any size"
        outputs = form.describe_outputs(trained.model.detector.detail_names)
    summary = f"Wrote {path}."
    if difference is not None:
        summary += f" Its detections are within {difference:.1g} of the checkpoint's."
    logger.info("%s\n  Input: %s\n  Outputs: %s", summary, inputs, outputs)
    if tile := trained.card.tile_size:
        logger.info(
            "The file takes one tile of %d pixels. `load` and `predict` cut and merge them.", tile
        )
    return path


def _export_file(
    file: SingleFile, kind: str, out: str, options: ExportOptions, *, overwrite: bool
) -> tuple[str, float | None]:
    """Returns the file's path, and its difference from the checkpoint."""
    is_folder = files.is_folder(out or ".") or out.endswith(("/", os.sep))
    path = files.join(out, f"model.{kind}") if is_folder else out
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
        files.write(written := os.path.join(draft, name), file.content())
        return path, checked(file.trained, written, options.quantize)


def _is_earlier_export(path: str) -> bool:
    """Whether a file has our card. An empty one counts too: programs reserve a name with one."""
    if not files.size(path):
        return True
    form = format_of("", files.read(path, 16))
    return form is not None and form.reader().has_card(files.read(path))


def source_files(trained: Trained) -> list[str]:
    """Returns the files that a model was read from, which its export must not replace."""
    folder, name = os.path.split(trained.prefix)
    checkpoint = [each for each in files.names_in(folder or ".") if each.startswith(f"{name}.")]
    label_map = RunFolder(os.path.dirname(trained.pipeline.path)).label_map
    return [*(files.join(folder, each) for each in checkpoint), trained.pipeline.path, label_map]


def _export_folder(trained: Trained, out: str, *, overwrite: bool) -> tuple[str, float | None]:
    """Returns the path that opens the SavedModel, and its difference from the checkpoint."""
    with staging.staged(out, expected=["saved_model.pb"], overwrite=overwrite) as draft:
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
