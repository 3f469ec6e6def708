"""Runs a detector on a data set, to rank its likely label errors and the images to label next."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.api.detector import Detector, card_of, predicted_names, tile_size_of
from object_detection._src.artifacts.training_images import image_key
from object_detection._src.base.errors import UserError
from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import first_few, flag
from object_detection._src.data.images.codec import BadImageError, decode_upright
from object_detection._src.data.ingest.labelled_data import LabelledData
from object_detection._src.data.ingest.pictures import read_image_bytes
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.sources.class_options import KnownClasses, new_names
from object_detection._src.inference.default_thresholds import thresholds_of
from object_detection._src.inference.pseudo_labels import choose_labels
from object_detection._src.inspection.label_errors.close_ups import out_of_window
from object_detection._src.inspection.label_errors.ranking import (
    SAME_OBJECT_IOU,
    ReviewedImage,
    rank_suspects,
)
from object_detection._src.inspection.label_errors.suspects import ImageToLabel, Opinion, Suspect
from object_detection._src.inspection.label_errors.uncertainty import uncertainty
from object_detection._src.inspection.label_errors.views import Floats
from object_detection._src.structures.boxes import area, ioa_of_first, iou
from object_detection._src.structures.instances import Instances

logger = logging.getLogger(__name__)

_FAINTEST_SHARE = 1 / 6  # Of the model's default threshold. Fainter detections are no evidence.
_IGNORED_SHARE = 0.5  # A detection with more than this share inside a crowd is ignored.
_MAX_NAMES_SHOWN = 10


def review_labels(detector: Detector, data: LabelledData, reading: ReadingOptions) -> list[Suspect]:
    """Returns the likely errors in the labels of `data`, the likeliest first.

    The model's classes are matched to the data's by name, after `rename_classes` in `reading`.

    Raises:
        UserError: The model has none of the classes that are labelled.
    """
    name_by_model_id = _data_names(detector, data, reading)
    names = sorted(set(name_by_model_id.values()))
    labelled = {
        data.names[data.ids[shape.name]] for sample in data.samples for shape in sample.objects
    }
    if not labelled:
        return []
    unknown = sorted(labelled.difference(names))
    advice = f"If a class has another name in the model, rename it with {flag('rename_classes')}."
    if labelled.isdisjoint(names):
        model_names = list(predicted_names(detector).values())
        raise UserError(
            f"None of the data's classes ({_listed(unknown)}) is among the model's classes "
            f"({_listed(model_names)}). {advice}"
        )
    if unknown:
        logger.warning(
            "The model lacks these classes, so their labels are not reviewed: %s. %s",
            _listed(unknown),
            advice,
        )
    reviewer = _Reviewer(detector, data, name_by_model_id, names)
    return rank_suspects([reviewer.image_of(sample) for sample in data.samples], names)


def rank_unlabelled(
    detector: Detector, images: Mapping[str, Callable[[], bytes]]
) -> list[ImageToLabel]:
    """Ranks unlabelled images for labelling, with the model's most uncertain images first.

    `images` maps each path to a function that reads the file. A damaged image is left out.
    """
    threshold = detector.best_threshold or detector.default_threshold
    thresholds = thresholds_of(card_of(detector))
    ranked = []
    for path, read in Counter("Predicting unlabelled images", len(images)).over(images.items()):
        try:
            pixels = decode_upright(read())
        except BadImageError:
            continue
        found = detector.predict(pixels, min_score=threshold / 2)
        chosen = choose_labels(found, threshold, thresholds)
        objects = found[chosen.sure + chosen.unsure]
        proposals = [Opinion(each.box, each.name, each.score) for each in objects]
        ranked.append(ImageToLabel(path, uncertainty(objects.scores, threshold), proposals))
    return sorted(ranked, key=lambda image: -image.score)


def _data_names(detector: Detector, data: LabelledData, reading: ReadingOptions) -> dict[int, str]:
    """Returns a dict from the model's class ids to the names of the matching classes in `data`.

    Classes are matched by name. A class of the model that `data` lacks is left out.
    """
    known = KnownClasses(data.names.values())
    renames = new_names(reading, KnownClasses(detector.names.values()))
    names = {}
    # A model without a label map numbers its classes as the data does.
    for class_id, model_name in (predicted_names(detector) or data.names).items():
        name = known.find(model_name) or known.find(renames.get(model_name, model_name))
        if name is not None:
            names[class_id] = name
    return names


def _listed(names: Sequence[str]) -> str:
    return first_few([repr(name) for name in names], _MAX_NAMES_SHOWN)


class _Reviewer:
    """Builds the input of `rank_suspects`, which ranks label errors, from a model and a data set.

    `names` are the classes whose labels are reviewed. A class's number is its index in `names`.
    """

    def __init__(
        self,
        detector: Detector,
        data: LabelledData,
        name_by_model_id: Mapping[int, str],
        names: Sequence[str],
    ) -> None:
        self._detector = detector
        self._data = data
        self._name_by_model_id = name_by_model_id
        self._numbers = {name: number for number, name in enumerate(names)}
        self._training_keys = card_of(detector).training_images().keys
        self._pixels_of = functools.lru_cache(maxsize=1)(_decode)

    def image_of(self, sample: CheckedSample) -> ReviewedImage:
        """Returns a sample's labels, with a function that runs the model on its image."""
        numbers = []
        is_reviewed = np.zeros(len(sample.shapes), bool)
        for row, shape in enumerate(sample.shapes):
            if not shape.is_crowd and self._name_of(shape.name) in self._numbers:
                is_reviewed[row] = True
                numbers.append(self._numbers[self._name_of(shape.name)])
        size = np.array(sample.picture.size)
        tile = tile_size_of(self._detector) or size.max()
        return ReviewedImage(
            path=sample.path,
            labels=Instances(sample.boxes[is_reviewed], np.array(numbers, int)),
            is_training_image=image_key(sample.picture.digest) in self._training_keys,
            view_size=np.minimum(tile / size, 1),
            detect=functools.partial(self._detect, sample, is_reviewed),
        )

    def _name_of(self, spelling: str) -> str:
        return self._data.names[self._data.ids[spelling]]

    def _detect(
        self, sample: CheckedSample, is_reviewed: NDArray[np.bool_], window: Floats | None
    ) -> Instances:
        """Runs the model on a sample's image, and returns the detections to compare with labels.

        If `window` [4] is given, the model sees only that crop of the image. It is ymin, xmin,
        ymax, xmax as fractions of the image. `is_reviewed` [N] is false for the labels that are
        excluded from the review: crowds, and labels of classes that the model lacks.

        A detection is dropped if its class was not annotated in this image's data set, or if it
        lies inside an excluded label.
        """
        pixels = self._pixels_of(sample)
        min_score = _FAINTEST_SHARE * self._detector.default_threshold
        # A box's second class is kept, because it may be the one that agrees with the label.
        if window is None:
            found = self._detector.predict(pixels, min_score, agnostic_nms=False)
            in_image = found.boxes
        else:
            edges = window * np.tile(pixels.shape[:2], 2)
            top, left = np.floor(edges[:2]).astype(int)
            bottom, right = np.ceil(edges[2:]).astype(int)
            crop = pixels[top:bottom, left:right]
            found = self._detector.predict(crop, min_score, tile=0, agnostic_nms=False)
            in_image = out_of_window(window, found.boxes).astype(np.float32)
        names = [self._name_by_model_id.get(class_id) for class_id in found.classes.tolist()]
        labelled = sample.labelled_classes
        if labelled is None:
            labelled = frozenset(self._numbers)
        is_kept = np.array([name in labelled for name in names], bool)
        is_kept &= area(found.boxes) > 0
        is_kept &= ~_is_ignored(in_image, sample.boxes, is_reviewed)
        numbers = np.array([self._numbers.get(name or "", 0) for name in names], int)
        return Instances(found.boxes, numbers, scores=found.scores).select(is_kept)


def _is_ignored(detections: Floats, labels: Floats, is_reviewed: NDArray[np.bool_]) -> Any:
    """Returns whether each detection [D, 4] lies inside a label that is excluded from the review.

    `is_reviewed` [N] is false for the excluded `labels` [N, 4], such as crowd regions. A detection
    that matches a reviewed label is never ignored, because the label of a person in front of a
    crowd would then be reported as a spurious box.
    """
    is_inside = (ioa_of_first(detections, labels[~is_reviewed]) > _IGNORED_SHARE).any(axis=1)
    has_label = (iou(detections, labels[is_reviewed]) > SAME_OBJECT_IOU).any(axis=1)
    return is_inside & ~has_label


def _decode(sample: CheckedSample) -> NDArray[np.uint8]:
    return decode_upright(read_image_bytes(sample.entry, sample.folder))
