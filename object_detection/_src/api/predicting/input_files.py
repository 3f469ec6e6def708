"""Finds the files to predict or label, and gives each a unique id and output name.

The list of files is stored on disk, so that memory use does not grow with the number of files.
"""

import functools
import os
from collections.abc import Iterable, Iterator, Set
from pathlib import PurePath
from typing import NamedTuple

from object_detection._src.api.predicting.output_names import drawing_names, usual_drawing_name
from object_detection._src.base import files, paths
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import ownership
from object_detection._src.base.progress import Progress
from object_detection._src.inference.sources import media_under

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_MOST_DIGITS = 18  # So that an id fits in 64 bits.


class InputFile(NamedTuple):
    """An input image or video, its `image_id` in the results, and the path of its drawn copy."""

    path: str
    file_name: str  # The `file_name` in predictions.json.
    image_id: int | str
    drawing: str  # The drawn picture's or video's path within the output folder.


class InputFiles:
    """The input files of one command, in order."""

    def __init__(self, inputs: Iterable[InputFile]) -> None:
        self._by_drawing = DiskMap((file.drawing, file) for file in inputs)

    def __iter__(self) -> Iterator[InputFile]:
        return (file for _, file in self._by_drawing.entries())

    def __len__(self) -> int:
        return len(self._by_drawing)

    def has_drawing(self, name: str) -> bool:
        """Returns whether `name` is the output path of any input's annotated image or video."""
        return name in self._by_drawing


class _Found(NamedTuple):
    """An input file whose id and output name have not yet been made unique."""

    path: str
    file_name: str
    output_name: str  # The relative path from which the drawn copy's name is derived.


def input_files(source: Paths, out: str) -> InputFiles:
    """Returns the images and videos that `source` names, and logs the files that were skipped.

    `source` is one or more files, folders or glob patterns. Earlier output in the folder `out` is
    skipped.

    Raises:
        UserError: If `source` holds no image or video, or is not made of paths.
    """
    paths.refuse_unusable(out)
    given = _as_paths(source)
    findings = Findings(is_brief=True)
    search = _Search(out, findings)
    found: DiskMap[_Found] = DiskMap()  # By absolute path, so that each file is in it once.
    progress = Progress()
    for pattern in given:
        for top in paths.expand(pattern):
            for path, name in search.files_under(top):
                found.setdefault(files.absolute(path), _Found(path, name, name))
                if progress.due():
                    progress.show(f"Listing the inputs: {len(found):,} files", None)
    findings.report()
    if not found:
        raise UserError(
            f"Found no images or videos in {', '.join(given) or 'an empty list'}. Give an image, "
            "a video, or a folder or glob pattern that holds some."
        )
    names = DiskMap((file.file_name, None) for _, file in found.entries())
    if len(names) < len(found):  # As with cam1/0.jpg and cam2/0.jpg.
        _name_by_paths(found)
    return InputFiles(_with_ids_and_drawings(found))


def _as_paths(source: Paths) -> list[str]:
    """Returns one or more paths as a list of strings, or raises `UserError` for other values."""
    if isinstance(source, str | os.PathLike):
        return [os.fspath(source)]
    try:
        return [os.fspath(path) for path in source]
    except TypeError:
        raise UserError(
            f"The source, of type {type(source).__name__}, is not a path or a list of paths. For "
            "images in memory, use `Detector.predict` or `Detector.stream`."
        ) from None


class _Search:
    """Lists the images and videos in input folders, but skips earlier output of `predict`.

    `out` is the output folder of `predict`, which may lie inside an input folder.
    """

    def __init__(self, out: str, findings: Findings) -> None:
        self._out = out
        self._out_prefix = files.join(files.absolute(out), "")
        self._findings = findings

    def files_under(self, top: str) -> Iterator[tuple[str, str]]:
        """Yields the path and the relative name of each image or video in the folder `top`.

        If `top` is a file, that file is yielded.
        """
        if not files.is_folder(top):
            yield top, os.path.basename(top)
            return

        def is_output_folder(folder: str, _: Set[str]) -> bool:
            is_output = folder != top and files.same(folder, self._out)
            if is_output:
                self._findings.note(f"Skipped {folder}, because it is the output folder.")
            return is_output

        for path in media_under(top, self._findings, is_output_folder):
            if self._is_earlier_output(files.absolute(path)):
                self._findings.warn("Files that are earlier output of `predict` are skipped.", path)
            else:
                yield path, path[len(top) :].replace(os.sep, "/").lstrip("/")

    def _is_earlier_output(self, absolute_path: str) -> bool:
        if not absolute_path.startswith(self._out_prefix):
            return False
        name = absolute_path.removeprefix(self._out_prefix).replace(os.sep, "/")
        return name in self._claims and ownership.matches(absolute_path, self._claims[name])

    @functools.cached_property
    def _claims(self) -> DiskMap[list[str]]:
        claims: DiskMap[list[str]] = DiskMap()
        ownership.read_claims(self._out, into=claims)
        return claims


def _name_by_paths(found: DiskMap[_Found]) -> None:
    """Makes the names of the input files in `found` distinct, by adding their folders to them.

    This is for inputs such as cam1/0.jpg and cam2/0.jpg. Each file's `file_name`, which appears in
    predictions.json, becomes its path as given. Its `output_name` becomes its path relative to the
    common folder of all inputs. No file on disk is renamed.
    """
    folders = (PurePath(path).parts[:-1] for path in found)
    num_shared = len(functools.reduce(_common_start, folders))
    for absolute_path, file in found.entries():
        # Without a common folder, the first part is a root, a drive or a scheme.
        parts = (part.strip("/\\:") for part in PurePath(absolute_path).parts[num_shared:])
        output_name = "/".join(filter(None, parts))
        found[absolute_path] = _Found(file.path, file.path.replace(os.sep, "/"), output_name)


def _common_start(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    while second[: len(first)] != first:
        first = first[:-1]
    return first


def _with_ids_and_drawings(found: DiskMap[_Found]) -> Iterator[InputFile]:
    """Yields each input file with a unique COCO `image_id` and a unique output file name.

    If a file's name is a number, as in 000042.jpg, that number is its id, unless another file has
    the same number. Any other file's id is its name. The output name is for the copy that has the
    detections drawn on it, and is unique even on a case-insensitive file system.
    """
    number_counts: DiskMap[int] = DiskMap()
    owners: DiskMap[str] = DiskMap()  # The input's path, by case-folded name of its drawn copy.
    for _, file in found.entries():
        number = _number_in_name(file.file_name)
        if number is not None:
            number_counts[str(number)] = number_counts.get(str(number), 0) + 1
        # Inputs whose name needs no change choose first: a.png keeps its name, a.tif gets another.
        if usual_drawing_name(file.output_name) == file.output_name:
            owners.setdefault(file.output_name.casefold(), file.path)
    for _, file in found.entries():
        image_id: int | str = file.file_name
        number = _number_in_name(file.file_name)
        if number is not None and number_counts[str(number)] == 1:
            image_id = number
        drawing = next(
            name
            for name in drawing_names(file.output_name)
            if owners.setdefault(name.casefold(), file.path) == file.path
        )
        yield InputFile(file.path, file.file_name, image_id, drawing)


def _number_in_name(name: str) -> int | None:
    """Returns the number that a file is named by, such as 42 for 000042.jpg, or else None."""
    stem = os.path.splitext(name)[0]
    if stem.isascii() and stem.isdecimal() and len(stem) <= _MOST_DIGITS:
        return int(stem)
    return None
