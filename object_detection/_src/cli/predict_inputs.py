"""Finds the files that `predict` is given, and names each one's results without a collision."""

import collections
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from object_detection._src.api.detector import MinScore
from object_detection._src.base import files, ownership, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.inference import video
from object_detection._src.inference.sources import media_under

_MOST_DIGITS = 18  # So that an id fits in 64 bits.


@dataclass(frozen=True)
class InputFile:
    """A file to predict on, and what its results are called."""

    path: str
    file_name: str  # In the results.
    image_id: int | str
    drawing: str  # The drawn picture's or video's path within the output folder.


def check_score(min_score: MinScore | None) -> None:
    if isinstance(min_score, float) and not 0 <= min_score <= 1:
        raise UserError(f"--min_score is {min_score}. It must be from 0 to 1, or best.")


def required_sources(inputs: Sequence[str], out: str) -> list[InputFile]:
    """Says what is left out, and raises if nothing is left."""
    paths.refuse_unusable(out)
    findings = Findings()
    sources = find_sources(inputs, out, findings)
    findings.report()
    if not sources:
        raise UserError(f"{', '.join(inputs)} holds no images or videos.")
    return sources


def find_sources(inputs: Sequence[str], out: str, findings: Findings) -> list[InputFile]:
    """Whatever else is under an input folder is named in `findings`."""
    earlier_output = set(map(files.absolute, ownership.written_by_us(out)))
    found: dict[str, tuple[str, str]] = {}
    for top in (top for given in inputs for top in paths.expand(given)):
        for path, name in _listed(top, out, earlier_output, findings):
            found.setdefault(files.absolute(path), (path, name))
    own_paths, names = [path for path, _ in found.values()], [name for _, name in found.values()]
    places = names
    if len(set(names)) < len(names):  # As with cam1/0.jpg and cam2/0.jpg.
        names = [path.replace(os.sep, "/") for path in own_paths]
        places = _below_common_folder(list(found))
    return list(map(InputFile, own_paths, names, _image_ids(names), _drawings(places)))


def _usual_drawing(name: str) -> str:
    stem, ending = os.path.splitext(name)
    if video.is_video(name):
        return f"{stem}.mp4"
    return name if ending.lower() in (".jpg", ".jpeg", ".png") else f"{stem}.png"


def _listed(
    top: str, out: str, earlier_output: set[str], findings: Findings
) -> Iterator[tuple[str, str]]:
    """Yields each file's path, and its name within `top`."""
    if not files.is_folder(top):
        yield top, os.path.basename(top)
        return

    def is_output_folder(folder: str, _: set[str]) -> bool:
        if is_output := folder != top and files.same(folder, out):
            findings.note(f"Not predicted: {folder}, which is the output folder.")
        return is_output

    for path in media_under(top, findings, is_output_folder):
        if files.absolute(path) in earlier_output:
            findings.warn("Not predicted: earlier output.", path)
        else:
            yield path, path[len(top) :].replace(os.sep, "/").lstrip("/")


def _below_common_folder(absolute_paths: list[str]) -> list[str]:
    parts = [PurePath(path).parts for path in absolute_paths]
    levels = zip(*(each[:-1] for each in parts), strict=False)
    shared = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
    # Without a common folder, the first part is a root, a drive or a scheme.
    return [
        "/".join(filter(None, (part.strip("/\\:") for part in each[shared:]))) for each in parts
    ]


def _image_ids(names: list[str]) -> list[int | str]:
    """A file that is named by a number has that id, as in COCO, unless another has it too."""
    stems = (os.path.splitext(name)[0] for name in names)
    numbers = [
        int(stem) if stem.isascii() and stem.isdecimal() and len(stem) <= _MOST_DIGITS else None
        for stem in stems
    ]
    counts = collections.Counter(numbers)
    return [
        name if number is None or counts[number] > 1 else number
        for name, number in zip(names, numbers, strict=True)
    ]


def _drawings(names: list[str]) -> list[str]:
    """Returns names that differ even where the file system ignores case."""
    drawings, taken = list(names), set()
    # a.png keeps its name, and a.tif gives way.
    for index in sorted(range(len(names)), key=lambda i: _usual_drawing(names[i]) != names[i]):
        name, usual = names[index], _usual_drawing(names[index])
        ending = os.path.splitext(usual)[1]
        numbered = (f"{name}-{number}{ending}" for number in itertools.count(2))
        choices = itertools.chain([usual, name + ending], numbered)
        drawings[index] = next(each for each in choices if each.casefold() not in taken)
        taken.add(drawings[index].casefold())
    return drawings
