"""A pipeline config as a dict of its blocks, and back.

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

_BLOCKS = {
    "model": "model",
    "train_config": "train_config",
    "train_input_config": "train_input_reader",
    "eval_config": "eval_config",
}


def get_configs_from_pipeline_file(
    pipeline_config_path: str, config_override: str | None = None
) -> dict[str, Any]:
    """Reads a pipeline config.

    Args:
        pipeline_config_path: The file.
        config_override: Config text to lay over it. A list that it sets replaces the file's.

    Returns:
        The messages "model", "train_config", "train_input_config" and "eval_config", the list
        "eval_input_configs", and where the file has them "eval_input_config" (the list's first)
        and "graph_rewriter_config".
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
    """Reads files that hold one block each. Returns those, as `get_configs_from_pipeline_file`."""
    given = {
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
    paths, findings = (
        {blocks[key]: os.fspath(path) for key, path in given.items() if path},
        Findings(),
    )
    config = read_parts(paths, findings).config
    findings.report()
    return {key: getattr(config, block) for key, block in blocks.items() if block in paths}


def create_pipeline_proto_from_configs(configs: Mapping[str, Any]) -> TrainEvalPipelineConfig:
    """Joins a dict from `get_configs_from_pipeline_file` into one message."""
    return TrainEvalPipelineConfig(
        eval_input_reader=configs["eval_input_configs"],
        graph_rewriter=configs.get("graph_rewriter_config"),
        **{block: configs[key] for key, block in _BLOCKS.items()},
    )


def save_pipeline_config(pipeline_config: TrainEvalPipelineConfig, directory: str) -> None:
    """Writes the message as `pipeline.config` in `directory`, which is made if need be."""
    files.make_folder(directory := os.fspath(directory))
    text = text_format.MessageToString(pipeline_config, as_utf8=True)
    files.write(files.join(directory, "pipeline.config"), text)
