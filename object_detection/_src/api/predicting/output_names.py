"""Names the files in the output folder of `predict`.

    a.jpg, cam1/b.png, clip.mp4         copies of the inputs with the detections drawn
    crops/cat/a.jpg_1.jpg               the first detection in a.jpg
    crops/cat/clip.mp4_000017_2.jpg     the second detection in frame 17
    tracks/clip.txt                     the tracks

A crop's name contains the unique name of its input's annotated copy (the "drawing"). So no two
crops share a name, and a crop that an earlier command wrote can be traced to its input.
"""

import itertools
import os
import re
from collections.abc import Iterator, Mapping

from object_detection._src.data.formats.writing.output import portable_stem
from object_detection._src.inference import video

_CROP = re.compile(
    r"crops/[^/]+/(?P<drawing>.+\.(jpe?g|png|mp4))(_[0-9]+){1,2}\.(jpg|png)",
    re.IGNORECASE | re.DOTALL,
)
# Windows takes these names for devices, even with an extension.
_DEVICE = re.compile(
    r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?", re.IGNORECASE
)


def usual_drawing_name(name: str) -> str:
    """Returns the file name for the copy of an input that has the detections drawn on it.

    A JPEG or PNG keeps its name. Any other image gets the extension .png, and a video gets .mp4.
    """
    stem, ending = os.path.splitext(name)
    if video.is_video(name):
        return f"{stem}.mp4"
    if ending.lower() in (".jpg", ".jpeg", ".png"):
        return name
    return f"{stem}.png"


def drawing_names(name: str) -> Iterator[str]:
    """Yields candidate file names for an input's annotated copy, endlessly, preferred name first.

    Names that match the pattern of a crop's name are skipped.
    """
    usual = usual_drawing_name(name)
    ending = os.path.splitext(usual)[1]
    numbered = (f"{name}-{number}{ending}" for number in itertools.count(2))
    return itertools.filterfalse(_CROP.fullmatch, itertools.chain([usual, name + ending], numbered))


def crop_name(class_folder: str, drawing: str, frame: int | None, number: int) -> str:
    """Returns the path, within the output folder, for the cropped image of one detection.

    The extension is .png if `drawing` ends in .png, and .jpg otherwise.

    Args:
        class_folder: The folder of the detection's class.
        drawing: The file name for the copy of the input that has the detections drawn on it. The
            crop is named after that copy, even if the copy is not written.
        frame: The number of a video's frame, or None for an image.
        number: The detection's rank in its image, from 1.
    """
    stem = drawing
    if frame is not None:
        stem += f"_{frame:06d}"
    ending = ".png" if drawing.lower().endswith(".png") else ".jpg"
    return f"crops/{class_folder}/{stem}_{number}{ending}"


def drawing_of_crop(name: str) -> str | None:
    """Returns the file name of the annotated image or video that the crop `name` is named after.

    For example, "crops/cat/a.jpg_1.jpg" gives "a.jpg". If `name` does not have the form that
    `crop_name` returns, the result is None.
    """
    match = _CROP.fullmatch(name)
    if match is None:
        return None
    return match["drawing"]


def tracks_name(stem: str) -> str:
    return f"tracks/{stem}.txt"


def class_folders(class_names: Mapping[int, str]) -> dict[str, str]:
    """Returns a folder name for each class name, valid and distinct on every file system."""
    folders: dict[str, str] = {}
    taken: set[str] = set()
    for name in dict.fromkeys(class_names[class_id] for class_id in sorted(class_names)):
        plain = portable_stem(name).rstrip(". ")  # Windows drops these at the end of a name.
        if _DEVICE.fullmatch(plain):
            plain = f"_{plain}"
        folders[name] = take_unique(plain, taken)
    return folders


def take_unique(wanted: str, taken: set[str]) -> str:
    """Returns the first of `wanted`, `wanted-2`, ... that is not in `taken`, and adds it there.

    `taken` holds case-folded names, so names that differ only in case count as equal.
    """
    numbered = (f"{wanted}-{number}" for number in itertools.count(2))
    name = next(
        each for each in itertools.chain([wanted], numbered) if each.casefold() not in taken
    )
    taken.add(name.casefold())
    return name
