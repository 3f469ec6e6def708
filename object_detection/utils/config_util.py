"""Reads, inspects, overrides and writes pipeline configs.

As in upstream, a config is handled as a dict of its top-level blocks, such as "train_config".

Example:
    configs = config_util.get_configs_from_pipeline_file("my.config")
    configs["train_config"].batch_size = 8
    config_util.save_pipeline_config(config_util.create_pipeline_proto_from_configs(configs), "out")
"""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from google.protobuf import text_format

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.compat import config_overrides
from object_detection._src.compat.config_overrides import BLOCK_FIELDS
from object_detection._src.config.pipeline import read_parts
from object_detection._src.config.settings import chosen
from object_detection.protos.graph_rewriter_pb2 import GraphRewriter
from object_detection.protos.image_resizer_pb2 import ImageResizer
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.protos.model_pb2 import DetectionModel
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.protos.train_pb2 import TrainConfig

_MOVING_AVERAGE_SUFFIX = "/ExponentialMovingAverage"


def get_configs_from_pipeline_file(
    pipeline_config_path: str, config_override: str | None = None
) -> dict[str, Any]:
    """Reads a pipeline config file, and returns its blocks as a dict.

    Args:
        pipeline_config_path: The config file.
        config_override: Config text that is merged over the file's config. A repeated field in the
            override replaces the file's values.

    Returns:
        A dict with the messages "model", "train_config", "train_input_config" and "eval_config",
        and the list "eval_input_configs". If the file has them, the dict also holds
        "eval_input_config" (the first of that list) and "graph_rewriter_config".
    """
    findings = Findings()
    config = read_pipeline(os.fspath(pipeline_config_path), findings, config_override).config
    findings.report()
    return create_configs_from_pipeline_proto(config)


def create_configs_from_pipeline_proto(pipeline_config: TrainEvalPipelineConfig) -> dict[str, Any]:
    """Returns a config's blocks as a dict, with the keys of `get_configs_from_pipeline_file`.

    The blocks are not copied, so editing a block edits `pipeline_config`.
    """
    return config_overrides.blocks_of(pipeline_config)


def get_configs_from_multiple_files(
    model_config_path: str = "",
    train_config_path: str = "",
    train_input_config_path: str = "",
    eval_config_path: str = "",
    eval_input_config_path: str = "",
    graph_rewriter_config_path: str = "",
) -> dict[str, Any]:
    """Reads config files that each hold a single block, and returns the blocks as a dict.

    The keys are as in `get_configs_from_pipeline_file`. A block whose path is empty is left out.
    """
    paths_by_key = {
        "model": model_config_path,
        "train_config": train_config_path,
        "train_input_config": train_input_config_path,
        "eval_config": eval_config_path,
        "eval_input_configs": eval_input_config_path,
        "graph_rewriter_config": graph_rewriter_config_path,
    }
    paths = {BLOCK_FIELDS[key]: os.fspath(path) for key, path in paths_by_key.items() if path}
    findings = Findings()
    config = read_parts(paths, findings).config
    findings.report()
    return {key: getattr(config, field) for key, field in BLOCK_FIELDS.items() if field in paths}


def get_graph_rewriter_config_from_file(graph_rewriter_config_file: str) -> GraphRewriter:
    """Reads a file that holds the contents of a `graph_rewriter` block."""
    configs = get_configs_from_multiple_files(graph_rewriter_config_path=graph_rewriter_config_file)
    return configs["graph_rewriter_config"]


def create_pipeline_proto_from_configs(configs: Mapping[str, Any]) -> TrainEvalPipelineConfig:
    """Builds a pipeline config message from the dict of `get_configs_from_pipeline_file`."""
    blocks = {field: configs[key] for key, field in BLOCK_FIELDS.items() if key in configs}
    return TrainEvalPipelineConfig(**blocks)


def save_pipeline_config(pipeline_config: TrainEvalPipelineConfig, directory: str) -> None:
    """Writes the config as `pipeline.config` in `directory`, creating the directory if needed."""
    directory = os.fspath(directory)
    files.make_folder(directory)
    _write(pipeline_config, files.join(directory, "pipeline.config"))


def clear_fine_tune_checkpoint(pipeline_config_path: str, new_pipeline_config_path: str) -> None:
    """Writes a copy of a pipeline config file, with its `fine_tune_checkpoint` cleared."""
    no_weights = 'fine_tune_checkpoint: "" load_all_detection_checkpoint_vars: false'
    findings = Findings()
    pipeline = read_pipeline(
        os.fspath(pipeline_config_path), findings, f"train_config {{ {no_weights} }}"
    )
    findings.report()
    _write(pipeline.config, os.fspath(new_pipeline_config_path))


def update_fine_tune_checkpoint_type(train_config: TrainConfig) -> None:
    """Fills in `fine_tune_checkpoint_type`, if it is empty, from an older config field.

    The type becomes "detection" if the deprecated `from_detection_checkpoint` is true, and
    "classification" otherwise.
    """
    if train_config.fine_tune_checkpoint_type:
        return
    if train_config.from_detection_checkpoint:
        train_config.fine_tune_checkpoint_type = "detection"
    else:
        train_config.fine_tune_checkpoint_type = "classification"


def get_number_of_classes(model_config: DetectionModel) -> int:
    """Returns the model's `num_classes`."""
    return _model_field(model_config, "num_classes")


def get_image_resizer_config(model_config: DetectionModel) -> ImageResizer:
    """Returns the model's `image_resizer` block."""
    return _model_field(model_config, "image_resizer")


def get_spatial_image_size(image_resizer_config: ImageResizer) -> list[int]:
    """Returns the [height, width] of a resizer's output, or [-1, -1] if it depends on the image."""
    kind, resizer = chosen(image_resizer_config, "image_resizer")
    if kind == "fixed_shape_resizer":
        return [resizer.height, resizer.width]
    if kind == "keep_aspect_ratio_resizer" and resizer.pad_to_max_dimension:
        return [resizer.max_dimension, resizer.max_dimension]
    return [-1, -1]


def get_max_num_context_features(model_config: DetectionModel) -> int | None:
    """Returns a Faster R-CNN's `max_num_context_features`, or None for any other model."""
    if not model_config.HasField("faster_rcnn"):
        return None
    return model_config.faster_rcnn.context_config.max_num_context_features


def get_context_feature_length(model_config: DetectionModel) -> int | None:
    """Returns a Faster R-CNN's `context_feature_length`, or None for any other model."""
    if not model_config.HasField("faster_rcnn"):
        return None
    return model_config.faster_rcnn.context_config.context_feature_length


def get_optimizer_type(train_config: TrainConfig) -> str | None:
    """Returns the optimizer's field name, such as "adam_optimizer", or None if there is none."""
    return train_config.optimizer.WhichOneof("optimizer")


def get_learning_rate_type(optimizer_config: Any) -> str | None:
    """Returns the kind of learning rate schedule, such as "constant_learning_rate", or None.

    `optimizer_config` is one optimizer's block, such as `adam_optimizer`.
    """
    return optimizer_config.learning_rate.WhichOneof("learning_rate")


def merge_external_params_with_configs(
    configs: dict[str, Any], hparams: Any = None, kwargs_dict: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Overrides settings in a dict of config blocks, in place, and returns the dict.

    An override's key has one of three forms:

    - A field's path, such as "model.ssd.num_classes" or "train_config.batch_size".
    - A field of a named input reader, such as "eval_input_configs:NAME:input_path".
    - A short name, such as "batch_size", "train_steps", "num_classes", "label_map_path",
      "train_input_path", "eval_input_path", "momentum_optimizer_value" or "learning_rate".
      "learning_rate" also scales the schedule's warm-up rate and the rates of its manual steps.

    A value of None or "" is skipped, and an unknown short name is ignored with a warning.

    Args:
        configs: The result of `get_configs_from_pipeline_file`.
        hparams: The result of `model_hparams.create_hparams`. Its values override `kwargs_dict`.
        kwargs_dict: The overrides by key.
    """
    overrides = dict(kwargs_dict or {})
    if hparams is not None:
        overrides |= hparams.values()
    overrides.pop("load_pretrained", None)  # It is `model_lib`'s, and not a config setting.
    findings = Findings()
    config_overrides.apply_overrides(configs, overrides, findings)
    findings.report()
    return configs


def check_and_parse_input_config_key(
    configs: Mapping[str, Any], key: str
) -> tuple[bool, str | None, str | None, str]:
    """Finds which input reader and field a config override's key refers to, if any.

    Examples of such keys are "eval_shuffle" and "eval_input_configs:NAME:shuffle".

    Returns:
        A tuple of four values. If `key` refers to an input reader, they are True, the reader's key
        in `configs`, the reader's name and the field's name. The reader's name is None if `key`
        includes none. For any other key, the tuple is (False, None, None, key).
    """
    return config_overrides.parse_reader_key(configs, key)


def update_input_reader_config(
    configs: Mapping[str, Any],
    key_name: str | None = None,
    input_name: str | None = None,
    field_name: str | None = None,
    value: Any = None,
    path_updater: Callable[[InputReader, Any], None] = config_overrides.set_input_path,
) -> None:
    """Sets one field of one input reader, in place.

    Args:
        configs: The result of `get_configs_from_pipeline_file`.
        key_name: "train_input_config" or "eval_input_configs".
        input_name: The reader's `name`. It may be None if there is only one reader.
        field_name: A field of the reader, such as "shuffle", or "input_path" for its TFRecords.
        value: The new value.
        path_updater: Called with the reader and `value` to set "input_path".
    """
    reader = config_overrides.find_reader(configs, key_name, input_name)
    if field_name is None:
        raise UserError('field_name is required. Name a field of the reader, such as "shuffle".')
    if field_name == "input_path":
        path_updater(reader, value)
    else:
        config_overrides.set_field(reader, field_name, value, field_name)


def remove_unnecessary_ema(
    variables_to_restore: dict[str, Any], no_ema_collection: Iterable[str] | None = None
) -> dict[str, Any]:
    """Renames checkpoint keys, so that some variables load their plain values instead of EMAs.

    An EMA is a variable's exponential moving average. `variables_to_restore` maps checkpoint keys
    to variables. In the returned copy, "/ExponentialMovingAverage" is removed from each key that
    contains a string from `no_ema_collection`.
    """
    texts = list(no_ema_collection or ())
    renamed = {}
    for key, variable in variables_to_restore.items():
        if any(text in key for text in texts):
            key = key.replace(_MOVING_AVERAGE_SUFFIX, "")
        renamed[key] = variable
    return renamed


def _model_field(model_config: DetectionModel, field: str) -> Any:
    """Returns a field of whichever architecture block is set, such as `model_config.ssd`."""
    family, block = chosen(model_config, "model")
    if not hasattr(block, field):
        raise UserError(f"model.{family} has no {field}. Use a model such as ssd or faster_rcnn.")
    return getattr(block, field)


def _write(config: TrainEvalPipelineConfig, path: str) -> None:
    files.write(path, text_format.MessageToString(config, as_utf8=True))
