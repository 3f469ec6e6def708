"""Computes how often training repeats each image, so that rare classes are seen more often.

Rare classes need this because mAP counts every class equally, but a short run hardly learns a class
that few images show. The method is a variant of repeat factor sampling (Gupta et al. 2019) that
also counts the objects in an image.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.progress import Counter
from object_detection._src.data.records.record_files import BadRecordError
from object_detection._src.data.records.source import RecordSource

# At 1, all classes would get about the same share of training. At 0, all images would.
_STRENGTH = 0.7
# The limits keep every image in use, and keep a class's only image from filling the batches.
_MIN_FACTOR = 0.25
_MAX_FACTOR = 4.0


def repeat_factors(classes_by_image: Sequence[NDArray[np.integer]]) -> NDArray[np.float64]:
    """Returns the mean number of times that each image appears in an epoch.

    The factors' mean is 1, so an epoch keeps its length. An image without objects has a factor of
    1, because users add such images on purpose, to reduce false positives.

    Args:
        classes_by_image: For each image, the class of each of its objects, as integers from 0.
    """
    factors = np.ones(len(classes_by_image))
    object_counts = np.array([len(classes) for classes in classes_by_image], np.int64)
    has_objects = object_counts > 0
    if not has_objects.any():
        return factors
    image_of_object = np.repeat(np.arange(len(factors)), object_counts)
    class_of_object = np.concatenate(classes_by_image).astype(np.int64)
    (images, classes), counts = np.unique(
        [image_of_object, class_of_object], axis=1, return_counts=True
    )
    # Objects of one class in one image look alike, so each further object adds less.
    amounts = np.sqrt(counts)
    shares_of_class = amounts / np.bincount(classes, amounts)[classes]
    importance = np.bincount(images, shares_of_class, minlength=len(factors))[has_objects]
    wanted = np.clip((importance / importance.mean()) ** _STRENGTH, _MIN_FACTOR, _MAX_FACTOR)
    factors[has_objects] = wanted / wanted.mean()
    return factors


def record_repeat_factors(source: RecordSource) -> NDArray[np.float64]:
    """Returns how often training should repeat each record, so that rare classes are seen more.

    The result has one factor for each record in the TFRecord files. A record that `source` does not
    use gets 0. To count the classes, this function reads each used record once.
    """
    parser = dataclasses.replace(source.parser, mask_type=None, num_keypoints=0)
    classes_by_image: list[NDArray[np.integer]] = []
    for number in Counter("Counting the objects of each class", len(source)).over(source.numbers):
        try:
            instances = parser(source.index.read(number)).instances
        except BadRecordError:  # The trainer reports the record when it skips it.
            classes_by_image.append(np.zeros(0, np.int64))
        else:
            classes_by_image.append(instances.classes[instances.weights > 0])
    factors = np.zeros(len(source.index))
    factors[np.asarray(source.numbers)] = repeat_factors(classes_by_image)
    return factors
