"""Implements the command lines of the original Object Detection API's four export scripts."""

from collections.abc import Sequence
from typing import Any

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.flags import Flags
from object_detection._src.cli.process import script
from object_detection._src.config.pipeline import Pipeline

_NO_SIDE_INPUTS = "no supported model has side inputs"


@script
def exporter_main_v2(argv: Sequence[str], findings: Findings) -> None:
    """Exports a TF2 SavedModel, with its checkpoint and config."""
    flags = _common_flags("Exports a SavedModel, with its checkpoint and config.", "dir")
    _add_input_flags(flags)
    given, pipeline, checkpoint = _parse(flags, "dir", argv, findings)
    from object_detection._src.compat.export.folders import export_tf2

    input_type = given.input_type or "image_tensor"
    export_tf2(pipeline, checkpoint, given.output_directory, input_type, overwrite=given.overwrite)


@script
def export_inference_graph(argv: Sequence[str], findings: Findings) -> None:
    """Exports a TF1-style frozen graph and SavedModel, with a checkpoint and the config."""
    flags = _common_flags(
        "Exports a frozen graph, a SavedModel, a checkpoint and the config.", "prefix"
    )
    _add_input_flags(flags)
    flags.text(
        "input_shape",
        "The input's shape as batch,height,width,3, such as 1,300,300,3. Use -1 for a dynamic "
        "size.",
    )
    flags.switch("write_inference_graph", "Also write the graph as text.")
    flags.text("additional_output_tensor_names", "Accepted for compatibility, and ignored.")
    flags.ineffective(
        "additional_output_tensor_names",
        "the graph's internal tensor names differ from the TensorFlow Object Detection API's",
    )
    given, pipeline, checkpoint = _parse(flags, "prefix", argv, findings)
    from object_detection._src.compat.export.folders import export_tf1

    input_type = given.input_type or "image_tensor"
    shape = None
    if given.input_shape:
        shape = _parse_input_shape(given.input_shape, input_type)
    export_tf1(
        pipeline,
        checkpoint,
        given.output_directory,
        input_type,
        shape,
        with_text=given.write_inference_graph,
        overwrite=given.overwrite,
    )


@script
def export_tflite_graph_tf2(argv: Sequence[str], findings: Findings) -> None:
    """Exports a SavedModel for the TFLite converter."""
    flags = _common_flags("Exports a SavedModel for the TFLite converter.", "dir")
    flags.number("max_detections", "The maximum number of detections per image.", 10)
    flags.switch(
        "ssd_use_regular_nms", "Use regular (per-class) NMS, which is slower and more accurate."
    )
    flags.switch("centernet_include_keypoints", "Add the keypoints and their scores as outputs.")
    flags.text(
        "keypoint_label_map_path",
        "The label map that defines the keypoints, in place of the config's label map.",
    )
    given, pipeline, checkpoint = _parse(flags, "dir", argv, findings)
    from object_detection._src.compat.export.folders import export_tflite_tf2
    from object_detection._src.compat.export.tflite_graphs import PostProcessing

    options = PostProcessing(given.max_detections, given.ssd_use_regular_nms)
    export_tflite_tf2(
        pipeline,
        checkpoint,
        given.output_directory,
        options,
        keypoints=given.centernet_include_keypoints,
        keypoint_label_map=given.keypoint_label_map_path,
        overwrite=given.overwrite,
    )


@script
def export_tflite_ssd_graph(argv: Sequence[str], findings: Findings) -> None:
    """Exports an SSD's frozen graph for the TFLite converter."""
    flags = _common_flags("Exports an SSD's frozen graph for the TFLite converter.", "prefix")
    flags.number("max_detections", "The maximum number of detections per image.", 10)
    flags.number("max_classes_per_detection", "The number of classes to output for each box.", 1)
    flags.number(
        "detections_per_class",
        "The maximum number of detections per class, with --use_regular_nms.",
        100,
    )
    flags.switch(
        "add_postprocessing_op",
        "Add the TFLite post-processing op, which decodes the boxes and runs NMS.",
        default=True,
    )
    flags.switch(
        "use_regular_nms", "Use regular (per-class) NMS, which is slower and more accurate."
    )
    given, pipeline, checkpoint = _parse(flags, "prefix", argv, findings)
    from object_detection._src.compat.export.folders import export_tflite_tf1
    from object_detection._src.compat.export.tflite_graphs import PostProcessing

    options = None
    if given.add_postprocessing_op:
        options = PostProcessing(
            given.max_detections,
            given.use_regular_nms,
            given.max_classes_per_detection,
            given.detections_per_class,
        )
    export_tflite_tf1(
        pipeline,
        checkpoint,
        given.output_directory,
        options,
        overwrite=given.overwrite,
    )


def _common_flags(description: str, form: str) -> Flags:
    """Returns the flags that all export scripts have.

    `form` is "dir" or "prefix", and completes the name of the flag `--trained_checkpoint_FORM`.
    """
    flags = Flags(description)
    flags.text("pipeline_config_path", "The pipeline config that the model was trained with.")
    flags.text(f"trained_checkpoint_{form}", "A run folder, or a checkpoint prefix.")
    flags.text("output_directory", "The folder to write the export to.")
    flags.text("config_override", "Pipeline config text that overrides the config's fields.")
    flags.switch(
        "overwrite", "Replace any existing file. By default only an earlier export is replaced."
    )
    return flags


def _add_input_flags(flags: Flags) -> None:
    """Adds the flags that describe the exported model's input.

    Only `--input_type` has an effect. `--use_side_inputs` and the `--side_input_*` flags are
    accepted for compatibility, and ignored.
    """
    flags.text(
        "input_type",
        "The exported model's input: image_tensor (default), float_image_tensor, "
        "encoded_image_string_tensor or tf_example.",
    )
    flags.switch("use_side_inputs", "Accepted for compatibility, and ignored.")
    flags.ineffective("use_side_inputs", _NO_SIDE_INPUTS)
    for name in ("side_input_shapes", "side_input_types", "side_input_names"):
        flags.text(name, "Accepted for compatibility, and ignored.")
        flags.ineffective(name, _NO_SIDE_INPUTS)


def _parse(
    flags: Flags, form: str, argv: Sequence[str], findings: Findings
) -> tuple[Any, Pipeline, str]:
    """Parses an export script's flags, reads the config and imports TensorFlow.

    `form` is "dir" or "prefix", and completes the name of the flag `--trained_checkpoint_FORM`.

    Returns:
        The flag values, the config, and the checkpoint's folder or prefix.
    """
    source = f"trained_checkpoint_{form}"
    given = flags.parse(argv, ["pipeline_config_path", source, "output_directory"], findings)
    pipeline = read_pipeline(given.pipeline_config_path, findings, given.config_override)
    findings.report()
    start_tensorflow()
    return given, pipeline, given[source].value


def _parse_input_shape(text: str, input_type: str) -> list[int | None]:
    """Parses `--input_shape` into [batch, height, width, 3], with None for a dynamic size."""
    sizes = text.replace(" ", "").replace("None", "-1").split(",")
    are_sizes_valid = all(size == "-1" or (size.isdecimal() and int(size)) for size in sizes)
    if not (are_sizes_valid and sizes[3:] == ["3"] and input_type.endswith("image_tensor")):
        raise UserError(
            f"--input_shape is {text!r}. It must be batch,height,width,3, such as -1,300,300,3, "
            "and needs --input_type image_tensor or float_image_tensor."
        )
    return [None if size == "-1" else int(size) for size in sizes]
