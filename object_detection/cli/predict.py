"""The `predict` verb: images, folders and videos in; drawn pictures and COCO results out."""

import itertools
import json
import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from object_detection.api.detector import Detector, load
from object_detection.cli import video
from object_detection.core import files, paths, staging
from object_detection.core.errors import RunError, UserError
from object_detection.inputs.images import IMAGE_SUFFIXES
from object_detection.metrics import masks
from object_detection.reporting.detections import Detections
from object_detection.reporting.drawing import encoded
from object_detection.reporting.progress import Counter
from object_detection.training.run_folder import make_run_folder

logger = logging.getLogger(__name__)

RESULTS = "predictions.json"
Rows = list[dict[str, Any]]


def predict(model: str, inputs: Sequence[str], out: str, min_score: float) -> None:
    if not 0 <= min_score <= 1:
        raise UserError(f"--min_score is {min_score}. It must be from 0 to 1.")
    jobs = _named(inputs, out)
    detector, rows, done = load(model), Rows(), 0
    make_run_folder(out)
    for path, name in Counter("Predicting", len(jobs)).over(jobs.items()):
        work = _video if video.is_video(path) else _image
        try:
            rows += work(detector, path, name, files.join(out, _drawn(name)), min_score)
            done += 1
        except UserError as error:
            if len(jobs) == 1:
                raise
            logger.warning("%s It is skipped.", error)
    if not done:
        raise UserError("None of the files could be read.")
    _write(files.join(out, RESULTS), json.dumps(rows).encode())
    logger.info("Found %d objects in %d of %d files. See %s", len(rows), done, len(jobs), out)


def _named(inputs: Sequence[str], out: str) -> dict[str, str]:
    """Returns each file's name within the output, which differs from all others."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for path, name in (item for given in inputs for item in _expanded(given, out)):
        stem, ending = os.path.splitext(name)
        tries = (f"{stem}-{n}{ending}" if n > 1 else name for n in itertools.count(1))
        if path not in names:
            names[path] = next(each for each in tries if _drawn(each).casefold() not in taken)
            taken.add(_drawn(names[path]).casefold())
    if not names:
        raise UserError(f"{', '.join(inputs)} holds no images or videos.")
    sources = set(map(os.path.realpath, names))
    for name in names.values():
        if os.path.realpath(target := files.join(out, _drawn(name))) in sources:
            raise UserError(f"{target} is an input, and would be replaced. Choose another --out.")
    return names


def _expanded(given: str, out: str) -> Iterator[tuple[str, str]]:
    for top in paths.expand(given):
        if not files.is_folder(top):
            yield top, os.path.basename(top)
            continue
        for path in files.walk(top, lambda folder, _: folder != top and files.same(folder, out)):  # noqa: B023
            if path.lower().endswith(IMAGE_SUFFIXES) or video.is_video(path):
                yield path, path[len(top) :].lstrip("/" + os.sep)


def _drawn(name: str) -> str:
    stem, ending = os.path.splitext(name)
    if video.is_video(name):
        return f"{stem}.mp4"
    return name if ending.lower() in (".jpg", ".jpeg", ".png") else f"{stem}.png"


def _image(detector: Detector, path: str, name: str, target: str, min_score: float) -> Rows:
    found = detector.predict(path, min_score)
    _write(target, encoded(found.draw(), "PNG" if target.lower().endswith(".png") else "JPEG"))
    stem = os.path.splitext(name)[0]
    image_id = int(stem) if stem.isascii() and stem.isdecimal() and len(stem) < 19 else name
    return _rows(found, image_id=image_id, file_name=name)


def _video(detector: Detector, path: str, name: str, target: str, min_score: float) -> Rows:
    rows: Rows = []
    folder, filename = os.path.split(target)
    with (
        staging.staged(folder, is_ours=files.exists, marked=False) as draft,
        video.opened(path) as source,
        source.writer(os.path.join(draft, filename)) as write,
    ):
        for index, frame in enumerate(Counter(name, source.length).over(source.frames())):
            found = detector.predict(frame, min_score)
            write(np.asarray(found.draw()))
            rows += _rows(found, image_id=f"{name}#{index}", file_name=name, frame=index)
    return rows


def _rows(found: Detections, **about: object) -> Rows:
    rows, (height, width) = [], found.image.shape[:2]
    for index, (ymin, xmin, ymax, xmax) in enumerate(found.boxes.tolist()):
        box = xmin * width, ymin * height, (xmax - xmin) * width, (ymax - ymin) * height
        row = about | {
            "category_id": int(found.classes[index]),
            "category_name": found.names[index],
            "bbox": [round(value, 2) for value in box],
            "score": round(float(found.scores[index]), 5),
        }
        if found.masks is not None:
            row["segmentation"] = masks.encode(found.masks[index])
        rows.append(row)
    return rows


def _write(path: str, content: bytes) -> None:
    try:
        files.make_folder(os.path.dirname(path))
        files.write(path, content)
    except OSError as error:
        raise RunError(f"{path} could not be written: {error.strerror}.") from None
