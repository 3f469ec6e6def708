"""Normalizes paths from any OS, and recognizes train/val/test and mask folders by name."""

import functools
import posixpath
import re
import unicodedata

from object_detection._src.data.images.codec import IMAGE_SUFFIXES

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "eval", "evaluation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
    "trainval": "trainval",
}
NOT_REVIEWED = "NOT_REVIEWED.txt"  # A subfolder that holds this note is left out.
IMAGE_FOLDERS = ("images", "image", "jpegimages", "img", "imgs", "photos", "pictures")
# Folder names that say what kind of file a folder holds, and not which subset of the data.
_GENERIC_FOLDERS = {
    *IMAGE_FOLDERS,
    *("annotations", "annotation", "annots", "ann", "anns", "labels", "label", "imagesets", "main"),
    *("xml", "xmls", "json", "jsons", "txt", "csv", "voc", "coco", "yolo", "labelme"),
    *("data", "default", "", ".", ".."),
}

_NO_BREAK_SPACE = re.compile("[\xa0\u202f]")
_MASK = re.compile(r"/(masks|seg_?masks|segmentation\w*|panoptic\w*)/([^/]+/)?[^/]+\.png$")

Address = tuple[str, ...]  # The folder names that identify a subset of the data. See `address`.


def parts(path: str) -> list[str]:
    """Splits a path at either kind of slash, into casefolded and Unicode-normalized names."""
    folded = unicodedata.normalize("NFC", path).casefold()
    return _NO_BREAK_SPACE.sub(" ", folded).replace("\\", "/").split("/")


def key(path: str) -> str:
    """Normalizes a path for comparison, ignoring case, the kind of slash and the Unicode form."""
    return posixpath.normpath("/".join(parts(path)))


def name(path: str) -> str:
    """Returns a path's file name, casefolded and Unicode-normalized."""
    return parts(path)[-1]


def stem(path: str) -> str:
    """Returns a path's file name without its extension, casefolded and Unicode-normalized."""
    return posixpath.splitext(name(path))[0]


def is_image(path: str) -> bool:
    """Returns whether a path has the extension of a supported image format."""
    return path.lower().endswith(IMAGE_SUFFIXES)


def image_stem(path: str) -> str:
    """Returns a path's normalized file name, removing the extension only if it is an image's.

    Annotations and image lists may give an image's name without its extension. In a name such as
    "frame.001", the part after the dot must then be kept.
    """
    if is_image(path):
        return stem(path)
    return name(path)


def is_mask(path: str) -> bool:
    """Returns whether a path is a PNG in a folder of segmentation masks, such as masks/."""
    return bool(_MASK.search(key(path)))


def address(path: str) -> Address:
    """Returns a file's folder names, normalized so that an image and its label file match.

    `path` is a relative path. Generic folder names such as "images" are dropped, and split names
    are standardized. So both `images/valid/cam1/0.jpg` and `labels/val/cam1/0.txt` give ("val",
    "cam1").
    """
    return tuple(filter(None, map(_without_generic_words, parts(path)[:-1])))


def split_in(text: str) -> str | None:
    """Returns the data split that a file or folder name mentions.

    For example, `instances_val2017` gives "val", and `TestImages` gives "test". The result is
    "train", "val", "test" or "trainval", or None if no single split is mentioned.
    """
    found = [SPLITS[word] for word in _words(text) if word in SPLITS]
    if set(found) == {"train", "val"}:
        return "trainval"
    if set(found) == {"test", "val"} and "dev" in _words(text):  # COCO's "test-dev".
        return "test"
    if len(set(found)) == 1:
        return found[0]
    return None


def split_of_folders(path: str, *, exactly: bool = False) -> str | None:
    """Returns the split, such as "train", that the folder names in a path indicate, or None.

    The result comes from the outermost folder whose name has only a split and generic words, like
    `train/` or `train_images/`. So `val/train/` gives "val": the inner folder is assumed to be
    named after a class.

    If there is no such folder and `exactly` is False, the result comes from the innermost folder
    whose name mentions a split among other words, like `cars_train/`.
    """
    folders = path.replace("\\", "/").split("/")
    allowed_words = {*SPLITS, *_GENERIC_FOLDERS, "set"}
    candidates = [folder for folder in folders if set(_words(folder)) <= allowed_words]
    if not exactly:
        candidates += folders[::-1]
    return next(filter(None, map(split_in, candidates)), None)


def _words(text: str) -> list[str]:
    """Splits a name into lower-case words, without suffixes such as the "set" of "trainset"."""
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return [re.sub("(?<=.)(set|list|data|images)$", "", word) for word in words]


@functools.lru_cache(maxsize=2**12)
def _without_generic_words(folder: str) -> str:
    """Removes generic words from a folder's name, and standardizes the name of a split.

    For example, "cam1_images" becomes "cam1", and "valid_labels" becomes "val".
    """
    if folder in _GENERIC_FOLDERS:
        return ""
    rest = "_".join(word for word in re.split(r"[_ -]", folder) if word not in _GENERIC_FOLDERS)
    return SPLITS.get(rest, rest)
