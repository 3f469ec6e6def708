"""`predict --labels`: unlabelled images in, a model-labelled data set out."""

import itertools
import logging
import os
from collections.abc import Iterator, Sequence

from PIL import Image

from object_detection._src.api.detector import MinScore, least_score, load
from object_detection._src.base import files, staging
from object_detection._src.base.errors import PartlyDone, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.ownership import path_of
from object_detection._src.base.progress import Counter
from object_detection._src.cli.predict_inputs import InputFile, checked_score, required_sources
from object_detection._src.config.published import PUBLISHED
from object_detection._src.config.zoo import is_name
from object_detection._src.datasets.images import inspect_image
from object_detection._src.datasets.label_writers import WRITERS, ImageLabels, Label
from object_detection._src.inference import video
from object_detection._src.inference.boxes import iou
from object_detection._src.inference.detections import Detections

logger = logging.getLogger(__name__)

_MIN_SCORE = 0.5  # A wrong label does more harm than a wrong drawing.
_ENDINGS = {"JPEG": (".jpg", ".jpeg"), "PNG": (".png",)}  # What every tool opens.


def label(
    model: str,
    inputs: Sequence[str],
    out: str,
    kind: str,
    *,
    min_score: MinScore | None,
    classes: str | None,
    tile: int | None = None,
) -> None:
    """Writes copies of the images and their labels, in the format that `kind` names."""
    published = PUBLISHED.get(model) if is_name(model) else None
    usual_score = published.min_label_score if published else _MIN_SCORE
    min_score = checked_score(usual_score if min_score is None else min_score)
    max_iou = published.max_label_iou if published else 1.0
    sources, writer, findings = required_sources(inputs, out), WRITERS[kind], Findings()
    images, ids, stop = list[ImageLabels](), dict[str, int](), None
    if files.is_folder(out) and files.names_in(out):
        raise UserError(
            f"{out} is not empty. A data set needs a folder of its own, so that no corrected label "
            "is replaced and no stale one is left. Choose another --out."
        )
    # Unmarked, because the files are the user's data from now on, and not our output.
    with staging.staged(out, marked=False) as draft:
        detector = load(model, classes=classes, tile=tile)
        min_score = least_score(detector, min_score)
        files.make_folder(folder := path_of(draft, writer.image_folder))
        try:
            for source, stem in Counter("Labelling", len(sources)).over(_with_stems(sources)):
                if video.is_video(source.path):
                    findings.warn("Videos are not labelled. Save frames as images.", source.path)
                    continue
                try:
                    found = detector.predict(source.path, min_score)
                except UserError as error:
                    findings.warn("Images that cannot be read are left out.", str(error))
                    continue
                name = _copy_upright(source.path, found, folder, stem)
                height, width = found.image.shape[:2]
                ids |= zip(map(_one_line, found.names), found.classes.tolist(), strict=True)
                images.append(ImageLabels(name, height, width, list(_labels(found, max_iou))))
                if not len(found):
                    findings.warn(
                        "Nothing was found in some images, which become background.", name
                    )
                elif found.cropped_masks is not None and not writer.has_masks:
                    findings.warn(f"{kind} holds the boxes alone. For masks, use --labels coco.")
                elif found.keypoints is not None:
                    findings.warn("Keypoints are not written as labels. Without --labels they are.")
        except KeyboardInterrupt:
            if not ids:
                raise
            stop = PartlyDone(f"Stopped after {len(images):,} of {len(sources):,} files.")
            for name in set(files.names_in(folder)) - {image.file_name for image in images}:
                files.remove(os.path.join(folder, name))  # Unlabelled, it would be background.
        findings.report()
        if not ids:
            raise UserError(
                f"Nothing scored {min_score:g} or more in {len(images):,} images, so nothing was "
                "written. Lower --min_score, or name other --classes."
            )
        origin = f"Model-labelled by {_one_line(model)}, from a score of {min_score:g}"
        for name, content in writer.files(images, sorted(ids, key=ids.__getitem__), origin):
            files.make_folder(os.path.dirname(path := path_of(draft, name)))
            files.write(path, content)
    logger.info(
        "Wrote %s labels with a score of %g or more, for %s images. Correct them in a labelling "
        "tool, or train on them: object-detection train %s --model_dir DIR",
        f"{sum(len(image.labels) for image in images):,}",
        min_score,
        f"{len(images):,}",
        out,
    )
    if stop:
        raise stop


def _with_stems(sources: Sequence[InputFile]) -> Iterator[tuple[InputFile, str]]:
    """Labels go by an image's name less its ending, in one folder, so that must be its own."""
    taken = {"classes"}  # YOLO's list of names.
    for source in sources:
        plain = _one_line(os.path.splitext(source.drawing)[0]).replace("/", "_").replace("\\", "_")
        choices = itertools.chain([plain], (f"{plain}-{number}" for number in itertools.count(2)))
        stem = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(stem.casefold())
        yield source, stem


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else "_" for character in text)


def _copy_upright(path: str, found: Detections, folder: str, stem: str) -> str:
    """Returns the copy's name. Tools disagree on EXIF, so a turned image is saved as it is seen."""
    content, ending = files.read(path), os.path.splitext(path)[1]
    info = inspect_image(content, thorough=False)
    if info.exif_orientation == 1 and ending.lower() in _ENDINGS.get(info.format, ()):
        files.write(os.path.join(folder, stem + ending), content)
        return stem + ending
    name = stem + (".jpg" if info.format in ("JPEG", "MPO", "HEIF", "AVIF") else ".png")
    Image.fromarray(found.image).save(os.path.join(folder, name), quality=95)
    return name


def _labels(found: Detections, max_iou: float) -> Iterator[Label]:
    """A second box on one object costs a detector little, and would teach another to draw two."""
    (height, width), kept = found.image.shape[:2], list[int]()
    is_double = (iou(found.boxes, found.boxes) > max_iou) & (
        found.classes == found.classes[:, None]
    )
    for index, (ymin, xmin, ymax, xmax) in enumerate(found.boxes.tolist()):
        if is_double[index, kept].any():
            continue
        kept.append(index)
        yield Label(
            name=_one_line(found.names[index]),
            box=(xmin * width, ymin * height, xmax * width, ymax * height),
            mask=None if found.cropped_masks is None else found.cropped_masks[index].to_rle(),
        )
