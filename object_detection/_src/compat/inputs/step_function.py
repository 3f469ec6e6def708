"""Wraps the trainer's augmentations as functions with the signatures of upstream's API."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.compat.inputs.features import Tensors
from object_detection._src.compat.inputs.step_options import step_with
from object_detection._src.loader.augmentation_builder import build_augmentation
from object_detection._src.loader.sample import Augmentation, Random, Sample
from object_detection._src.models.builders.detector_builder import mistakes_in
from object_detection._src.ops.instances import TensorInstances
from object_detection._src.structures.standard_fields import InputDataFields as Keys

# For each tensor argument of upstream's functions, the tensor's key in an image's dict.
TENSOR_KEYS = {
    "image": Keys.image,
    "boxes": Keys.groundtruth_boxes,
    "labels": Keys.groundtruth_classes,
    "label_weights": Keys.groundtruth_weights,
    "label_confidences": Keys.groundtruth_confidences,
    "multiclass_scores": Keys.multiclass_scores,
    "masks": Keys.groundtruth_instance_masks,
    "mask_weights": Keys.groundtruth_instance_mask_weights,
    "keypoints": Keys.groundtruth_keypoints,
    "keypoint_visibilities": Keys.groundtruth_keypoint_visibilities,
    "keypoint_depths": Keys.groundtruth_keypoint_depths,
    "keypoint_depth_weights": Keys.groundtruth_keypoint_depth_weights,
}
_PER_KEYPOINT = ("keypoint_visibilities", "keypoint_depths", "keypoint_depth_weights")
_SEED_OPTIONS = ("seed", "random_seed")
_PERMUTATION_OPTIONS = ("keypoint_flip_permutation", "keypoint_rot_permutation")
_STEPS_THAT_READ_LABELS = ("drop_label_probabilistically", "remap_labels")


class StepFunction:
    """An augmentation that is called like a function of upstream's `core.preprocessor`.

    It takes one image's tensors and some options, and returns the augmented tensors.

    The image is [H, W, 3] from 0 to 255, boxes are [N, 4] in normalized ymin, xmin, ymax, xmax,
    masks are [N, H, W], and keypoints are [N, K, 2] in normalized y and x. Any other tensor has one
    row for each object. The result is a tuple of the tensors that were passed, in the order of the
    arguments. A function with a single tensor argument returns that tensor alone.
    """

    def __init__(self, name: str, tensors: str, /, **defaults: Any) -> None:
        """Sets the augmentation function's name and builds its call signature.

        Args:
            name: The function's name, which is also the augmentation's name in a config.
            tensors: The names of the tensor arguments, in order and separated by spaces.
            **defaults: The function's options and their default values. In the signature, the
                options come after the tensor arguments.
        """
        self.__name__ = name
        self.tensor_names = tensors.split()
        self.defaults = defaults
        parameters = dict.fromkeys(self.tensor_names) | defaults
        self.__signature__ = inspect.Signature(
            [
                inspect.Parameter(key, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default)
                for key, default in parameters.items()
            ]
        )

    def __repr__(self) -> str:
        return f"<preprocessor.{self.__name__}>"

    @tf.autograph.experimental.do_not_convert
    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        options = dict(self.__signature__.bind(*arguments, **keywords).arguments)
        given = {name: options.pop(name, None) for name in self.tensor_names}
        tensors = {name: value for name, value in given.items() if value is not None}
        augmented = self.apply(tensors, options)
        results = [augmented[name] for name in tensors]
        if self.__name__ == "resize_image":
            results.append(tf.shape(augmented["image"]))
        if len(self.tensor_names) == 1:
            return results[0]
        return tuple(results)

    def apply(self, tensors: Mapping[str, Any], options: Mapping[str, Any]) -> Tensors:
        """Augments a dict of tensors, and returns a dict with the same keys.

        `tensors` may have any key of `TENSOR_KEYS`, such as "image" or "boxes", even one that is
        not an argument in the function's signature. When objects are moved or dropped, all tensors
        are updated to match. `options` overrides the function's default options.
        """
        name = self.__name__
        if self.tensor_names[0] not in tensors:
            needed = TENSOR_KEYS[self.tensor_names[0]]
            raise UserError(f"The augmentation {name} needs the tensor {needed}, which is missing.")
        for option in options:
            if option not in self.defaults:
                raise UserError(
                    f"The augmentation {name} has no option {option!r}. Its options are: "
                    f"{', '.join(self.defaults)}."
                )
        settings = self.defaults | dict(options)
        seed = None
        for option in _SEED_OPTIONS:
            seed = settings.pop(option, seed)
        step = step_with(name, settings, self.defaults)
        for mistake in mistakes_in(step):
            raise mistake
        augment = build_augmentation([step])
        # A stateful op draws anew in every run of a graph, and follows `tf.random.set_seed`.
        position = tf.random.uniform([], maxval=tf.int64.max, dtype=tf.int64, seed=seed)
        inputs = {key: tf.convert_to_tensor(value) for key, value in tensors.items()}
        results = _augment(inputs, augment, position, reads_labels=name in _STEPS_THAT_READ_LABELS)
        for option in _PERMUTATION_OPTIONS:
            order = getattr(getattr(step, name), option, None)
            if order:
                results |= _permuted(results, list(order), _moves_boxes(augment, position))
        if "keypoints" in results and "keypoint_visibilities" in results:
            visibilities = results["keypoint_visibilities"]
            is_lost = tf.math.is_nan(results["keypoints"][..., 0])
            hidden = tf.zeros_like(visibilities)
            results["keypoint_visibilities"] = tf.where(is_lost, hidden, visibilities)
        return results


def _augment(
    tensors: Tensors, augment: Augmentation, position: tf.Tensor, *, reads_labels: bool
) -> Tensors:
    """Runs an augmentation on a dict of tensors, and returns a dict with the same keys.

    If the image, boxes or labels are missing, dummy values are used for them.

    Args:
        tensors: Some of the tensors in `TENSOR_KEYS`.
        augment: The augmentation.
        position: An int64 scalar that seeds the random numbers.
        reads_labels: Whether the augmentation works on class ids. For any other augmentation, the
            labels may have any form, such as one-hot vectors.
    """
    per_object = {name: values for name, values in tensors.items() if name != "image"}
    count = tf.shape(next(iter(per_object.values()), tf.zeros([0])))[0]
    classes = tf.ones([count], tf.int32)
    if reads_labels:
        if "labels" not in tensors:
            raise UserError(
                "An augmentation that drops or remaps labels needs the tensor "
                f"{Keys.groundtruth_classes}, which is missing."
            )
        classes = tf.cast(tensors["labels"], tf.int32)
    whole_image = tf.tile([[0.0, 0.0, 1.0, 1.0]], [count, 1])
    instances = TensorInstances(
        boxes=tf.cast(tensors.get("boxes", whole_image), tf.float32),
        classes=classes,
        # Augmentations carry the weights along unread, so the weights can number the rows.
        weights=tf.range(count, dtype=tf.float32),
        masks=tensors.get("masks"),
        keypoints=tensors.get("keypoints"),
    )
    image = tensors.get("image", tf.zeros([1, 1, 3]))
    sample = augment(Sample(image, instances), Random(0, position))
    moved = sample.instances.as_dict() | {"image": sample.image}
    if reads_labels:
        moved["labels"] = tf.cast(sample.instances.classes, tensors["labels"].dtype)
    rows = tf.cast(sample.instances.weights, tf.int32)
    results = {}
    for name, values in tensors.items():
        if name in moved:
            results[name] = moved[name]
        else:
            results[name] = tf.gather(values, rows)
    return results


def _moves_boxes(augment: Augmentation, position: tf.Tensor) -> tf.Tensor:
    """Returns whether the random flip or rotation `augment` is applied for the seed `position`.

    This is found by running the augmentation on a test box, and checking whether the box moved.
    """
    corner = tf.constant([[0.0, 0.0, 0.5, 0.5]])
    moved = _augment({"boxes": corner}, augment, position, reads_labels=False)["boxes"]
    return tf.reduce_any(tf.not_equal(moved, corner))


def _permuted(tensors: Tensors, order: Sequence[int], is_flipped: tf.Tensor) -> Tensors:
    """Returns the keypoints' visibilities and depths [N, K], permuted if the image was flipped.

    `order` is the permutation of the K keypoints that swaps left and right keypoints.
    """
    return {
        name: tf.where(is_flipped, tf.gather(tensors[name], order, axis=1), tensors[name])
        for name in _PER_KEYPOINT
        if name in tensors
    }
