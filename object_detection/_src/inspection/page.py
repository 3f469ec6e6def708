"""Writes the HTML page in which the `inspect` command shows a data set and its problems.

The page consists of index.html, and of JavaScript files that hold the pictures.
"""

import collections
import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from object_detection._src.base import files
from object_detection._src.data.folders.ledger import Kind
from object_detection._src.inspection import packs
from object_detection._src.inspection.counts import Counts
from object_detection._src.inspection.label_errors.suspects import Opinion
from object_detection._src.inspection.previews import Crop, Region, write_previews
from object_detection._src.inspection.problems import CaseLinks
from object_detection._src.inspection.reading import InspectedData
from object_detection._src.inspection.review import (
    LABEL_ERRORS,
    TO_LABEL,
    Review,
    caption_of,
    region_of,
    sentence_about,
)
from object_detection._src.reporting.gallery import css_color, rounded
from object_detection._src.reporting.pages import WITH_LOCAL_FILES, render_page

PAGE = "index.html"
# The page shows this many of the label errors and of the images to label. The tables have all.
_MAX_RANKED = 2000
_KINDS = {"image": "Images", "objects": "Objects", "file": "Other files"}


@dataclass(frozen=True)
class PageContents:
    """Everything that `inspect`'s HTML page shows about a data set, except the pictures."""

    title: str
    data: InspectedData
    counts: Counts
    copies: Sequence[Sequence[int]]  # The groups of near-duplicates, as indices into `data.images`.
    links: CaseLinks
    review: Review | None


def write_page(contents: PageContents, *, draft: str, out: str) -> None:
    """Writes `inspect`'s HTML page and its pictures into a temporary folder.

    `draft` is that temporary folder. `out` is the folder that the files will be moved to
    afterwards, so the page's links are relative to `out`.
    """
    data = contents.data
    review = contents.review or Review()
    indices = {image.path: index for index, image in enumerate(data.images)}
    suspects = review.suspects[:_MAX_RANKED]
    regions = [Region(suspect.sample_index, region_of(suspect)) for suspect in suspects]
    crops = write_previews(data, regions, draft=draft, out=out)
    content = {
        "packs": {"folder": packs.FOLDER, "sizes": packs.SIZES},
        "classes": _classes(contents, crops),
        "splits": data.splits,
        "images": _images(data),
        "aspect": _usual_aspect(data),
        "crops": [[crop.image, crop.row] for crop in crops],
        "findings": _findings(data, contents.links),
        "leftOut": _left_out(data, contents.links),
        "copies": contents.copies,
        "tables": _tables(contents),
        "suspects": [
            {
                "image": suspect.sample_index,
                "kind": suspect.kind,
                "score": round(suspect.score, 3),
                "label": _opinion(suspect.label),
                "proposal": _opinion(suspect.proposal),
                "sentence": sentence_about(suspect),
            }
            for suspect in suspects
        ],
        "toLabel": [
            {"image": indices[image.image], "proposals": list(map(_opinion, image.proposals))}
            for image in review.to_label[:_MAX_RANKED]
        ],
    }
    page = render_page(
        __package__,
        "inspection",
        policy=WITH_LOCAL_FILES,
        content=content,
        title=contents.title,
        subtitle="What is in the data, and what may be wrong with it",
        data=data,
        counts=contents.counts,
        notes=list(map(data.shareable, data.findings.notes)),
    )
    files.write(os.path.join(draft, PAGE), page.encode(errors="replace"))


def _classes(contents: PageContents, crops: Sequence[Crop]) -> dict[int, dict[str, Any]]:
    """Returns each class's name, colour, box count and crops for the HTML page, by class id.

    A class's "crops" value is the range [start, stop] of its objects in the list `crops`.
    """
    num_crops = collections.Counter(crop.class_id for crop in crops)
    classes = {}
    start = 0
    for class_id, name in contents.data.names.items():
        stop = start + num_crops[class_id]
        classes[class_id] = {
            "name": name,
            "color": css_color(class_id),
            "boxes": contents.counts.classes[class_id].num_boxes,
            "crops": [start, stop],
        }
        start = stop
    return classes


def _images(data: InspectedData) -> list[tuple[str, int, Mapping[int, int], float | None]]:
    """Returns each image's path, split index, box counts by class id, and lowest label score.

    A label has a score if its annotation stores a confidence, as a pseudo-label's does. The lowest
    score is None if no label in the image has a score.
    """
    rows: list[tuple[str, int, Mapping[int, int], float | None]] = []
    for image in data.images:
        objects = [shape for shape in image.shapes if not shape.is_crowd]
        boxes = collections.Counter(data.class_ids[shape.name] for shape in objects)
        lowest = min((shape.score for shape in objects if shape.score is not None), default=None)
        rows.append((data.shareable(image.path), data.splits.index(image.split), boxes, lowest))
    return rows


def _usual_aspect(data: InspectedData) -> float:
    """Returns the labelled images' median aspect ratio (width / height), or a default."""
    sizes = (sample.picture.size for sample in data.labelled.samples)
    return statistics.median([width / height for height, width in sizes] or [4 / 3])


def _findings(data: InspectedData, links: CaseLinks) -> list[dict[str, Any]]:
    return [
        {
            "isError": finding.is_error,
            "message": data.shareable(finding.message),
            "cases": [[data.shareable(case), links.places(case)] for case in finding.cases],
        }
        for finding in data.findings.listed()
    ]


def _left_out(data: InspectedData, links: CaseLinks) -> list[dict[str, Any]]:
    """Lists the images, objects and files that training would leave out, grouped by reason."""
    cases = collections.defaultdict(list)
    totals = collections.Counter[tuple[Kind, str]]()
    for item in data.labelled.ledger.items:
        if item.used:
            continue
        text = item.path
        if item.image:
            text += f": {item.image}"
        if item.kind == "objects":
            text += f" ({item.count:,})"
        cases[item.kind, item.reason].append(
            [data.shareable(text), links.places(item.image or item.path)]
        )
        totals[item.kind, item.reason] += item.count
    return [
        {"kind": title, "reason": reason, "count": count, "cases": cases[kind, reason]}
        for wanted, title in _KINDS.items()
        for (kind, reason), count in totals.most_common()
        if kind == wanted
    ]


def _tables(contents: PageContents) -> dict[str, dict[str, Any]]:
    """Returns the name and row count of each CSV file of results, such as label_errors.csv."""
    tables = {}
    review = contents.review
    if review and contents.data.labelled.samples:
        tables["suspects"] = {"name": LABEL_ERRORS, "rows": len(review.suspects)}
    if review and review.to_label:
        tables["toLabel"] = {"name": TO_LABEL, "rows": len(review.to_label)}
    return tables


def _opinion(opinion: Opinion | None) -> dict[str, Any] | None:
    if opinion is None:
        return None
    return {"box": rounded(opinion.box), "name": opinion.name, "text": caption_of(opinion)}
