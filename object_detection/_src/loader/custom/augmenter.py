"""Applies the user's Python augmentations to the loader's samples."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from object_detection._src.base.errors import UserError
from object_detection._src.loader.array_sample import ArraySample
from object_detection._src.loader.custom.albumentations_adapter import filled_boxes
from object_detection._src.loader.custom.functions import PythonAugmentation
from object_detection._src.loader.custom.returned import checked, clipped
from object_detection._src.loader.custom.training_sample import PER_OBJECT, TrainingSample
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.instances import NO_CLASS
from object_detection._src.structures.instances import Instances

_SWAP_AXES = [1, 0, 3, 2]  # Converts boxes between y-first and x-first.


@dataclass(frozen=True)
class Augmenter:
    """Applies Python augmentations in order, each with a random generator of its own."""

    augmentations: Sequence[PythonAugmentation]
    keypoint_flip_order: Sequence[int] = ()  # Empty if no keypoints swap in a mirror image.

    def __call__(self, original: ArraySample, seed: int, position: int) -> ArraySample:
        """Applies the user's augmentations to `original`, and returns the augmented sample.

        Their random numbers depend on `seed` and on `position`, which is the sample's index in the
        sequence of all training examples.

        Raises:
            UserError: If an augmentation returns an invalid sample, or raises an exception. That
                exception is chained as the `UserError`'s cause.
        """
        sample = self._as_training_sample(original)
        for index in range(len(self.augmentations)):
            sample = self._apply(index, sample, original.ignored, seed, position)
        return _as_array_sample(sample, original.ignored)

    def unrepeatable(self, original: ArraySample, seed: int, position: int) -> list[str]:
        """Returns the names of the augmentations whose result varies for the same input and seed.

        Raises:
            UserError: If an augmentation raises an exception or returns an invalid sample.
        """
        names = []
        sample = self._as_training_sample(original)
        for index, augmentation in enumerate(self.augmentations):
            first = self._apply(index, copy.deepcopy(sample), original.ignored, seed, position)
            sample = self._apply(index, sample, original.ignored, seed, position)
            if not _are_equal(first, sample):
                names.append(augmentation.name)
        return names

    def _apply(
        self, index: int, sample: TrainingSample, regions: IgnoredRegions, seed: int, position: int
    ) -> TrainingSample:
        """Calls the augmentation at `index`, and returns its checked result."""
        augmentation = self.augmentations[index]
        rng = np.random.default_rng([seed, position, 1 + index])  # Mosaics use the stream 0.
        given = copy.copy(sample)
        try:
            returned = augmentation.function(sample, rng)
        except UserError:
            raise
        except Exception as error:
            height, width = given.image.shape[:2]
            raise UserError(
                f"The augmentation {augmentation.name} failed on a {width}x{height} image, with "
                f"{type(error).__name__}: {error}"
            ) from error
        num_regions, num_classes = regions.classes.shape
        try:
            return checked(returned, given=given, num_classes=num_classes, num_regions=num_regions)
        except UserError as error:
            raise UserError(
                f"The augmentation {augmentation.name} returned an invalid result. {error}"
            ) from None

    def _as_training_sample(self, original: ArraySample) -> TrainingSample:
        """Converts a sample to the `TrainingSample` that a user's augmentation takes, as a copy.

        Coordinates become pixels. The regions that the loss ignores are appended as extra objects,
        and the region at index i gets the class id -1 - i.
        """
        size = original.image.shape[1::-1]
        objects = original.instances.select(original.instances.classes != NO_CLASS)
        num_regions = len(original.ignored.boxes)
        boxes = np.concatenate([objects.boxes, original.ignored.boxes], dtype=float)
        sample = TrainingSample(
            image=original.image.copy(),
            xyxy=boxes[:, _SWAP_AXES] * (size * 2),
            classes=np.concatenate([objects.classes, -1 - np.arange(num_regions)]),
        )
        if objects.masks is not None:
            region_masks = filled_boxes(sample.xyxy[len(objects) :], original.image.shape[:2])
            sample.masks = np.concatenate([np.asarray(objects.masks, bool), region_masks])
        if objects.keypoints is not None:
            count = objects.keypoints.shape[1]
            invisible = np.full((num_regions, count, 2), np.nan)
            sample.keypoints = np.concatenate([objects.keypoints[..., ::-1] * size, invisible])
            sample.keypoint_flip_order = list(self.keypoint_flip_order or range(count))
        if (objects.weights != 1).any():
            sample.weights = np.concatenate([objects.weights, np.ones(num_regions)])
        return clipped(sample)


def _as_array_sample(sample: TrainingSample, original_regions: IgnoredRegions) -> ArraySample:
    """Converts a sample back to normalized coordinates, and separates its ignored regions."""
    size = sample.image.shape[1::-1]
    boxes = (sample.xyxy / (size * 2))[:, _SWAP_AXES]
    is_region = sample.classes < 0
    ignored_classes = original_regions.classes[-1 - sample.classes[is_region]]
    objects = sample[~is_region]
    masks = None
    if objects.masks is not None:
        masks = objects.masks.view(np.uint8)
    keypoints = None
    if objects.keypoints is not None:
        keypoints = (objects.keypoints / size)[..., ::-1]
    weights = objects.weights
    if weights is None:
        weights = np.ones(len(objects.classes))
    instances = Instances(
        boxes=boxes[~is_region],
        classes=objects.classes,
        weights=weights,
        masks=masks,
        keypoints=keypoints,
    )
    return ArraySample(sample.image, instances, IgnoredRegions(boxes[is_region], ignored_classes))


def _are_equal(first: TrainingSample, second: TrainingSample) -> bool:
    for name in ("image", *PER_OBJECT):
        may_hold_nan = name == "keypoints" and first.keypoints is not None
        if not np.array_equal(getattr(first, name), getattr(second, name), equal_nan=may_hold_nan):
            return False
    return True
