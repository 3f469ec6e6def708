"""Describes a data set's keypoints: their names, skeleton connections and left-right pairs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Pair = tuple[str, str]

_LEFT_RIGHT_SIGMAS = {
    "eye": 0.025,
    "ear": 0.035,
    "shoulder": 0.079,
    "elbow": 0.072,
    "wrist": 0.062,
    "hip": 0.107,
    "knee": 0.087,
    "ankle": 0.089,
}
# COCO's person keypoints in COCO's order, each with its sigma for object keypoint similarity (OKS).
# A sigma measures how much COCO's annotators disagree on the keypoint's position.
COCO_SIGMAS = {"nose": 0.026} | {
    f"{side}_{part}": sigma
    for part, sigma in _LEFT_RIGHT_SIGMAS.items()
    for side in ("left", "right")
}
_DEFAULT_SIGMA = 0.067  # The mean of COCO's OKS sigmas.
_OPPOSITES = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")


@dataclass(frozen=True)
class Skeleton:
    """A set of keypoint names, with their connections (`edges`) and left-right pairs.

    It may describe one class, one annotation file or a whole data set.
    """

    names: tuple[str, ...]
    edges: tuple[Pair, ...] = ()
    # Each keypoint's name before and after a horizontal flip, if an annotation file gives them.
    mirrors: tuple[Pair, ...] = ()

    @staticmethod
    def joined(parts: Sequence["Skeleton"], used: Iterable[str]) -> "Skeleton":
        """Merges skeletons into one, in which keypoints with the same name are the same keypoint.

        Args:
            parts: The skeletons that the annotation files declare.
            used: The keypoint names that occur in the annotations. Names that are in none of
                `parts` are appended, in sorted order.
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
        """Each keypoint's sigma for object keypoint similarity (OKS).

        If the keypoints are COCO's, COCO's sigmas are used. Otherwise every keypoint gets the mean
        of COCO's sigmas.
        """
        known = {_words(name): sigma for name, sigma in COCO_SIGMAS.items()}
        is_coco = {_words(name) for name in self.names} == known.keys()
        if is_coco:
            return [known[_words(name)] for name in self.names]
        return [_DEFAULT_SIGMA] * len(self.names)

    @property
    def one_sided(self) -> list[str]:
        """The keypoints that are named as left or right, but have no counterpart on the other side.

        An example is "left_ear" in a skeleton that has no "right_ear".
        """
        order = self.flip_permutation or range(len(self.names))
        unpaired = (name for index, name in enumerate(self.names) if order[index] == index)
        return [name for name in unpaired if _OPPOSITES.keys() & _words(name)]

    @property
    def flip_permutation(self) -> list[int] | None:
        """The index that each keypoint moves to in a horizontal flip.

        The left-right pairs come from `self.mirrors`. If that is empty, they are inferred from
        names such as "left_eye" and "right_eye". The result is None if no pairs are known.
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
    """Splits a name into lower-case words: "left_eye" and "LeftEye" give ("left", "eye")."""
    return tuple(word.casefold() for word in _WORD.findall(name)) or (name,)
