"""Writes exports in the folder layouts of upstream's four export scripts."""

import contextlib
import copy
import logging
import os
from collections.abc import Iterator

from google.protobuf import text_format

from object_detection._src.artifacts.local_paths import without_local_paths
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import ownership, staging
from object_detection._src.compat.export import tflite_graphs
from object_detection._src.compat.export.tflite_graphs import PostProcessing
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.export import saved_models
from object_detection._src.export.exporter import checked, source_files
from object_detection._src.export.one_stage import OneStage
from object_detection._src.export.serving import check_input_type, serving_graph
from object_detection._src.loading.file_formats import FROZEN_GRAPH
from object_detection._src.loading.trained import Trained, find_checkpoint, open_trained
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys
from object_detection._src.weights.locate import number_of, prefixes_in

logger = logging.getLogger(__name__)

_CONFIG = "pipeline.config"


def export_tf2(
    pipeline: Pipeline, checkpoint: str, out: str, input_type: str, *, overwrite: bool = False
) -> None:
    """Writes what `exporter_main_v2` writes: `saved_model/`, `checkpoint/` and the config.

    Args:
        pipeline: The model's config.
        checkpoint: A checkpoint's prefix, or a folder whose newest checkpoint is exported.
        out: The folder to write.
        input_type: The kind of input, such as "image_tensor": a key of `graph_runner.INPUT_TYPES`.
        overwrite: Whether to replace existing files that are not from an earlier export.
    """
    check_input_type(input_type)
    with _exporting(pipeline, checkpoint, out, overwrite=overwrite, with_config=True) as (
        trained,
        draft,
    ):
        folder = os.path.join(draft, "saved_model")
        frozen = serving_graph(trained.model, input_type, pads_as_upstream=True)
        saved_models.write_saved_model(trained, frozen, folder)
        saved_models.write_tf2_checkpoint(trained, os.path.join(draft, "checkpoint"))
        checked(trained, folder)


def export_tf1(
    pipeline: Pipeline,
    checkpoint: str,
    out: str,
    input_type: str,
    shape: list[int | None] | None = None,
    *,
    with_text: bool = False,
    overwrite: bool = False,
) -> None:
    """Writes what `export_inference_graph` writes: a frozen graph, a SavedModel and a checkpoint.

    Args:
        pipeline: The model's config, which is written too.
        checkpoint: A checkpoint's prefix, or a folder whose newest checkpoint is exported.
        out: The folder to write.
        input_type: The kind of input, such as "image_tensor": a key of `graph_runner.INPUT_TYPES`.
        shape: The input's batch size, height, width and channels. A dimension that is None may have
            any size.
        with_text: Whether to write the graph as text too, in `inference_graph.pbtxt`.
        overwrite: Whether to replace existing files that are not from an earlier export.
    """
    check_input_type(input_type)
    with _exporting(pipeline, checkpoint, out, overwrite=overwrite, with_config=True) as (
        trained,
        draft,
    ):
        frozen = serving_graph(
            trained.model,
            input_type,
            shape,
            keeps=lambda key: key != Keys.detection_anchor_indices,
            pads_as_upstream=True,
        )
        saved_models.write_tf1_files(trained, frozen, draft)
        if with_text:
            files.write(
                os.path.join(draft, "inference_graph.pbtxt"),
                text_format.MessageToString(frozen.graph_def),
            )
        size = None
        if shape and all(shape[1:3]):
            size = tuple(shape[1:3])
        checked(trained, os.path.join(draft, FROZEN_GRAPH), size=size)


def export_tflite_tf2(
    pipeline: Pipeline,
    checkpoint: str,
    out: str,
    given: PostProcessing,
    *,
    keypoints: bool = False,
    keypoint_label_map: str | None = None,
    overwrite: bool = False,
) -> None:
    """Writes what `export_tflite_graph_tf2` writes: a SavedModel for the TFLite converter.

    Args:
        pipeline: The model's config.
        checkpoint: A checkpoint's prefix, or a folder whose newest checkpoint is exported.
        out: The folder to write.
        given: The options of TFLite's detection op.
        keypoints: Whether to output a CenterNet's keypoints too.
        keypoint_label_map: Overrides the path of a CenterNet's keypoint label map.
        overwrite: Whether to replace existing files that are not from an earlier export.
    """
    if keypoint_label_map and pipeline.config.model.HasField("center_net"):
        pipeline = copy.deepcopy(pipeline)
        pipeline.config.model.center_net.keypoint_label_map_path = keypoint_label_map
    with _exporting(pipeline, checkpoint, out, overwrite=overwrite) as (trained, draft):
        stage = OneStage(trained.model, "TFLite")
        has_keypoints = bool(pipeline.config.model.center_net.keypoint_estimation_task)
        if (keypoints or keypoint_label_map) and not has_keypoints:
            logger.warning(
                "Keypoints are not exported, because the model is not a CenterNet with keypoints."
            )
        folder = os.path.join(draft, "saved_model")
        tflite_graphs.write_tf2_graph(stage, given, folder, keypoints=keypoints and has_keypoints)
        saved_models.write_card(trained, folder)  # `load` reads it for the converted TFLite file.


def export_tflite_tf1(
    pipeline: Pipeline,
    checkpoint: str,
    out: str,
    given: PostProcessing | None,
    *,
    overwrite: bool = False,
) -> None:
    """Writes what `export_tflite_ssd_graph` writes: `tflite_graph.pb` and `tflite_graph.pbtxt`.

    Args:
        pipeline: The model's config.
        checkpoint: A checkpoint's prefix, or a folder whose newest checkpoint is exported.
        out: The folder to write.
        given: The options of TFLite's detection op, or None for a graph without that op.
        overwrite: Whether to replace existing files that are not from an earlier export.
    """
    with _exporting(pipeline, checkpoint, out, overwrite=overwrite) as (trained, draft):
        stage = OneStage(trained.model, "TFLite", rounds=_has_quantization_ranges(trained))
        graph_def = tflite_graphs.tf1_graph(stage, given)
        files.write(os.path.join(draft, "tflite_graph.pb"), graph_def.SerializeToString())
        files.write(
            os.path.join(draft, "tflite_graph.pbtxt"), text_format.MessageToString(graph_def)
        )


def _has_quantization_ranges(trained: Trained) -> bool:
    """Returns whether quantization-aware training has measured the model's activation ranges.

    Warns if the model is configured for such training but has not trained with fake quantization.
    """
    quantizer = trained.model.detector.quantizer
    if quantizer and not quantizer.has_rounded():
        result = "may score far lower" if quantizer.is_measured() else "will stay in float32"
        logger.warning(
            "%s was not trained with fake quantization, so a uint8 conversion of this graph %s. "
            "Train for more steps than graph_rewriter's delay, or run: object-detection export "
            "MODEL --format tflite --quantize uint8",
            trained.prefix,
            result,
        )
    return bool(quantizer and quantizer.is_measured())


@contextlib.contextmanager
def _exporting(
    pipeline: Pipeline, checkpoint: str, out: str, *, overwrite: bool, with_config: bool = False
) -> Iterator[tuple[Trained, str]]:
    """Loads a checkpoint, and yields the model and a temporary folder to write the export in.

    If the `with` block ends without an error, the written files are moved to `out`.

    If `with_config` is true, a `pipeline.config` is written too. In that case, `UserError` is
    raised if `out` holds a training run's checkpoints or the checkpoint that is being exported.
    """
    findings = Findings()
    prefix = find_checkpoint(checkpoint, findings, prefer_best=False)
    checkpoint_folder = os.path.dirname(prefix)
    source_folders = (checkpoint_folder, checkpoint_folder.removesuffix("checkpoint"))
    is_run = any(map(number_of, prefixes_in(out)))
    if with_config and (is_run or any(files.same(out, folder or ".") for folder in source_folders)):
        raise UserError(
            f"{out} holds checkpoints, which an export would replace. Choose another output folder."
        )
    writes_config = with_config and not _keeps_users_config(pipeline, out, findings)
    trained = open_trained(prefix, findings, pipeline)
    findings.report()
    expected = [_CONFIG] if writes_config else []
    inputs = source_files(trained)
    with staging.staged(out, expected=expected, inputs=inputs, overwrite=overwrite) as draft:
        logger.info("Exporting %s, step %d", prefix, trained.step)
        yield trained, draft
        if writes_config:
            text = text_format.MessageToString(without_local_paths(pipeline.config), as_utf8=True)
            files.write(os.path.join(draft, _CONFIG), text)
    logger.info("Wrote %s", out)


def _keeps_users_config(pipeline: Pipeline, out: str, findings: Findings) -> bool:
    """Returns whether an existing `pipeline.config` in `out` must not be overwritten.

    This check exists because users often export into the folder that holds their config. The file
    is kept in two cases:

    - `pipeline` was read from the file. If `pipeline` has been changed since, a warning is added to
      `findings`.
    - The user wrote the file, and it has the same settings as `pipeline`.
    """
    path = files.join(out, _CONFIG)
    is_input = files.same(pipeline.path, path)
    if not files.exists(path) or (path in ownership.written_by_us(out) and not is_input):
        return False
    try:
        is_same = read_pipeline(path, Findings()).config == pipeline.config
    except UserError:
        return False
    if is_input and not is_same:
        findings.warn(
            "The export's config was not written, because it would replace the input config "
            f"{path}. That file lacks the changes made for this export."
        )
        return True
    return is_same
