"""Reads the config that a copy of upstream's training script names, with the script's overrides."""

import os
from collections.abc import Mapping
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.compat.config_overrides import apply_overrides, blocks_of
from object_detection._src.config.pipeline import Pipeline, read_pipeline


def read_config(
    path: str,
    findings: Findings,
    *,
    override_text: str | None,
    named_overrides: Mapping[str, Any],
    use_tpu: bool,
) -> Pipeline:
    """Reads a pipeline config, and applies `override_text` and then `named_overrides` to it.

    Raises:
        UserError: If `use_tpu` is true.
    """
    if use_tpu:
        raise UserError("use_tpu: TPUs are not supported. Set it to False to use a GPU or the CPU.")
    pipeline = read_pipeline(os.fspath(path), findings, override_text)
    apply_overrides(blocks_of(pipeline.config), named_overrides, findings)
    return pipeline


def note_unused(findings: Findings, **is_changed: bool) -> None:
    """Notes the arguments that have no effect, but that the caller changed from their defaults."""
    names = [name for name, changed in is_changed.items() if changed]
    if names:
        findings.note(f"Arguments that have no effect here: {', '.join(names)}")


def keep_only_eval_reader(pipeline: Pipeline, index: int) -> None:
    """Removes every `eval_input_reader` block from the config, except the block at `index`."""
    readers = pipeline.config.eval_input_reader
    if index and not readers[index].name:
        # Results are logged under the position of an unnamed reader, which would otherwise be 0.
        readers[index].name = str(index)
    del readers[index + 1 :]
    del readers[:index]
