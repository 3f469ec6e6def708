"""Describes a data set's keypoints: their names, edges and left-right pairs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from object_detection._src.config.keypoint_tasks import COCO_SIGMAS

Pair = tuple[str, str]

_DEFAULT_SIGMA = 0.067  # The mean of COCO's OKS sigmas.
_OPPOSITES = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")


@dataclass(frozen=True)
class Skeleton:
    """The keypoint names, edges and left-right pairs of a class, a file or a whole data set."""

    names: tuple[str, ...]
    edges: tuple[Pair, ...] = ()
    mirrors: tuple[
        Pair, ...
    ] = ()  # Names before and after a horizontal flip, if a file gives them.

    @staticmethod
    def joined(parts: Sequence["Skeleton"], used: Iterable[str]) -> "Skeleton":
        """Merges skeletons into one, in which keypoints with the same name are the same keypoint.

        Args:
            parts: The skeletons that the annotation files declare.
            used: The keypoint names that objects have. Any that no skeleton declares are added
                last, in sorted order.
        """
        unlisted = sorted(set(used), key=lambda name: (name.isdecimal() and len(name), name))
        listed = [name for part in parts for name in part.names]
        return Skeleton(
            tuple(dict.fromkeys([*listed, *unlisted])),
            tuple(dict.fromkeys(edge for part in parts for edge in part.edges)),
            tuple(dict.fromkeys(pair for part in parts for pair in part.mirrors)),
        )

    @property
    def sigmas(self) -> list[float]:
        """Each keypoint's OKS sigma: COCO's if these are COCO's keypoints, and else their mean."""
        known = {_words(name): sigma for name, sigma in COCO_SIGMAS.items()}
        is_coco = {_words(name) for name in self.names} == known.keys()
        if is_coco:
            return [known[_words(name)] for name in self.names]
        return [_DEFAULT_SIGMA] * len(self.names)

    @property
    def one_sided(self) -> list[str]:
        """The keypoint names that say left or right, but have no counterpart on the other side."""
        order = self.flip_permutation or range(len(self.names))
        unpaired = (name for index, name in enumerate(self.names) if order[index] == index)
        return [name for name in unpaired if _OPPOSITES.keys() & _words(name)]

    @property
    def flip_permutation(self) -> list[int] | None:
        """The index that each keypoint gets in a horizontal flip, or None if no pairs are known.

        The pairs come from `mirrors`, or else from names that differ only in left and right.
        """
        mirrors = dict(self.mirrors)
        if not mirrors:
            by_words = {_words(name): name for name in self.names}
            for words, name in by_words.items():
                opposite = tuple(_OPPOSITES.get(word, word) for word in words)
                if opposite != words and opposite in by_words:
                    mirrors[name] = by_words[opposite]
        if not mirrors:
            return None
        indices = {name: index for index, name in enumerate(self.names)}
        return [indices[mirrors.get(name, name)] for name in self.names]


def numbered(count: int) -> tuple[str, ...]:
    """Returns the names "1", "2" and so on, for `count` keypoints that have no names."""
    return tuple(map(str, range(1, count + 1)))


def _words(name: str) -> tuple[str, ...]:
    """Splits a name into lower-case words, alike for "left_eye", "LeftEye" and "left eye"."""
    return tuple(word.casefold() for word in _WORD.findall(name)) or (name,)
