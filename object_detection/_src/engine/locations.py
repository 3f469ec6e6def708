"""Finds the files that a config names, mending what has only one possible meaning."""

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
    """Returns the path as it should have been written, and what `find` made of it."""
    with pipeline.locating_errors(field):
        try:
            return path, find(path)
        except UserError as error:
            failure = error
        mended = os.path.expanduser(path.strip().replace("\\", "/"))
        if mended != path and (result := _attempt(find, mended)):
            findings.warn(pipeline.describe(field, f"{path} does not exist. Using {mended}."))
            return mended, result
        beside = files.join(os.path.dirname(pipeline.path), mended)
        if not files.scheme(mended) and beside != mended and _attempt(find, beside) is not None:
            raise UserError(
                f"{failure} Paths start from the working directory, not from the config's folder: "
                f"write {beside}"
            )
        raise failure


def _attempt(find: Callable[[str], _Result], path: str) -> _Result | None:
    try:
        return find(path)
    except UserError:
        return None
