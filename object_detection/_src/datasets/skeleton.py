"""A data set's keypoints: their names, the lines between them, and which mirror each other."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from object_detection._src.config.keypoint_tasks import COCO_SIGMAS

Pair = tuple[str, str]

_USUAL_SIGMA = 0.067  # The mean of COCO's.
_OPPOSITES = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")


@dataclass(frozen=True)
class Skeleton:
    """The keypoints that a class, a file or a whole data set has."""

    names: tuple[str, ...]
    edges: tuple[Pair, ...] = ()
    mirrors: tuple[Pair, ...] = ()  # What each becomes in a mirror, if a file says so.

    @staticmethod
    def joined(parts: Sequence["Skeleton"], used: Iterable[str]) -> "Skeleton":
        """Keypoints of one name are one. Those that no file lists come last, in sorted order."""
        unlisted = sorted(set(used), key=lambda name: (name.isdecimal() and len(name), name))
        return Skeleton(
            tuple(dict.fromkeys([*(name for part in parts for name in part.names), *unlisted])),
            tuple(dict.fromkeys(edge for part in parts for edge in part.edges)),
            tuple(dict.fromkeys(pair for part in parts for pair in part.mirrors)),
        )

    @property
    def sigmas(self) -> list[float]:
        """Each keypoint's tolerance in OKS."""
        known = {_words(name): sigma for name, sigma in COCO_SIGMAS.items()}
        is_coco = {_words(name) for name in self.names} == known.keys()
        return [known[_words(name)] if is_coco else _USUAL_SIGMA for name in self.names]

    @property
    def one_sided(self) -> list[str]:
        """The names that say left or right, and have no partner to swap with."""
        order = self.flip_permutation or range(len(self.names))
        unpaired = (name for index, name in enumerate(self.names) if order[index] == index)
        return [name for name in unpaired if _OPPOSITES.keys() & _words(name)]

    @property
    def flip_permutation(self) -> list[int] | None:
        """Which keypoint each becomes in a mirror, or None if nothing tells."""
        by_words = {_words(name): name for name in self.names}
        mirrors = dict(self.mirrors) or {
            name: by_words[other]
            for words, name in by_words.items()
            if (other := tuple(_OPPOSITES.get(word, word) for word in words)) != words
            and other in by_words
        }
        indices = {name: index for index, name in enumerate(self.names)}
        return [indices[mirrors.get(name, name)] for name in self.names] if mirrors else None


def numbered(count: int) -> tuple[str, ...]:
    """Names for keypoints that have none."""
    return tuple(map(str, range(1, count + 1)))


def _words(name: str) -> tuple[str, ...]:
    """The same for "left_eye", "LeftEye" and "left eye"."""
    return tuple(word.casefold() for word in _WORD.findall(name)) or (name,)
