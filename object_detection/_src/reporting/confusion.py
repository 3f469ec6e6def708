"""Lays out a confusion matrix so that it stays readable with any number of classes."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass

from object_detection._src.evaluation.analysis import BACKGROUND

Counts = Mapping[tuple[int, int], int]  # By the labelled and the detected class id.

_MAX_CLASSES = 16
_MAX_MISTAKES = 8
_OTHERS = -1  # Stands for all classes that have no row of their own.


@dataclass(frozen=True)
class Cell:
    count: int
    share: float  # Of the row's total.
    verdict: str  # "right", "wrong", or "mixed" among the classes that are added up.


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix, with a row for each true class and a column for each predicted class."""

    names: list[str]  # Of the rows, and equally of the columns.
    rows: list[list[Cell]]
    num_grouped: int  # The number of classes that are added up in one row and one column.


def confusion_matrix(counts: Counts, names: Mapping[int, str]) -> Matrix:
    """Builds a confusion matrix for display, with at most `_MAX_CLASSES` rows for classes.

    `counts` is keyed by (true class id, predicted class id). If there are too many classes, those
    with the most errors keep their own row and column, and the rest are merged into "(others)". One
    more row and column stand for the background.
    """
    errors = collections.Counter[int]()
    for (true, predicted), count in counts.items():
        for class_id in {true, predicted} - {BACKGROUND}:
            errors[class_id] += 0 if true == predicted else count
    ids = sorted(errors)
    grouped: set[int] = set()
    if len(ids) > _MAX_CLASSES:
        ids = sorted(class_id for class_id, _ in errors.most_common(_MAX_CLASSES - 1))
        grouped = errors.keys() - set(ids)
        ids.append(_OTHERS)
    ids.append(BACKGROUND)
    cells = collections.Counter[tuple[int, ...]]()
    for pair, count in counts.items():
        cells[tuple(_OTHERS if class_id in grouped else class_id for class_id in pair)] += count
    rows = []
    for true in ids:
        total = sum(cells[true, predicted] for predicted in ids) or 1
        row = []
        for predicted in ids:
            count = cells[true, predicted]
            row.append(Cell(count, count / total, _verdict(true, predicted)))
        rows.append(row)
    titles = {**names, _OTHERS: "(others)", BACKGROUND: "(nothing)"}
    return Matrix([titles.get(class_id, str(class_id)) for class_id in ids], rows, len(grouped))


def _verdict(true: int, predicted: int) -> str:
    if true != predicted:
        return "wrong"
    if true == _OTHERS:
        return "mixed"
    return "right"


def commonest_mistakes(counts: Counts, names: Mapping[int, str]) -> list[str]:
    """Returns a line of text for each of the most frequent errors, as in "cat missed: 12".

    `counts` is keyed by (true class id, predicted class id). An error is a pair of different ids.
    """
    wrong = collections.Counter({pair: n for pair, n in counts.items() if pair[0] != pair[1]})
    texts = []
    for (true, predicted), count in wrong.most_common(_MAX_MISTAKES):
        true_name = names.get(true, true)
        predicted_name = names.get(predicted, predicted)
        if predicted == BACKGROUND:
            texts.append(f"{true_name} missed: {count:,}")
        elif true == BACKGROUND:
            texts.append(f"{predicted_name} detected without a label: {count:,}")
        else:
            texts.append(f"{true_name} detected as {predicted_name}: {count:,}")
    return texts
