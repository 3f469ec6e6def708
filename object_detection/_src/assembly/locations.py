"""Resolves the paths in a config, and corrects unambiguous mistakes in them."""

import os
from collections.abc import Callable
from typing import TypeVar

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline

_Result = TypeVar("_Result")


def resolve(
    path: str, find: Callable[[str], _Result], pipeline: Pipeline, findings: Findings, *, field: str
) -> tuple[str, _Result]:
    """Calls `find` on a path from the config, and returns the path that worked and the result.

    If the path fails as written, it is tried again without surrounding spaces, with forward slashes
    and with `~` expanded. If the corrected path works, a warning is added to `findings`.

    Args:
        path: The path as written in the config.
        find: Looks up a path, and raises `UserError` if nothing is there.
        pipeline: The config, so that messages can point to the field in its file.
        findings: Receives the warning.
        field: The config field that holds the path.

    Raises:
        UserError: If neither the original nor the corrected path is found. If the path exists
            relative to the config's folder, the error says so.
    """
    with pipeline.locating_errors(field):
        try:
            return path, find(path)
        except UserError as error:
            failure = error
        corrected = os.path.expanduser(path.strip().replace("\\", "/"))
        if corrected != path:
            result = _attempt(find, corrected)
            if result:
                findings.warn(
                    pipeline.describe(field, f"{path} does not exist, so {corrected} is used.")
                )
                return corrected, result
        beside_config = files.join(os.path.dirname(pipeline.path), corrected)
        if (
            not files.scheme(corrected)
            and beside_config != corrected
            and _attempt(find, beside_config) is not None
        ):
            raise UserError(
                f"{failure} Relative paths start from the working directory, not from the "
                f"config's folder. Change the path to {beside_config}"
            )
        raise failure


def _attempt(find: Callable[[str], _Result], path: str) -> _Result | None:
    """Returns `find(path)`, or None if that raises `UserError`."""
    try:
        return find(path)
    except UserError:
        return None
