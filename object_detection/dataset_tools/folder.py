"""The files of a user's data set: what there is, their text, and where each image lies."""

import codecs
import collections
import functools
import itertools
import json
import operator
import os
import posixpath
import re
import unicodedata
import urllib.parse
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from object_detection.config.text_file import UNDECODED, read_text
from object_detection.core import files, limits, paths
from object_detection.core.errors import UserError
from object_detection.dataset_tools.annotations import Entry
from object_detection.inputs.images import IMAGE_SUFFIXES

MANIFEST = "prepared.json"
# These mark our own output, which people often keep inside their data.
_OUTPUT_MARKS = {MANIFEST, "metrics.jsonl", "predictions.json", "pyvenv.cfg"}
_IMAGE_FOLDERS = ("images", "jpegimages", "img", "imgs")
_XML_ENCODING = re.compile(r"""\s*<\?xml[^>]*?(?:encoding=["']([\w-]+)["'][^>]*)?\?>""")


class Folder:
    def __init__(self, data: str) -> None:
        """`data` is a folder, or one annotation file."""
        paths.refuse_unusable(data)
        if not files.exists(data):
            raise paths.not_found(data)
        data = files.absolute(data)
        self.root = data if files.is_folder(data) else os.path.dirname(data)
        self.files = list(_walk(self.root))
        self.images = list(filter(_is_image, self.files)) or _images_beside(self.root)
        self.candidates = [p for p in self.files if not _is_image(p) and data in (self.root, p)]
        self._by_stem = collections.defaultdict(list)
        for path in self.images:
            self._by_stem[stem(path)].append(path)
        # Several formats ask for the same file in turn.
        self.xml = functools.lru_cache(maxsize=1)(_xml)
        self.json = functools.lru_cache(maxsize=1)(_json)
        self.named = functools.cache(self._named)

    def _named(self, pattern: str) -> list[str]:
        return [path for path in self.files if re.fullmatch(pattern, _name(path))]

    def find_image(self, entry: Entry) -> str | None:
        """Of the images with the entry's name, returns the one that lies nearest to it."""
        written = entry.image.replace("\\", "/")
        # Files get renamed in pairs, while the name inside stays, so a sidecar's own comes first.
        names = [entry.source] * entry.is_sidecar + [written, urllib.parse.unquote(written)]
        for name in filter(None, names):
            found = self._by_stem.get(stem(name)) or self._by_stem.get(_name(name))
            if found:
                return max(found, key=lambda path: _nearness(path, written, entry.source))
        return None


def stem(path: str) -> str:
    return posixpath.splitext(_name(path))[0]


def parts(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")


def text_of(path: str) -> str:
    """What is not UTF-8 is read as its XML header says, or else as Windows wrote it."""
    text = read_text(path, "file of annotations", limits.ANNOTATION_FILE_BYTES)
    if not UNDECODED.search(text):
        return text
    header = _XML_ENCODING.match(text)
    try:
        encoding = codecs.lookup((header and header[1]) or "utf-8").name
        encoding = "cp1252" if encoding.startswith("utf") else encoding
        return text.encode(errors="surrogateescape").decode(encoding, "replace")
    except LookupError:
        raise UserError(f"{path} names an unknown encoding. Save it as UTF-8.") from None


def _xml(path: str) -> Element:
    text = text_of(path)
    header = _XML_ENCODING.match(text)
    try:
        root: Element = ElementTree.fromstring(text[header.end() if header else 0 :])
    except DefusedXmlException:
        raise UserError(f"{path} declares XML entities, which are not read. Remove them.") from None
    except ParseError as error:
        raise UserError(f"{path} is not whole XML: {error}. Mend or remove it.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _json(path: str) -> Any:
    try:
        return json.loads(text_of(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not whole JSON: {error}. Mend or remove it.") from None


def _name(path: str) -> str:
    return parts(path)[-1]


def _is_image(path: str) -> bool:
    return path.lower().endswith(IMAGE_SUFFIXES)


def _walk(root: str) -> Iterator[str]:
    return files.walk(root, lambda folder, names: folder != root and bool(_OUTPUT_MARKS & names))


def _images_beside(root: str) -> list[str]:
    parent = os.path.dirname(root)
    near = [files.join(parent, name) for name in files.names_in(parent)]
    near = [path for path in near if path != root]
    inner = (path for top in near if _name(top) in _IMAGE_FOLDERS for path in _walk(top))
    return list(filter(_is_image, [*near, *inner]))


def _nearness(path: str, written: str, source: str) -> tuple[int, int, int]:
    own, told, beside = parts(path), parts(written), parts(source)
    same_end = _shared(own[::-1], told[::-1])
    words = set(beside[:-1]) | set(re.split(r"[_.-]", beside[-1]))
    return same_end, _shared(own, beside), len(words & set(own[:-1]))


def _shared(first: list[str], second: list[str]) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, first, second)))
