"""Finds the image file that an annotation, or a line in a file such as train.txt, refers to.

A stem is a file name without its extension. An address (see `names.address`) is the tuple of folder
names that identifies a subset of the data, such as ("val", "cam1").
"""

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
from object_detection._src.data.folders import names
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.names import Address
from object_detection._src.data.formats.annotations import ImageEntry

_MAX_COMPARED = 8  # The most images of one name that are ranked, and read to detect duplicates.
_ABSOLUTE = re.compile(r"/|\w+:")
# The prefix that Label Studio adds to an uploaded file's name. Eight digits are more likely a date.
_UPLOAD_PREFIX = re.compile(r"(?!\d{8})[0-9a-f]{8}(-|__)")
_CONVERTED_FROM = (".heic", ".heif", ".avif")


class MatchRank(NamedTuple):
    """How reliably an annotation was matched to an image file. Lower ranks are more reliable.

    The rank is a tuple of flags, each of which is True if the match has a particular weakness. If
    two annotations match the same image, the one whose tuple sorts first is preferred.
    """

    by_inner_name: bool  # Matched by the name written inside a sidecar, not by the sidecar's name.
    by_name_alone: bool  # The file names agree, but the folders do not.
    by_stem_alone: bool  # The stems agree, but the file extensions do not.


class ImageMatch(NamedTuple):
    """The image files that an annotation may refer to, and how reliable the match is."""

    paths: Sequence[str]  # Empty if the image is missing. Several paths mean it is ambiguous.
    rank: MatchRank = MatchRank(by_inner_name=False, by_name_alone=False, by_stem_alone=False)
    address: Address = ()  # The subset of the data that the annotation points to.


class ImageMatcher:
    """Finds the image files that annotations refer to.

    Images are indexed by path, name and folder, so that a look-up stays fast when many folders hold
    images of the same name.

    Attributes:
        addresses: Maps each image's path to the folder names that identify its subset of the data,
            such as ("val", "cam1"). See `names.address`.
        known_addresses: The distinct values of `addresses`.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._by_key: dict[str, list[str]] = collections.defaultdict(list)
        self._by_address: dict[tuple[str, Address], list[str]] = collections.defaultdict(list)
        self._by_word: dict[tuple[str, str], list[str]] = collections.defaultdict(list)
        self._words_by_path: dict[str, set[str]] = {}
        self.addresses: dict[str, Address] = {}
        for path in folder.images:
            stem = names.stem(path)
            address = names.address(folder.relative(path))
            self.addresses[path] = address
            self._by_key[names.key(path)].append(path)
            self._by_address[stem, address].append(path)
            self._words_by_path[path] = _path_words(address)
            for word in self._words_by_path[path]:
                self._by_word[stem, word].append(path)
        self.known_addresses = set(self.addresses.values())

    @functools.cached_property
    def _stems_by_upload_name(self) -> dict[str, list[str]]:
        """Maps the name that Label Studio would give an uploaded image to the original names.

        Label Studio replaces spaces and removes punctuation, so several images may get the same
        name. All names are without their extension.
        """
        stems = collections.defaultdict(list)
        for stem in self._folder.by_stem:
            stems[_as_uploaded(stem)].append(stem)
        return stems

    def find(self, entry: ImageEntry, classes: Collection[str] = ()) -> ImageMatch:
        """Finds the image files that one image's annotations may refer to.

        Args:
            entry: The annotations of one image.
            classes: The class names used in the annotation file, or in its folder of per-image
                annotation files. If there is only one class, a folder named after it may appear in
                the annotation's path without appearing in the image's path.
        """
        written = entry.image.replace("\\", "/")
        spellings = [written, urllib.parse.unquote(written), entry.alias.replace("\\", "/")]
        sidecar_stem = ""
        # Users rename an image and its sidecar together, but not the name written inside the
        # sidecar, so the sidecar's own file name is tried first.
        if entry.is_sidecar:
            sidecar_stem = posixpath.splitext(os.path.basename(entry.source))[0]
            stem = names.name(sidecar_stem)
            if names.is_image(sidecar_stem) and stem in self._folder.by_stem:  # As in x.jpg.jpg.
                name = os.path.basename(self._folder.by_stem[stem][0])
                return self._match_stem(stem, name, entry, classes)
            stem = names.image_stem(sidecar_stem)
            if stem in self._folder.by_stem:
                if names.image_stem(written) == stem:
                    return self._match_stem(stem, written, entry, classes)
                return self._match_stem(stem, sidecar_stem, entry, classes)
        for spelling in filter(None, spellings):
            known_stem = self._known_stem(spelling)
            if known_stem:
                match = self._match_stem(known_stem, spelling, entry, classes)
                return match._replace(rank=match.rank._replace(by_inner_name=entry.is_sidecar))
        outside = self._outside_data_set(written, entry)
        if outside:
            return ImageMatch(outside)
        return self._original_of_upload(written or sidecar_stem, entry, classes)

    def _original_of_upload(
        self, written: str, entry: ImageEntry, classes: Collection[str]
    ) -> ImageMatch:
        """Finds the original file of an image that Label Studio renamed on upload.

        For example, "0a1b2c3d-my_photo.jpg" is matched to "my photo.jpg".
        """
        name = names.name(urllib.parse.unquote(entry.alias or written))
        prefix = _UPLOAD_PREFIX.match(name)
        if not (prefix or "/upload/" in written):
            return ImageMatch([])
        original = name
        if prefix:
            original = name[prefix.end() :]
        stems = self._stems_by_upload_name.get(_as_uploaded(names.image_stem(original)), [])
        if len(stems) != 1:
            return ImageMatch([path for stem in stems for path in self._folder.by_stem[stem]])
        extension = ""
        if names.is_image(original):
            extension = posixpath.splitext(original)[1]
        match = self._match_stem(stems[0], stems[0] + extension, entry, classes)
        return match._replace(rank=match.rank._replace(by_inner_name=entry.is_sidecar))

    def _known_stem(self, written: str) -> str | None:
        """Looks up an image name from an annotation, and returns it normalized, without extension.

        Returns None if the data set has no image of that name. The extensions need not match,
        because a.png may have been converted from, say, a.dcm.
        """
        stems = [names.image_stem(written)]
        if re.search(r"\.[A-Za-z]{3,4}$", written):
            stems += [names.stem(written), names.name(written)]
        return next((stem for stem in stems if stem in self._folder.by_stem), None)

    def _match_stem(
        self, stem: str, written: str, entry: ImageEntry, classes: Collection[str]
    ) -> ImageMatch:
        """Chooses which of several images with the same name an annotation refers to.

        The first of these searches that finds an image is used:

        - The exact path that the annotation gives.
        - The folders that correspond to the annotation's, such as images/val/ for labels/val/.
        - The folders whose paths share the most words with the annotation's path.

        Args:
            stem: The file name, without extension, that the candidate images share.
            written: The image's name or path, as the annotation gives it.
            entry: The annotations of the image.
            classes: The class names that the annotation file uses. See `find`.
        """
        source_address = names.address(self._folder.relative(entry.source))
        written_address = names.address(written)
        if _ABSOLUTE.match(written):
            written_address = self._known_suffix(source_address, written_address)
        found = self._by_exact_path(written, entry)
        if not found:
            for candidate in _candidate_addresses(source_address, written_address, entry, classes):
                found = self._by_address.get((stem, candidate), [])
                if found:
                    break
        by_name_alone = not found
        if by_name_alone:
            hints = _path_words(
                (*source_address, *written_address, *entry.splits, *_subsets_in_file_name(entry))
            )
            found = self._by_hints(stem, hints)
            if len(found) <= _MAX_COMPARED:
                found = [path for path in found if not names.is_mask(path)]
            if not found:
                return ImageMatch([])
        found = self._break_ties(found, written, entry)
        extension_differs = names.is_image(written) and names.name(found[0]) != names.name(written)
        rank = MatchRank(
            by_inner_name=False,
            by_name_alone=by_name_alone,
            by_stem_alone=extension_differs and not entry.is_sidecar,
        )
        if by_name_alone:
            return ImageMatch(found, rank, source_address + written_address)
        return ImageMatch(found, rank, self.addresses[found[0]])

    def _known_suffix(self, source_address: Address, written_address: Address) -> Address:
        """Strips the leading folders that the data set lacks from an image's absolute path.

        An absolute path in an annotation usually comes from another machine. For example, ("home",
        "ann", "cam1") becomes ("cam1",) if the data set has images in cam1/.

        Args:
            source_address: The folder names in the annotation file's own path.
            written_address: The folder names in the image's absolute path.

        Returns:
            The longest suffix of `written_address` that names a folder with images. If there is
            none, the result is () if the folder `source_address` has images, and otherwise all of
            `written_address`.
        """
        for start in range(len(written_address)):
            suffix = written_address[start:]
            if suffix in self.known_addresses or source_address + suffix in self.known_addresses:
                return suffix
        if source_address in self.known_addresses:
            return ()
        return written_address

    def _by_exact_path(self, written: str, entry: ImageEntry) -> list[str]:
        """Returns the images found at `written`, the image path given in an annotation.

        The path may be relative to the annotation file, relative to the data set's root, or
        absolute.
        """
        source_folder = os.path.dirname(entry.source)
        paths = [f"{source_folder}/{written}"]
        if entry.is_sidecar:
            # An image beside the sidecar comes first, whatever folder the sidecar names.
            paths.insert(0, f"{source_folder}/{names.name(written)}")
        elif entry.splits and "/" not in written:
            return []  # The split's folder takes precedence over the annotation file's folder.
        else:
            if "/" in written:
                paths.append(f"{self._folder.root}/{written}")
            paths.append(written.removeprefix("file:"))
        for path in paths:
            found = self._by_key.get(names.key(path))
            if found:
                return found
        return []

    def _by_hints(self, stem: str, hints: set[str]) -> list[str]:
        """Returns the images named `stem` whose folder paths contain the most words of `hints`.

        `stem` is a file name without extension, and `hints` holds words such as "val" and "cam1".
        Of the hints that occur in these images' paths, the rarest is required: images without it
        are not considered. If no hint occurs, all images named `stem` are returned.
        """
        paths_per_word = [
            self._by_word[stem, word] for word in sorted(hints) if (stem, word) in self._by_word
        ]
        if not paths_per_word:
            return self._folder.by_stem[stem]
        candidates = min(paths_per_word, key=len)
        scores = {path: len(self._words_by_path[path] & hints) for path in candidates}
        best = max(scores.values())
        return [path for path, score in scores.items() if score == best]

    def _break_ties(self, found: list[str], written: str, entry: ImageEntry) -> list[str]:
        """Narrows down the image files that an annotation may refer to, using heuristics.

        For example, files nearer to the annotation file are preferred. If the remaining files are
        identical, only one is returned, preferably from a folder such as train/ or val/. A long
        list of candidates is returned unchanged.
        """
        if not 1 < len(found) <= _MAX_COMPARED:
            return found
        name = written.rpartition("/")[2]
        source_folder = os.path.dirname(entry.source)
        # Ultralytics finds an image by replacing the last labels/ in the path with images/.
        images_folder = re.sub(r"(.*[\\/])labels(?=[\\/]|$)", r"\1images", source_folder)
        tail = "/" + names.key(written).lstrip("./")
        preferences: list[Callable[[str], int]] = [
            lambda path: os.path.dirname(path) not in self._folder.result_folders,
            lambda path: names.key(path).endswith(tail),
            lambda path: os.path.dirname(path) in (source_folder, images_folder),
            lambda path: _shared_depth(path, entry.source),
            lambda path: name in (os.path.basename(path), os.path.splitext(path)[0][-len(name) :]),
            lambda path: not path.lower().endswith(_CONVERTED_FROM),
        ]
        for score in preferences:
            best = max(map(score, found))
            found = [path for path in found if score(path) == best]
        if self._are_copies(found):
            return [max(found, key=self._has_split)]
        return found

    def _has_split(self, path: str) -> bool:
        """Returns whether an image is inside a folder named after a split, such as train/."""
        return names.split_of_folders("/".join(self.addresses[path])) is not None

    def _are_copies(self, paths: list[str]) -> bool:
        """Returns whether all the files have the same bytes. An unreadable file gives False."""
        try:
            return len(paths) == 1 or (
                len({self._folder.size(path) for path in paths}) == 1
                and len({self._folder.read(path, limits.RECORD_BYTES) for path in paths}) == 1
            )
        except OSError:
            return False

    def _outside_data_set(self, written: str, entry: ImageEntry) -> list[str]:
        """Returns [path] if the annotation names a local image outside the data set, or else []."""
        if "/" not in written or files.scheme(entry.source) or not names.is_image(written):
            return []
        path = os.path.normpath(os.path.join(os.path.dirname(entry.source), written))
        is_outside = not path.startswith((os.path.join(self._folder.root, ""), "//", "\\\\"))
        if is_outside and "\0" not in path and os.path.isfile(path):
            return [path]
        return []


def _as_uploaded(name: str) -> str:
    """Returns a file name as Label Studio rewrites it on upload.

    Spaces become underscores, and most punctuation is removed.
    """
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def _candidate_addresses(
    source_address: Address, written_address: Address, entry: ImageEntry, classes: Collection[str]
) -> Iterator[Address]:
    """Yields the folders in which to look for an annotation's image, most specific first.

    Each folder is given as an address: a tuple of folder names without generic ones like "images",
    such as ("val", "cam1").

    Args:
        source_address: The address of the annotation file.
        written_address: The address of the image's path, as the annotation gives it.
        entry: The annotations of the image.
        classes: The class names that the annotation file uses. See `ImageMatcher.find`.
    """
    subset_names = (*sorted(entry.splits), *_subsets_in_file_name(entry))
    subsets = [names.address(f"{name}/") for name in subset_names]
    without_class = tuple(part for part in source_address if not _names_a_class(part, classes))
    for base in dict.fromkeys((source_address, without_class)):
        # A sidecar is in the same subset as its image, while a table may be above all subsets.
        if entry.is_sidecar and base:
            yield base
        yield from (base + subset + written_address for subset in subsets)
        yield base + written_address
    if written_address and not entry.is_sidecar:
        yield written_address
    if entry.is_sidecar:
        yield without_class


def _shared_depth(first: str, second: str) -> int:
    """Returns the number of leading folders that two file paths have in common."""
    are_equal = map(operator.eq, names.parts(first)[:-1], names.parts(second)[:-1])
    return sum(itertools.takewhile(bool, are_equal))


def _subsets_in_file_name(entry: ImageEntry) -> list[str]:
    """Guesses from an annotation file's name which folders its images may be in.

    Returns the folder names. For example, the guesses for `instances_val2017.json` include
    "val2017", and the guess for `cam1.csv` is "cam1". The result is empty for a per-image
    annotation file.
    """
    if entry.is_sidecar:
        return []
    stem = names.stem(entry.source)
    words = re.split(r"[_.\s-]+", stem)
    suffixes = ["_".join(words[start:]) for start in range(1, len(words))]
    return [stem, *suffixes, *words[::-1]]


def _names_a_class(folder_name: str, classes: Collection[str]) -> bool:
    """Returns whether `classes` has exactly one class, and the folder is named after it.

    The class name must be the folder's name or a word in it. A plural "s" is allowed, so the folder
    "cats_2020" is named after the class "cat".
    """
    if len(classes) != 1:
        return False
    class_name = next(iter(classes)).casefold()
    words = {folder_name, *re.split(r"[_.\s-]+", folder_name)}
    return class_name in words or f"{class_name}s" in words


def _path_words(address: Address) -> set[str]:
    """Returns the folder names in `address`, plus the standard names of any splits in them.

    For example, ("val2017", "cam1") gives {"val2017", "val", "cam1"}.
    """
    return {*address, *filter(None, map(names.split_in, address))} - {""}
