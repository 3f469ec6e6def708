"""Converts between pipeline config files and upstream's dict of config blocks.

Example:
    configs = config_util.get_configs_from_pipeline_file("my.config")
    configs["train_config"].batch_size = 8
    config_util.save_pipeline_config(config_util.create_pipeline_proto_from_configs(configs), "out")
"""

import os
from collections.abc import Mapping
from typing import Any

from google.protobuf import text_format

from object_detection._src.base import files
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import read_parts, read_pipeline
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

# The pipeline config's field name for each key of the dict.
_BLOCKS = {
    "model": "model",
    "train_config": "train_config",
    "train_input_config": "train_input_reader",
    "eval_config": "eval_config",
}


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
    configs = {key: getattr(config, block) for key, block in _BLOCKS.items()}
    configs["eval_input_configs"] = config.eval_input_reader
    if config.eval_input_reader:
        configs["eval_input_config"] = config.eval_input_reader[0]
    if config.HasField("graph_rewriter"):
        configs["graph_rewriter_config"] = config.graph_rewriter
    return configs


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
    blocks = _BLOCKS | {
        "eval_input_configs": "eval_input_reader",
        "graph_rewriter_config": "graph_rewriter",
    }
    paths = {blocks[key]: os.fspath(path) for key, path in paths_by_key.items() if path}
    findings = Findings()
    config = read_parts(paths, findings).config
    findings.report()
    return {key: getattr(config, block) for key, block in blocks.items() if block in paths}


def create_pipeline_proto_from_configs(configs: Mapping[str, Any]) -> TrainEvalPipelineConfig:
    """Builds a pipeline config message from the dict of `get_configs_from_pipeline_file`."""
    return TrainEvalPipelineConfig(
        eval_input_reader=configs["eval_input_configs"],
        graph_rewriter=configs.get("graph_rewriter_config"),
        **{block: configs[key] for key, block in _BLOCKS.items()},
    )


def save_pipeline_config(pipeline_config: TrainEvalPipelineConfig, directory: str) -> None:
    """Writes the config as `pipeline.config` in `directory`, creating the directory if needed."""
    directory = os.fspath(directory)
    files.make_folder(directory)
    text = text_format.MessageToString(pipeline_config, as_utf8=True)
    files.write(files.join(directory, "pipeline.config"), text)
