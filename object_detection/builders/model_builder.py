"""Builds a detector that has the interface of upstream's `DetectionModel`.

As upstream, the model's methods exchange dicts of tensors, and the ground truth is stored on the
model before the loss is computed. An "edge" is a named child in a checkpoint's object graph.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.models.builders.detector_builder import Model, build_model
from object_detection._src.models.dict_model import DictModel
from object_detection._src.models.families import settle
from object_detection._src.models.network import DetectionNetwork
from object_detection._src.ops.structures import Labels, stack_padded
from object_detection._src.weights.layout import Layout, Part, object_tree
from object_detection.protos import model_pb2
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from slim.mode import Mode
from slim.weights import penalties

# Within a user's `tf.function`, AutoGraph would rewrite this package, and warn where it cannot.
_without_autograph = tf.autograph.experimental.do_not_convert


def build(
    model_config: model_pb2.DetectionModel, is_training: bool, add_summaries: bool = True
) -> "DetectionModel":
    """Builds a detection model from the `model` block of a pipeline config.

    Args:
        model_config: The config's `model` block.
        is_training: Whether the model runs in training mode, which affects batch norm and dropout.
        add_summaries: Has no effect. The model writes no summaries.
    """
    if not isinstance(model_config, model_pb2.DetectionModel):
        found = type(model_config).__name__
        raise UserError(
            f"model_config must be the `model` block of a pipeline config, not {found}."
        )
    pipeline = Pipeline(TrainEvalPipelineConfig(model=model_config), "model_config")
    findings = Findings()
    settle(pipeline, None, findings)
    findings.report()
    model = build_model(pipeline.config.model)
    kinds = {kind.__name__: kind for kind in (SSDMetaArch, FasterRCNNMetaArch, CenterNetMetaArch)}
    model_class = kinds.get(model.family.meta_arch, DetectionModel)
    return model_class(model, is_training)


@dataclass
class _State:
    """The internal state of a `DetectionModel`: its detector, weight layout and ground truth.

    Checkpoints do not track this plain object, so they contain only upstream's edges.
    """

    model: DictModel
    layout: Layout
    is_training: bool
    labels: Labels | None = None


class DetectionModel(tf.Module):
    """A detector with upstream's `preprocess`, `predict`, `postprocess` and `loss` methods.

    All variables exist as soon as the model is built, and have upstream's checkpoint keys.
    """

    def __init__(self, model: Model, is_training: bool) -> None:
        super().__init__()
        self._state = _State(DictModel(model, training=is_training), model.layout, is_training)
        for edge, child in _child_modules(object_tree(model.layout)).items():
            setattr(self, edge, child)
        # Notebooks access these edges even if the config gives them no layers.
        predictor = getattr(self, "_box_predictor", None)
        is_weight_shared = hasattr(predictor, "_box_prediction_head")
        if is_weight_shared:
            edge = "_base_tower_layers_for_heads"
        else:
            edge = "_shared_nets"
        if predictor is not None and not hasattr(predictor, edge):
            setattr(predictor, edge, tf.Module())

    @property
    def num_classes(self) -> int:
        return self._detector().num_classes

    @property
    def feature_extractor(self) -> "FeatureExtractor":
        return FeatureExtractor(self._state, self._without_heads())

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
                f"{fine_tune_checkpoint_type!r} is not known. Use "
                "detection, classification or full."
            )
        backbone_layout = [
            replace(layer, paths=[layer.imagenet_path])
            for layer in self._state.layout
            if layer.imagenet_path
        ]
        return _child_modules(object_tree(backbone_layout))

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
        return self._state.model.predict(preprocessed_inputs, true_image_shapes, self._state.labels)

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
        # `_image_labels` sets only the first four fields. The optional fields are added below.
        required_fields = list(zip(*images, strict=True))[:4]
        labels = Labels(*map(stack_padded, required_fields))
        for name, parts, dtype in (
            ("masks", groundtruth_masks_list, tf.uint8),
            ("keypoints", groundtruth_keypoints_list, tf.float32),
        ):
            if parts is not None:
                stacked = stack_padded([tf.cast(part, dtype) for part in parts])
                labels = labels._replace(**{name: stacked})
        self._state.labels = labels

    @_without_autograph
    def loss(
        self, prediction_dict: dict[str, Any], true_image_shapes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the scalar losses by name, for the ground truth from `provide_groundtruth`."""
        if self._state.labels is None:
            raise UserError("Call provide_groundtruth before loss.")
        outputs = self._state.model.outputs(prediction_dict, true_image_shapes)
        return self._detector().loss(outputs, self._state.labels).normalized()

    @_without_autograph
    def regularization_losses(self) -> list[tf.Tensor]:
        """Returns the weight regularization terms, which `loss` does not include."""
        return penalties(self._detector())

    def _without_heads(self) -> tf.Module:
        """Returns a checkpoint object graph that holds only the backbone and the neck."""
        return object_tree([layer for layer in self._state.layout if layer.part is not Part.HEADS])

    def _detector(self) -> DetectionNetwork[Any]:
        return self._state.model.detector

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


class FeatureExtractor(tf.Module):
    """A model's backbone and neck, with the same checkpoint edges as inside the whole model."""

    def __init__(self, state: _State, tree: tf.Module) -> None:
        super().__init__()
        self._state = state
        for edge, child in _child_modules(getattr(tree, "_feature_extractor", tree)).items():
            setattr(self, edge, child)

    @property
    def trainable(self) -> bool:
        """Always true. Setting this property to false only gives a warning."""
        return True

    @trainable.setter
    def trainable(self, value: bool) -> None:
        if not value:
            warnings.warn(
                "trainable has no effect. Leave its variables out of the gradients.", stacklevel=2
            )

    def preprocess(self, resized_inputs: tf.Tensor) -> tf.Tensor:
        """Normalizes images [B, H, W, 3] with values from 0 to 255, without resizing them."""
        return self._state.model.detector.normalize(resized_inputs)

    @_without_autograph
    def __call__(self, preprocessed_inputs: tf.Tensor) -> list[tf.Tensor]:
        """Returns the feature maps of preprocessed images, from highest to lowest resolution."""
        detector = self._state.model.detector
        mode = Mode(self._state.is_training)
        levels = detector.backbone(preprocessed_inputs, mode)
        neck = getattr(detector, "neck", None)
        if neck:
            return neck(levels, mode)
        return list(levels.values())


def _child_modules(tree: tf.Module) -> dict[str, Any]:
    """Returns the direct child modules of `tree`, keyed by edge name."""
    return {edge: child for edge, child in vars(tree).items() if isinstance(child, tf.Module)}


# Notebooks distinguish the model families by these class names.


class SSDMetaArch(DetectionModel):
    """The `DetectionModel` that `build` returns for SSD and for the anchor-free family."""


class FasterRCNNMetaArch(DetectionModel):
    """The `DetectionModel` that `build` returns for Faster R-CNN and Mask R-CNN."""


class CenterNetMetaArch(DetectionModel):
    """The `DetectionModel` that `build` returns for CenterNet."""


def _warn_unused(arguments: dict[str, Any]) -> None:
    """Warns that each of `arguments` whose value is not None has no effect."""
    for name, value in arguments.items():
        if value is not None:
            warnings.warn(f"{name} has no effect: no supported model reads it.", stacklevel=3)
