"""Finds the one image that an annotation, or a line of a list, is about."""

import collections
import functools
import itertools
import operator
import os
import posixpath
import re
import urllib.parse
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from object_detection._src.base import files, limits
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.names import Address

_MOST_COMPARED = 8  # Namesakes whose bytes are read, to see if they are copies.
_ABSOLUTE = re.compile(r"/|\w+:")
# What Label Studio puts before an upload's name. Digits alone are more likely a date.
_UPLOAD_PREFIX = re.compile(r"(?!\d{8})[0-9a-f]{8}(-|__)")
_CONVERTED_FROM = (".heic", ".heif", ".avif")


class MatchRank(NamedTuple):
    """Of two claims on an image, the one that sorts first is believed."""

    by_inner_name: bool  # A sidecar names the image, but has another name itself.
    by_name_alone: bool  # The folders do not agree.
    by_stem_alone: bool  # The endings do not.


class ImageMatch(NamedTuple):
    """The images that an annotation may be about, and how sure that is."""

    paths: Sequence[str]  # None is a missing image, and several are ambiguous.
    rank: MatchRank = MatchRank(by_inner_name=False, by_name_alone=False, by_stem_alone=False)
    address: Address = ()  # The part of the data set that the annotation points to.


class ImageMatcher:
    """Takes a time for each entry that does not grow with the number of its image's namesakes."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._by_key: dict[str, list[str]] = collections.defaultdict(list)
        self._by_address: dict[tuple[str, Address], list[str]] = collections.defaultdict(list)
        self._by_word: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
        self._words: dict[str, set[str]] = {}
        self.addresses: dict[str, Address] = {}  # Of each image.
        for path in folder.images:
            stem = names.stem(path)
            self.addresses[path] = address = names.address(folder.relative(path))
            self._by_key[names.key(path)].append(path)
            self._by_address[stem, address].append(path)
            self._words[path] = _words(address)
            for word in self._words[path]:
                self._by_word[stem, word].append(path)
        self.parts = set(self.addresses.values())

    @functools.cached_property
    def _stems_by_upload_name(self) -> dict[str, list[str]]:
        stems = collections.defaultdict(list)
        for stem in self._folder.by_stem:
            stems[_as_uploaded(stem)].append(stem)
        return stems

    def find(self, entry: ImageEntry, classes: Collection[str] = ()) -> ImageMatch:
        """`classes` are those of the entry's origin. A folder named after one is no part."""
        written = entry.image.replace("\\", "/")
        spellings = [written, urllib.parse.unquote(written), entry.alias.replace("\\", "/")]
        own = posixpath.splitext(os.path.basename(entry.source))[0] if entry.is_sidecar else ""
        # Files get renamed in pairs, while the name inside stays, so a sidecar's own comes first.
        if entry.is_sidecar:
            if names.is_image(own) and names.name(own) in self._folder.by_stem:  # As x.jpg.jpg.
                name = os.path.basename(self._folder.by_stem[names.name(own)][0])
                return self._among(names.name(own), name, entry, classes)
            if (stem := names.image_stem(own)) in self._folder.by_stem:
                is_current = names.image_stem(written) == stem
                return self._among(stem, written if is_current else own, entry, classes)
        for spelling in filter(None, spellings):
            if known := self._stem(spelling):
                match = self._among(known, spelling, entry, classes)
                return match._replace(rank=match.rank._replace(by_inner_name=entry.is_sidecar))
        if outside := self._outside(written, entry):
            return ImageMatch(outside)
        return self._original_of_upload(written or own, entry, classes)

    def _original_of_upload(
        self, written: str, entry: ImageEntry, classes: Collection[str]
    ) -> ImageMatch:
        """Finds the image from which Label Studio made a name such as 0a1b2c3d-my_photo.jpg."""
        name = names.name(urllib.parse.unquote(entry.alias or written))
        prefix = _UPLOAD_PREFIX.match(name)
        if not (prefix or "/upload/" in written):
            return ImageMatch([])
        original = name[prefix.end() :] if prefix else name
        stems = self._stems_by_upload_name.get(_as_uploaded(names.image_stem(original)), [])
        if len(stems) != 1:
            return ImageMatch([path for stem in stems for path in self._folder.by_stem[stem]])
        ending = posixpath.splitext(original)[1] if names.is_image(original) else ""
        match = self._among(stems[0], stems[0] + ending, entry, classes)
        return match._replace(rank=match.rank._replace(by_inner_name=entry.is_sidecar))

    def _stem(self, written: str) -> str | None:
        """An image may have been converted from a form that we do not read, such as a.dcm."""
        stems = [names.image_stem(written)]
        if re.search(r"\.[A-Za-z]{3,4}$", written):
            stems += [names.stem(written), names.name(written)]
        return next((stem for stem in stems if stem in self._folder.by_stem), None)

    def _among(
        self, stem: str, written: str, entry: ImageEntry, classes: Collection[str]
    ) -> ImageMatch:
        home = names.address(self._folder.relative(entry.source))
        told = names.address(written)
        if _ABSOLUTE.match(written):
            told = self._local_end(home, told)
        found, address = self._exact(written, entry), home + told
        for variant in () if found else _addresses(home, told, entry, classes):
            if found := self._by_address.get((stem, variant), []):
                break
        is_weak = not found
        if is_weak:
            hints = _words((*home, *told, *entry.splits, *_file_words(entry)))
            found = self._by_hints(stem, hints)
            if len(found) <= _MOST_COMPARED:
                found = [path for path in found if not names.is_mask(path)]
            if not found:
                return ImageMatch([])
        found = self._narrowed(found, written, entry)
        is_other = names.is_image(written) and names.name(found[0]) != names.name(written)
        rank = MatchRank(
            by_inner_name=False,
            by_name_alone=is_weak,
            by_stem_alone=is_other and not entry.is_sidecar,
        )
        return ImageMatch(found, rank, address if is_weak else self.addresses[found[0]])

    def _local_end(self, home: Address, told: Address) -> Address:
        """Returns the end of another machine's path that the data set has too."""
        ends = (told[start:] for start in range(len(told)))
        known = (end for end in ends if end in self.parts or home + end in self.parts)
        return next(known, () if home in self.parts else told)

    def _exact(self, written: str, entry: ImageEntry) -> list[str]:
        bases = [os.path.dirname(entry.source)] + [self._folder.root] * ("/" in written)
        paths = [f"{base}/{written}" for base in bases] + [written.removeprefix("file:")]
        if entry.is_sidecar:  # Wherever it says that its image was, one beside it comes first.
            paths.insert(0, f"{bases[0]}/{names.name(written)}")
            del paths[2:]
        elif entry.splits and "/" not in written:
            return []  # A subset's folder comes before the annotation's own.
        return next(filter(None, (self._by_key.get(names.key(path)) for path in paths)), [])

    def _by_hints(self, stem: str, hints: set[str]) -> list[str]:
        """Returns the namesakes that share most words of their folders with the annotation."""
        lists = [found for word in sorted(hints) if (found := self._by_word.get((stem, word)))]
        if not lists:
            return self._folder.by_stem[stem]
        scores = {path: len(self._words[path] & hints) for path in min(lists, key=len)}
        best = max(scores.values())
        return [path for path, score in scores.items() if score == best]

    def _narrowed(self, found: list[str], written: str, entry: ImageEntry) -> list[str]:
        if not 1 < len(found) <= _MOST_COMPARED:
            return found
        name, beside = written.rpartition("/")[2], os.path.dirname(entry.source)
        mirror = re.sub(r"(.*[\\/])labels(?=[\\/]|$)", r"\1images", beside)  # As Ultralytics.
        tail = "/" + names.key(written).lstrip("./")
        preferences: list[Callable[[str], int]] = [
            lambda path: os.path.dirname(path) not in self._folder.result_folders,
            lambda path: names.key(path).endswith(tail),
            lambda path: os.path.dirname(path) in (beside, mirror),
            lambda path: _shared_depth(path, entry.source),
            lambda path: name in (os.path.basename(path), os.path.splitext(path)[0][-len(name) :]),
            lambda path: not path.lower().endswith(_CONVERTED_FROM),
        ]
        for score in preferences:
            best = max(map(score, found))
            found = [path for path in found if score(path) == best]
        return [max(found, key=self._has_split)] if self._are_copies(found) else found

    def _has_split(self, path: str) -> bool:
        return names.split_of_folders("/".join(self.addresses[path])) is not None

    def _are_copies(self, paths: list[str]) -> bool:
        try:
            return len(paths) == 1 or (
                len({self._folder.size(path) for path in paths}) == 1
                and len({self._folder.read(path, limits.RECORD_BYTES) for path in paths}) == 1
            )
        except OSError:
            return False

    def _outside(self, written: str, entry: ImageEntry) -> list[str]:
        """An annotation may give the path of an image that is not under DATA."""
        if "/" not in written or files.scheme(entry.source) or not names.is_image(written):
            return []
        path = os.path.normpath(os.path.join(os.path.dirname(entry.source), written))
        is_beyond = not path.startswith((os.path.join(self._folder.root, ""), "//", "\\\\"))
        return [path] if is_beyond and "\0" not in path and os.path.isfile(path) else []


def _as_uploaded(name: str) -> str:
    """Returns a name as Label Studio stores it: _ for a space, and without most punctuation."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def _addresses(
    home: Address, told: Address, entry: ImageEntry, classes: Collection[str]
) -> Iterator[Address]:
    """Yields where an entry's image would be, the most specific place first."""
    subsets = [names.address(f"{word}/") for word in (*sorted(entry.splits), *_file_words(entry))]
    common = tuple(part for part in home if not _names_a_class(part, classes))
    for base in dict.fromkeys((home, common)):
        # A sidecar lies in its image's part, and a table may lie above all of them.
        if entry.is_sidecar and base:
            yield base
        yield from (base + subset + told for subset in subsets)
        yield base + told
    if told and not entry.is_sidecar:
        yield told
    if entry.is_sidecar:
        yield common


def _shared_depth(first: str, second: str) -> int:
    are_equal = map(operator.eq, names.parts(first)[:-1], names.parts(second)[:-1])
    return sum(itertools.takewhile(bool, are_equal))


def _file_words(entry: ImageEntry) -> list[str]:
    """`instances_val2017.json` is about `val2017/`, and `cam1.csv` about `cam1/`."""
    if entry.is_sidecar:
        return []
    stem = names.stem(entry.source)
    words = re.split(r"[_.\s-]+", stem)
    return [stem, *("_".join(words[start:]) for start in range(1, len(words))), *words[::-1]]


def _names_a_class(part: str, classes: Collection[str]) -> bool:
    words = {part, *re.split(r"[_.\s-]+", part)}
    return len(classes) == 1 and any({c.casefold(), f"{c.casefold()}s"} & words for c in classes)


def _words(address: Address) -> set[str]:
    return {*address, *filter(None, map(names.split_in, address))} - {""}
