"""Implements upstream's `DetectionModel`, the object that `model_builder.build` returns.

As in upstream, the methods take and return dicts of tensors. The caller stores the ground truth on
the model with `provide_groundtruth`, and then calls `loss`.

In this file, an "edge" is an attribute that links a module to a child module. TensorFlow builds
checkpoint keys from the names of these attributes.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.compat.layer_groups import Freezer, LayerGroup, edges_in
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.dict_model import DictModel
from object_detection._src.models.network import DetectionNetwork
from object_detection._src.ops.structures import Labels, stack_padded
from object_detection._src.weights.layout import Layout, Part, object_tree
from slim.mode import Mode
from slim.weights import penalties

# Within a user's `tf.function`, AutoGraph would rewrite this package, and warn where it cannot.
_without_autograph = tf.autograph.experimental.do_not_convert
_FEATURE_EXTRACTOR = "_feature_extractor"


@dataclass
class _State:
    """The state of a `DetectionModel`: its network, training flag, ground truth and anchors.

    This is a plain object, which `tf.train.Checkpoint` does not track. It therefore adds no keys to
    a checkpoint, whose keys must match upstream's.
    """

    built: Model
    is_training: bool
    labels: Labels | None = None
    # The lists that `provide_groundtruth` was given, by upstream's field names.
    groundtruth: dict[str, Sequence[tf.Tensor]] = field(default_factory=dict)
    anchors: tf.Tensor | None = None  # [A, 4], from the last call of `predict`.

    @property
    def model(self) -> DictModel:
        return DictModel(self.built, training=self.is_training)

    @property
    def layout(self) -> Layout:
        return self.built.layout


@dataclass(frozen=True)
class Anchors:
    """A model's anchor boxes, with the getter methods of upstream's `BoxList` class."""

    boxes: tf.Tensor  # [A, 4], as the "anchors" of the prediction dict.

    def get(self) -> tf.Tensor:
        return self.boxes

    def num_boxes(self) -> tf.Tensor:
        return tf.shape(self.boxes)[0]

    def num_boxes_static(self) -> int | None:
        return self.boxes.shape[0]


class DetectionModel(LayerGroup):
    """A detector with upstream's `preprocess`, `predict`, `postprocess` and `loss` methods.

    All variables exist as soon as the model is built, and have upstream's checkpoint keys.
    """

    def __init__(self, model: Model, is_training: bool) -> None:
        self._state = _State(model, is_training)
        super().__init__(Freezer(model.layout))
        for edge, child in edges_in(self._object_tree(model.layout)).items():
            if edge == _FEATURE_EXTRACTOR:
                child = FeatureExtractor(self._state, self._freezer, child)
            setattr(self, edge, child)
        # Notebooks access these edges even if the config gives them no layers.
        predictor = getattr(self, "_box_predictor", None)
        is_weight_shared = hasattr(predictor, "_box_prediction_head")
        if is_weight_shared:
            edge = "_base_tower_layers_for_heads"
        else:
            edge = "_shared_nets"
        if predictor is not None and not hasattr(predictor, edge):
            setattr(predictor, edge, LayerGroup(self._freezer))

    @property
    def num_classes(self) -> int:
        return self._detector().num_classes

    _num_classes = num_classes

    @property
    def _is_training(self) -> bool:
        """Whether batch norm, dropout and sampling run in training mode.

        Despite the private name, users' notebooks assign to this attribute.
        """
        return self._state.is_training

    @_is_training.setter
    def _is_training(self, value: bool) -> None:
        self._state.is_training = bool(value)

    @property
    def feature_extractor(self) -> "FeatureExtractor":
        """The backbone with its neck."""
        if hasattr(self, _FEATURE_EXTRACTOR):
            return getattr(self, _FEATURE_EXTRACTOR)
        return FeatureExtractor(self._state, self._freezer, self._without_heads())

    @property
    def anchors(self) -> Anchors:
        """The anchors from the last `predict` call. They depend on that call's image size."""
        if self._state.anchors is None:
            raise RuntimeError(
                "The model has no anchors. Call predict first, on a model that uses anchors."
            )
        return Anchors(self._state.anchors)

    def groundtruth_has_field(self, field: str) -> bool:
        """Returns whether the ground truth from `provide_groundtruth` has `field`, e.g. "masks"."""
        return field in self._state.groundtruth

    def groundtruth_lists(self, field: str) -> Sequence[tf.Tensor]:
        """Returns one field of the ground truth, as a list with one tensor per image.

        The tensors are those from the last call of `provide_groundtruth`.

        Args:
            field: "boxes", "classes", "masks", "keypoints" or "weights".
        """
        if field not in self._state.groundtruth:
            raise RuntimeError(
                f"No ground truth for {field!r} was given to provide_groundtruth. Pass it there "
                "first, or check for it with groundtruth_has_field."
            )
        return self._state.groundtruth[field]

    def updates(self) -> list[tf.Operation]:
        """Returns an empty list of update ops: `predict` itself updates batch norm statistics."""
        return []

    @_without_autograph
    def __call__(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        """Runs `preprocess`, `predict` and `postprocess` on images [B, H, W, 3] from 0 to 255."""
        preprocessed, true_shapes = self.preprocess(images)
        return self.postprocess(self.predict(preprocessed, true_shapes), true_shapes)

    call = __call__

    def restore_from_objects(self, fine_tune_checkpoint_type: str = "detection") -> dict[str, Any]:
        """Returns keyword arguments for a `tf.train.Checkpoint` that restores part of the model.

        Args:
            fine_tune_checkpoint_type: "classification" restores the backbone from a checkpoint of
                the backbone alone. "detection" or "fine_tune" restores everything but the heads.
                "full" restores the whole model.
        """
        if fine_tune_checkpoint_type == "full":
            return {"model": self}
        if fine_tune_checkpoint_type in ("detection", "fine_tune"):
            return {"model": self._without_heads()}
        if fine_tune_checkpoint_type != "classification":
            raise UserError(
                f"The fine_tune_checkpoint_type {fine_tune_checkpoint_type!r} is not known. Use "
                "detection, classification or full."
            )
        backbone_layout = [
            replace(layer, paths=[layer.imagenet_path])
            for layer in self._state.layout
            if layer.imagenet_path
        ]
        return edges_in(object_tree(backbone_layout))

    @_without_autograph
    def preprocess(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Resizes and normalizes images [B, H, W, 3] with values from 0 to 255.

        Returns:
            The preprocessed images, and each image's shape without padding as int32 [B, 3].
        """
        return self._state.model.preprocess(inputs)

    @_without_autograph
    def predict(
        self, preprocessed_inputs: tf.Tensor, true_image_shapes: tf.Tensor, **side_inputs: Any
    ) -> dict[str, Any]:
        """Runs the network on the outputs of `preprocess`, and returns the raw predictions.

        Pass the result to `postprocess` or `loss`. `side_inputs` are ignored, with a warning.
        """
        _warn_unused(side_inputs)
        state = self._state
        predictions = state.model.predict(preprocessed_inputs, true_image_shapes, state.labels)
        state.anchors = predictions.get("anchors")
        return predictions

    @_without_autograph
    def postprocess(
        self, prediction_dict: dict[str, Any], true_image_shapes: tf.Tensor, **params: Any
    ) -> dict[str, tf.Tensor]:
        """Converts the raw predictions of `predict` to detections, sorted by descending score.

        Returns:
            A dict keyed by `DetectionResultFields`. The boxes are [B, M, 4] in normalized ymin,
            xmin, ymax, xmax, and the classes start at 0.
        """
        _warn_unused(params)
        return self._state.model.postprocess(prediction_dict, true_image_shapes)

    @_without_autograph
    def provide_groundtruth(
        self,
        groundtruth_boxes_list: Sequence[tf.Tensor],
        groundtruth_classes_list: Sequence[tf.Tensor],
        groundtruth_masks_list: Sequence[tf.Tensor] | None = None,
        groundtruth_mask_weights_list: Sequence[tf.Tensor] | None = None,
        groundtruth_keypoints_list: Sequence[tf.Tensor] | None = None,
        *,
        groundtruth_weights_list: Sequence[tf.Tensor] | None = None,
        **others: Any,
    ) -> None:
        """Stores a batch's ground truth for `predict` and `loss`. Each list has an item per image.

        Args:
            groundtruth_boxes_list: Boxes [N, 4] in normalized ymin, xmin, ymax, xmax.
            groundtruth_classes_list: One-hot classes [N, num_classes].
            groundtruth_masks_list: Instance masks [N, H, W].
            groundtruth_mask_weights_list: Ignored, with a warning.
            groundtruth_keypoints_list: Keypoints [N, K, 2] in normalized y and x, with NaN for
                unlabelled keypoints.
            groundtruth_weights_list: Box weights [N]. The default is 1 for every box.
            **others: Upstream's other arguments, which are ignored with a warning.
        """
        others["groundtruth_mask_weights_list"] = groundtruth_mask_weights_list
        if not self._detector().num_keypoints:
            others["groundtruth_keypoints_list"] = groundtruth_keypoints_list
        _warn_unused(others)
        weights_list = groundtruth_weights_list or [None] * len(groundtruth_boxes_list)
        per_image = zip(groundtruth_boxes_list, groundtruth_classes_list, weights_list, strict=True)
        images = [self._image_labels(index, *parts) for index, parts in enumerate(per_image)]
        labels = Labels(
            boxes=stack_padded([image.boxes for image in images]),
            classes=stack_padded([image.classes for image in images]),
            weights=stack_padded([image.weights for image in images]),
            present=stack_padded([image.present for image in images]),
        )
        for name, parts, dtype in (
            ("masks", groundtruth_masks_list, tf.uint8),
            ("keypoints", groundtruth_keypoints_list, tf.float32),
        ):
            if parts is not None:
                stacked = stack_padded([tf.cast(part, dtype) for part in parts])
                labels = labels._replace(**{name: stacked})
        self._state.labels = labels
        given = {
            "boxes": groundtruth_boxes_list,
            "classes": groundtruth_classes_list,
            "masks": groundtruth_masks_list,
            "keypoints": groundtruth_keypoints_list,
            "weights": groundtruth_weights_list,
        }
        self._state.groundtruth = {name: each for name, each in given.items() if each is not None}

    @_without_autograph
    def loss(
        self, prediction_dict: dict[str, Any], true_image_shapes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the scalar losses by name, for the ground truth from `provide_groundtruth`."""
        if self._state.labels is None:
            raise UserError(
                "The model has no ground truth. Call provide_groundtruth() before loss()."
            )
        outputs = self._state.model.outputs(prediction_dict, true_image_shapes)
        return self._detector().loss(outputs, self._state.labels).normalized()

    @_without_autograph
    def regularization_losses(self) -> list[tf.Tensor]:
        """Returns the weight regularization terms, which `loss` does not include."""
        return penalties(self._detector())

    def _without_heads(self) -> tf.Module:
        """Returns a `tf.Module` of only the backbone and neck, for restoring from a checkpoint."""
        layout = [layer for layer in self._state.layout if layer.part is not Part.HEADS]
        return self._object_tree(layout)

    def _object_tree(self, layout: Layout) -> tf.Module:
        """Builds a tree of `LayerGroup` modules that holds the layers listed in `layout`.

        `layout` gives each layer's path of attribute names in the tree. That path determines the
        layer's checkpoint keys. Users can freeze any node of the tree.
        """
        return object_tree(layout, new_module=lambda: LayerGroup(self._freezer))

    def _detector(self) -> DetectionNetwork[Any]:
        return self._state.built.detector

    def _image_labels(
        self, index: int, boxes: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor | None
    ) -> Labels:
        """Checks the shapes of the ground truth of image `index`, and returns it as `Labels`."""
        boxes = tf.cast(boxes, tf.float32)
        classes = tf.cast(classes, tf.float32)
        count = None
        if boxes.shape.rank:
            count = boxes.shape[0]
        for name, part, columns in (("boxes", boxes, 4), ("classes", classes, self.num_classes)):
            if not part.shape.is_compatible_with([count, columns]):
                rows = "N" if count is None else count
                raise UserError(
                    f"groundtruth_{name}_list[{index}] must have shape "
                    f"({rows}, {columns}), not {part.shape}."
                )
        ones = tf.ones(tf.shape(boxes)[:1])
        boxes = tf.ensure_shape(boxes, [None, 4])
        classes = tf.ensure_shape(classes, [None, self.num_classes])
        box_weights = ones
        if weights is not None:
            box_weights = tf.cast(weights, tf.float32)
        return Labels(boxes=boxes, classes=classes, weights=box_weights, present=ones > 0)


class FeatureExtractor(LayerGroup):
    """A model's backbone and neck, as one callable module.

    The constructor's argument `tree` is a module that holds the backbone's and neck's layers. Its
    child modules become attributes of this object under the same names, so that their checkpoint
    keys do not change.
    """

    def __init__(self, state: _State, freezer: Freezer, tree: tf.Module) -> None:
        self._state = state
        super().__init__(freezer)
        for edge, child in edges_in(tree).items():
            setattr(self, edge, child)

    def preprocess(self, resized_inputs: tf.Tensor) -> tf.Tensor:
        """Normalizes images [B, H, W, 3] with values from 0 to 255, without resizing them."""
        return self._state.built.detector.normalize(resized_inputs)

    @_without_autograph
    def __call__(self, preprocessed_inputs: tf.Tensor) -> list[tf.Tensor]:
        """Returns the feature maps of preprocessed images, from highest to lowest resolution."""
        detector = self._state.built.detector
        mode = Mode(self._state.is_training)
        levels = detector.backbone(preprocessed_inputs, mode)
        neck = getattr(detector, "neck", None)
        if neck:
            return neck(levels, mode)
        return list(levels.values())


# Notebooks distinguish the model families by these class names.


class SSDMetaArch(DetectionModel):
    """The `DetectionModel` that `model_builder.build` returns for SSD and anchor-free models."""


class FasterRCNNMetaArch(DetectionModel):
    """The `DetectionModel` that `build` returns for Faster R-CNN and Mask R-CNN."""


class CenterNetMetaArch(DetectionModel):
    """The `DetectionModel` that `build` returns for CenterNet."""


def _warn_unused(arguments: dict[str, Any]) -> None:
    """Warns that each of `arguments` whose value is not None has no effect."""
    for name, value in arguments.items():
        if value is not None:
            warnings.warn(
                f"The argument {name} has no effect: no supported model reads it.", stacklevel=3
            )
