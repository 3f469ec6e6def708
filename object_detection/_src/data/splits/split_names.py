"""Decides whether a file or folder name denotes a split.

For example, "test_images" is a test split, but "test_tubes" may be a data set of test tubes.
"""

import itertools
import os
import re
from collections.abc import Iterable

from object_detection._src.data.folders import names

# Unlike "test", "training" or "valid", these words do not describe things in a photo.
_UNAMBIGUOUS_WORDS = frozenset({"val", "validation", "trainval"})


def split_of_source(name: str, all_names: Iterable[str]) -> str | None:
    """Returns the split that a data set's file or folder name denotes, such as "val", or None.

    A name such as "test_cars" is ambiguous, because "test" may describe the cars. Such a name
    denotes a split only if another data set has the same name for a different split, such as
    "train_cars".

    Args:
        name: The name of the data set's file or folder.
        all_names: The names of all data sets that are read together.
    """
    split = names.split_in(name)
    if not (split and _is_ambiguous(name)):
        return split
    for other in all_names:
        if names.split_in(other) not in (None, split) and _subject(other) == _subject(name):
            return split
    return None


def only_starts_like_split(name: str) -> bool:
    """Returns whether a name starts with a word such as "dev" or "test", but may not be a split.

    For example, "dev_board" may be a folder of pictures of development boards.
    """
    return _is_ambiguous(name) and names.split_in(_words(name)[0]) is not None


def _is_ambiguous(name: str) -> bool:
    """Returns whether a word such as "test" in `name` may describe the images, not name a split.

    An example is "test_tubes".
    """
    words = _words(name)
    from_split_on = itertools.dropwhile(lambda word: not names.split_in(word), words)
    return any(map(_is_subject, from_split_on)) and _UNAMBIGUOUS_WORDS.isdisjoint(words)


def _subject(name: str) -> list[str]:
    """Returns the words in a name that may say what the images show, such as "tubes".

    Split names, single letters and generic words like "images" are left out.
    """
    return list(filter(_is_subject, _words(name)))


def _is_subject(word: str) -> bool:
    """Returns whether a word may say what the images show, as "tubes" does and "images" doesn't."""
    is_generic = word == "set" or not names.address(f"{word}/")
    return len(word) > 1 and not is_generic and not names.split_in(word)


def _words(name: str) -> list[str]:
    """Splits a name in snake case or camel case into lower-case words, without its extension."""
    stem = os.path.splitext(name)[0]
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", stem).lower())
