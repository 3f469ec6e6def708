"""Finds the files to predict or label, and gives each a unique id and output name."""

import collections
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.outputs import ownership
from object_detection._src.inference import video
from object_detection._src.inference.sources import media_under

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_MOST_DIGITS = 18  # So that an id fits in 64 bits.


@dataclass(frozen=True)
class InputFile:
    """An input image or video, with its id and file name in the results and its output path."""

    path: str
    file_name: str  # The `file_name` in predictions.json.
    image_id: int | str
    drawing: str  # The drawn picture's or video's path within the output folder.


def input_files(source: Paths, out: str) -> list[InputFile]:
    """Returns the images and videos that `source` names, and logs the files that were skipped.

    `source` is one or more files, folders or glob patterns. Earlier output in the folder `out` is
    skipped.

    Raises:
        UserError: If `source` holds no image or video, or is not made of paths.
    """
    paths.refuse_unusable(out)
    inputs = _as_paths(source)
    findings = Findings()
    sources = _find_sources(inputs, out, findings)
    findings.report()
    if not sources:
        raise UserError(f"Found no images or videos in {', '.join(inputs) or 'an empty list'}.")
    return sources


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


def _find_sources(inputs: Sequence[str], out: str, findings: Findings) -> list[InputFile]:
    """Returns the images and videos that `inputs` name, each once.

    Args:
        inputs: Files, folders or glob patterns. Folders are searched recursively.
        out: The output folder. Earlier output in it is skipped when a folder is searched.
        findings: Receives a message for whatever is skipped in an input folder.
    """
    earlier_output = set(map(files.absolute, ownership.written_by_us(out)))
    found: dict[str, tuple[str, str]] = {}
    for given in inputs:
        for top in paths.expand(given):
            for path, name in _files_under(top, out, earlier_output, findings):
                found.setdefault(files.absolute(path), (path, name))
    input_paths = [path for path, _ in found.values()]
    names = [name for _, name in found.values()]
    output_names = names
    if len(set(names)) < len(names):  # As with cam1/0.jpg and cam2/0.jpg.
        names = [path.replace(os.sep, "/") for path in input_paths]
        output_names = _relative_to_common_folder(list(found))
    return list(map(InputFile, input_paths, names, _image_ids(names), _drawings(output_names)))


def _default_drawing_name(name: str) -> str:
    """Returns the file name for the copy of an input that has the detections drawn on it.

    A JPEG or PNG keeps its name. Any other image gets the extension .png, and a video gets .mp4.
    """
    stem, ending = os.path.splitext(name)
    if video.is_video(name):
        return f"{stem}.mp4"
    if ending.lower() in (".jpg", ".jpeg", ".png"):
        return name
    return f"{stem}.png"


def _files_under(
    top: str, out: str, earlier_output: set[str], findings: Findings
) -> Iterator[tuple[str, str]]:
    """Yields the path and the relative name of each image or video in the folder `top`.

    If `top` is a file, that file is yielded. In a folder, the subfolder `out` and the absolute
    paths in `earlier_output` are skipped.
    """
    if not files.is_folder(top):
        yield top, os.path.basename(top)
        return

    def is_output_folder(folder: str, _: set[str]) -> bool:
        is_output = folder != top and files.same(folder, out)
        if is_output:
            findings.note(f"Skipped {folder}, because it is the output folder.")
        return is_output

    for path in media_under(top, findings, is_output_folder):
        if files.absolute(path) in earlier_output:
            findings.warn("Files that are earlier output of `predict` are skipped.", path)
        else:
            yield path, path[len(top) :].replace(os.sep, "/").lstrip("/")


def _relative_to_common_folder(absolute_paths: list[str]) -> list[str]:
    """Returns the "/"-separated paths relative to the deepest folder that holds them all."""
    parts = [PurePath(path).parts for path in absolute_paths]
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    # Without a common folder, the first part is a root, a drive or a scheme.
    relative_paths = []
    for path_parts in parts:
        stripped = (part.strip("/\\:") for part in path_parts[shared:])
        relative_paths.append("/".join(filter(None, stripped)))
    return relative_paths


def _image_ids(names: list[str]) -> list[int | str]:
    """Returns the COCO `image_id` for each file name.

    A file that is named by a number, such as 000042.jpg, gets that number, unless another file has
    the same number. Any other file's id is its name.
    """
    numbers = [_number_in_name(name) for name in names]
    counts = collections.Counter(numbers)
    image_ids: list[int | str] = []
    for name, number in zip(names, numbers, strict=True):
        if number is None or counts[number] > 1:
            image_ids.append(name)
        else:
            image_ids.append(number)
    return image_ids


def _number_in_name(name: str) -> int | None:
    """Returns the number that a file is named by, such as 42 for 000042.jpg, or else None."""
    stem = os.path.splitext(name)[0]
    if stem.isascii() and stem.isdecimal() and len(stem) <= _MOST_DIGITS:
        return int(stem)
    return None


def _drawings(names: list[str]) -> list[str]:
    """Returns an output file name for each input name, unique even if case is ignored."""
    drawings = list(names)
    taken: set[str] = set()
    # Inputs whose name needs no change choose first: a.png keeps its name, and a.tif gets another.
    order = sorted(range(len(names)), key=lambda i: _default_drawing_name(names[i]) != names[i])
    for index in order:
        name = names[index]
        usual = _default_drawing_name(name)
        ending = os.path.splitext(usual)[1]
        numbered = (f"{name}-{number}{ending}" for number in itertools.count(2))
        choices = itertools.chain([usual, name + ending], numbered)
        drawings[index] = next(each for each in choices if each.casefold() not in taken)
        taken.add(drawings[index].casefold())
    return drawings
