"""Formats the label errors that a model suspects, as sentences and CSV tables for `inspect`."""

import collections
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from object_detection._src.base import spreadsheets
from object_detection._src.base.groups import connected_groups
from object_detection._src.data.images.codec import thumbnail_of
from object_detection._src.data.splits.near_copies import appearance_of, near_copy_pairs
from object_detection._src.inspection.label_errors.suspects import ImageToLabel, Opinion, Suspect
from object_detection._src.inspection.reading import InspectedData, ListedImage
from object_detection._src.structures.boxes import elementwise_iou

LABEL_ERRORS = "label_errors.csv"
TO_LABEL = "to_label.csv"
_EDGES = ("left", "top", "right", "bottom")


@dataclass(frozen=True)
class Review:
    """The results of reviewing data with a model: likely label errors, and images to label."""

    suspects: Sequence[Suspect] = ()  # The likeliest label errors first.
    to_label: Sequence[ImageToLabel] = ()  # The unlabelled images, the most useful first.


def near_copies_last(
    ranked: Sequence[ImageToLabel], readers: Mapping[str, Callable[[], bytes]]
) -> list[ImageToLabel]:
    """Reorders the images to label, so that near-duplicates of higher-ranked images come last.

    They come last because labelling a near-duplicate teaches a model little. `readers` maps each
    image's path to a function that returns the image file's bytes.
    """
    if not ranked:
        return []
    thumbnails = (thumbnail_of(readers[each.image]()) for each in ranked)
    appearances = np.array([appearance_of(each, np.zeros((0, 4))) for each in thumbnails])
    groups = connected_groups(len(ranked), near_copy_pairs(appearances))
    firsts = [group[0] for group in groups]
    copies = sorted(row for group in groups for row in group[1:])
    return [ranked[row] for row in firsts + copies]


def region_of(suspect: Suspect) -> list[float]:
    """Returns the smallest box that contains both a suspect label's box and the model's box."""
    boxes = np.array([each.box for each in (suspect.label, suspect.proposal) if each])
    return [*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist()]


def caption_of(opinion: Opinion) -> str:
    if opinion.score is None:
        return opinion.name
    return f"{opinion.name} ({opinion.score:.0%})"


def sentence_about(suspect: Suspect) -> str:
    """Returns a sentence that describes how a label differs from the model's prediction."""
    label = suspect.label
    proposal = suspect.proposal
    if label is None:
        assert proposal is not None
        return f"There is no label here, but the model detects {caption_of(proposal)}."
    if proposal is None:
        return f"Labelled {label.name}, but the model detects nothing here."
    if suspect.kind == "loose box":
        overlap = elementwise_iou(np.array(label.box), np.array(proposal.box))
        return (
            f"Labelled {label.name}, but the model predicts a different box, with IoU "
            f"{overlap:.2f}."
        )
    return f"Labelled {label.name}, but the model detects {caption_of(proposal)}."


def label_errors_table(suspects: Sequence[Suspect], data: InspectedData) -> bytes:
    """Returns a CSV table with a row for each suspected label error.

    Boxes are in pixels of the image, with its EXIF orientation applied.
    """
    header = ["rank", "kind", "suspicion", "image", "split", "annotation_files"]
    header += ["labelled_as", *(f"labelled_{edge}" for edge in _EDGES)]
    header += ["model_sees", *(f"model_{edge}" for edge in _EDGES), "model_score"]
    rows = []
    for rank, suspect in enumerate(suspects, start=1):
        image = data.images[suspect.sample_index]
        row: list[object] = [rank, suspect.kind, round(suspect.score, 4)]
        row += [data.shareable(image.path), image.split]
        row.append("; ".join(data.annotation_files(image)))
        row += _opinion_cells(suspect.label, image)
        row += _opinion_cells(suspect.proposal, image)
        score = suspect.proposal.score if suspect.proposal else None
        row.append(None if score is None else round(score, 4))
        rows.append(row)
    return _as_csv(header, rows)


def to_label_table(ranked: Sequence[ImageToLabel], data: InspectedData) -> bytes:
    """Returns the CSV table of the images to label next: rank, priority, path and detections."""
    rows = []
    for rank, image in enumerate(ranked, start=1):
        counts = collections.Counter(proposal.name for proposal in image.proposals)
        seen = ", ".join(f"{name} ({count})" for name, count in counts.most_common())
        rows.append([rank, round(image.score, 4), data.shareable(image.image), seen])
    return _as_csv(["rank", "priority", "image", "model_sees"], rows)


def _opinion_cells(opinion: Opinion | None, image: ListedImage) -> list[object]:
    """Returns the CSV cells of a label or a detection: class name, xmin, ymin, xmax and ymax.

    Coordinates are in pixels. If `opinion` is None, the cells are empty.
    """
    if opinion is None:
        return [None] * (1 + len(_EDGES))
    assert image.sample is not None
    top, left, bottom, right = np.multiply(opinion.box, image.sample.picture.size * 2).round(1)
    return [opinion.name, *map(float, (left, top, right, bottom))]


def _as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    write_row = spreadsheets.row_writer(text)
    for row in (header, *rows):
        write_row(row)
    return text.getvalue().encode(spreadsheets.ENCODING, "backslashreplace")
