"""What the names in a data set's paths mean, whichever system wrote them."""

import posixpath
import re
import unicodedata

from object_detection._src.datasets.images import IMAGE_SUFFIXES

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "eval", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}
IMAGE_FOLDERS = ("images", "image", "jpegimages", "img", "imgs", "photos", "pictures")
# These say what kind of file a folder holds, and not which part of the data set.
_ROLES = {
    *IMAGE_FOLDERS,
    *("annotations", "annotation", "annots", "ann", "anns", "labels", "label", "imagesets", "main"),
    *("xml", "xmls", "json", "jsons", "txt", "csv", "voc", "coco", "yolo", "labelme"),
    *("data", "default", "", ".", ".."),
}

Address = tuple[str, ...]


def parts(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")


def key(path: str) -> str:
    """Spellings of one path have the same key."""
    return posixpath.normpath("/".join(parts(path)))


def name(path: str) -> str:
    return parts(path)[-1]


def stem(path: str) -> str:
    return posixpath.splitext(name(path))[0]


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def address(path: str) -> Address:
    """Returns the folders of a relative path that tell a part of the data set from the others.

    `images/valid/cam1/0.jpg` and `labels/val/cam1/0.txt` have the same: ("val", "cam1").
    """
    return tuple(SPLITS.get(part, part) for part in parts(path)[:-1] if part not in _ROLES)


def split_in(text: str) -> str | None:
    """Returns the split that the last such word of a name or a path stands for."""
    words = reversed(re.findall("[a-z]+", text.lower()))
    return next((SPLITS[word] for word in words if word in SPLITS), None)
