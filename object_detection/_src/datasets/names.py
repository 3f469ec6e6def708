"""What the names in a data set's paths mean, whichever system wrote them."""

import functools
import posixpath
import re
import unicodedata

from object_detection._src.datasets.images import IMAGE_SUFFIXES

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "eval", "evaluation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}
NOT_REVIEWED = "NOT_REVIEWED.txt"  # A subfolder that holds this note is left out.
IMAGE_FOLDERS = ("images", "image", "jpegimages", "img", "imgs", "photos", "pictures")
# These say what kind of file a folder holds, and not which part of the data set.
_ROLES = {
    *IMAGE_FOLDERS,
    *("annotations", "annotation", "annots", "ann", "anns", "labels", "label", "imagesets", "main"),
    *("xml", "xmls", "json", "jsons", "txt", "csv", "voc", "coco", "yolo", "labelme"),
    *("data", "default", "", ".", ".."),
}

_NO_BREAK_SPACE = re.compile("[\xa0\u202f]")
_MASK = re.compile(r"/(masks|seg_?masks|segmentation\w*|panoptic\w*)/([^/]+/)?[^/]+\.png$")

Address = tuple[str, ...]


def parts(path: str) -> list[str]:
    folded = unicodedata.normalize("NFC", path).casefold()
    return _NO_BREAK_SPACE.sub(" ", folded).replace("\\", "/").split("/")


def key(path: str) -> str:
    """Spellings of one path have the same key."""
    return posixpath.normpath("/".join(parts(path)))


def name(path: str) -> str:
    return parts(path)[-1]


def stem(path: str) -> str:
    return posixpath.splitext(name(path))[0]


def is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def image_stem(path: str) -> str:
    """Lists and sidecars name an image without its ending, and a name may hold dots."""
    return stem(path) if is_image(path) else name(path)


def is_mask(path: str) -> bool:
    """Whether an image lies where data sets keep their pictures of segmentation."""
    return bool(_MASK.search(key(path)))


def address(path: str) -> Address:
    """Returns the folders of a relative path that tell a part of the data set from the others.

    `images/valid/cam1/0.jpg` and `labels/val/cam1/0.txt` have the same: ("val", "cam1").
    """
    return tuple(filter(None, map(_without_role, parts(path)[:-1])))


def split_in(text: str) -> str | None:
    """Returns the split that a name speaks of, as `instances_val2017` and `TestImages` do."""
    found = [SPLITS[word] for word in _words(text) if word in SPLITS]
    if set(found) == {"train", "val"}:
        return "trainval"
    if set(found) == {"test", "val"} and "dev" in _words(text):  # COCO's "test-dev".
        return "test"
    return found[0] if len(set(found)) == 1 else None


def split_of_folders(path: str, *, exactly: bool = False) -> str | None:
    """The outermost folder that is called just a split decides: `val/train/` is a vehicle.

    Unless `exactly`, the innermost one that speaks of a split comes next.
    """
    folders = path.replace("\\", "/").split("/")
    whole = (each for each in folders if set(_words(each)) <= {*SPLITS, *_ROLES, "set"})
    return next(filter(None, map(split_in, [*whole, *([] if exactly else folders[::-1])])), None)


def _words(text: str) -> list[str]:
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return [re.sub("(?<=.)(set|list|data|images)$", "", word) for word in words]


@functools.lru_cache(maxsize=2**12)
def _without_role(folder: str) -> str:
    if folder in _ROLES:
        return ""
    rest = "_".join(word for word in re.split(r"[_ -]", folder) if word not in _ROLES)
    return SPLITS.get(rest, rest)
