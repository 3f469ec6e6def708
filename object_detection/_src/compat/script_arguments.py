"""Helpers for the arguments that users' training scripts pass to `model_lib` and `model_lib_v2`."""

import os
from collections.abc import Mapping
from typing import Any

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.compat.config_overrides import apply_overrides, blocks_of
from object_detection._src.config.pipeline import Pipeline


def read_config(
    path: str,
    findings: Findings,
    *,
    override_text: str | None,
    named_overrides: Mapping[str, Any],
    use_tpu: bool,
) -> Pipeline:
    """Reads a pipeline config, and applies `override_text` and then `named_overrides` to it.

    Args:
        path: The config file.
        findings: Collects the warnings about the config and the overrides.
        override_text: Config text whose fields replace the file's, as from `--config_override`.
        named_overrides: Values by key, such as {"batch_size": 8}.
        use_tpu: Must be false. True raises `UserError`, because TPUs are not supported.
    """
    if use_tpu:
        raise UserError("TPUs are not supported. Set use_tpu to False to use a GPU or the CPU.")
    pipeline = read_pipeline(os.fspath(path), findings, override_text)
    apply_overrides(blocks_of(pipeline.config), named_overrides, findings)
    return pipeline


def note_unused(findings: Findings, **is_changed: bool) -> None:
    """Tells the user about arguments that they set but that this package ignores.

    Args:
        findings: Collects the notes and warnings to print. The message is added to it.
        **is_changed: For each ignored argument, by name, whether the user gave a non-default value.
            Only the arguments for which this is true are reported.
    """
    names = [name for name, changed in is_changed.items() if changed]
    if names:
        findings.note(f"These arguments are accepted but have no effect: {', '.join(names)}")


def keep_only_eval_reader(pipeline: Pipeline, index: int) -> None:
    """Removes every `eval_input_reader` block from the config, except the block at `index`."""
    readers = pipeline.config.eval_input_reader
    if index and not readers[index].name:
        # Results are logged under the position of an unnamed reader, which would otherwise be 0.
        readers[index].name = str(index)
    del readers[index + 1 :]
    del readers[:index]
