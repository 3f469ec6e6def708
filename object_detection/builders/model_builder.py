"""Upstream's model object: string-keyed dicts and stored ground truth, over a detector."""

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
_as_written = tf.autograph.experimental.do_not_convert


def build(
    model_config: model_pb2.DetectionModel, is_training: bool, add_summaries: bool = True
) -> "DetectionModel":
    """Builds a config's `model` block. The model writes no summaries, whatever `add_summaries`."""
    if not isinstance(model_config, model_pb2.DetectionModel):
        found = type(model_config).__name__
        raise UserError(
            f"model_config must be the `model` block of a pipeline config, not {found}."
        )
    pipeline, findings = (
        Pipeline(TrainEvalPipelineConfig(model=model_config), "model_config"),
        Findings(),
    )
    settle(pipeline, None, findings)
    findings.report()
    model = build_model(pipeline.config.model)
    kinds = {kind.__name__: kind for kind in (SSDMetaArch, FasterRCNNMetaArch, CenterNetMetaArch)}
    return kinds.get(model.family.meta_arch, DetectionModel)(model, is_training)


@dataclass
class _State:
    """Kept in a plain object, so that checkpoints see only upstream's edges."""

    model: DictModel
    layout: Layout
    is_training: bool
    labels: Labels | None = None


class DetectionModel(tf.Module):
    """Its variables exist from the start, under the edges that upstream's checkpoints have."""

    def __init__(self, model: Model, is_training: bool) -> None:
        super().__init__()
        self._state = _State(DictModel(model, training=is_training), model.layout, is_training)
        for edge, child in _edges(object_tree(model.layout)).items():
            setattr(self, edge, child)
        # Notebooks name these edges even where a config leaves them without layers.
        predictor = getattr(self, "_box_predictor", None)
        is_shared = hasattr(predictor, "_box_prediction_head")
        edge = "_base_tower_layers_for_heads" if is_shared else "_shared_nets"
        if predictor is not None and not hasattr(predictor, edge):
            setattr(predictor, edge, tf.Module())

    @property
    def num_classes(self) -> int:
        return self._detector().num_classes

    @property
    def feature_extractor(self) -> "FeatureExtractor":
        return FeatureExtractor(self._state, self._without_heads())

    def restore_from_objects(self, fine_tune_checkpoint_type: str = "detection") -> dict[str, Any]:
        """Returns the arguments of a `tf.train.Checkpoint` that restores a part of the model.

        "classification" is the backbone, from its own checkpoint, "detection" or "fine_tune" all
        but the heads, and "full" everything.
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
        alone = [replace(x, paths=[x.imagenet_path]) for x in self._state.layout if x.imagenet_path]
        return _edges(object_tree(alone))

    @_as_written
    def preprocess(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes [B, H, W, 3] from 0 to 255. Returns normalized images, and true shapes [B, 3]."""
        return self._state.model.preprocess(inputs)

    @_as_written
    def predict(
        self, preprocessed_inputs: tf.Tensor, true_image_shapes: tf.Tensor, **side_inputs: Any
    ) -> dict[str, Any]:
        _name_unused(side_inputs)
        return self._state.model.predict(preprocessed_inputs, true_image_shapes, self._state.labels)

    @_as_written
    def postprocess(
        self, prediction_dict: dict[str, Any], true_image_shapes: tf.Tensor, **params: Any
    ) -> dict[str, tf.Tensor]:
        """Returns the detections, best first, with classes from 0."""
        _name_unused(params)
        return self._state.model.postprocess(prediction_dict, true_image_shapes)

    @_as_written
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
        """Keeps each image's normalized boxes [N, 4], one-hot classes and masks [N, H, W].

        Keypoints are [N, K, 2]: y and x, normalized, and NaN where they are not labelled.
        """
        others["groundtruth_mask_weights_list"] = groundtruth_mask_weights_list
        if not self._detector().num_keypoints:
            others["groundtruth_keypoints_list"] = groundtruth_keypoints_list
        _name_unused(others)
        weights_list = groundtruth_weights_list or [None] * len(groundtruth_boxes_list)
        images = [
            self._image_labels(index, *parts)
            for index, parts in enumerate(
                zip(groundtruth_boxes_list, groundtruth_classes_list, weights_list, strict=True)
            )
        ]
        labels = Labels(*map(stack_padded, list(zip(*images, strict=True))[:4]))
        for name, parts, dtype in (
            ("masks", groundtruth_masks_list, tf.uint8),
            ("keypoints", groundtruth_keypoints_list, tf.float32),
        ):
            if parts is not None:
                labels = labels._replace(**{name: stack_padded([tf.cast(x, dtype) for x in parts])})
        self._state.labels = labels

    @_as_written
    def loss(
        self, prediction_dict: dict[str, Any], true_image_shapes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        if self._state.labels is None:
            raise UserError("Call provide_groundtruth before loss.")
        outputs = self._state.model.outputs(prediction_dict, true_image_shapes)
        return self._detector().loss(outputs, self._state.labels).normalized()

    @_as_written
    def regularization_losses(self) -> list[tf.Tensor]:
        return penalties(self._detector())

    def _without_heads(self) -> tf.Module:
        return object_tree([x for x in self._state.layout if x.part is not Part.HEADS])

    def _detector(self) -> DetectionNetwork[Any]:
        return self._state.model.detector

    def _image_labels(
        self, index: int, boxes: tf.Tensor, classes: tf.Tensor, weights: tf.Tensor | None
    ) -> Labels:
        boxes, classes = tf.cast(boxes, tf.float32), tf.cast(classes, tf.float32)
        count = boxes.shape[0] if boxes.shape.rank else None
        for name, part, columns in (("boxes", boxes, 4), ("classes", classes, self.num_classes)):
            if not part.shape.is_compatible_with([count, columns]):
                raise UserError(
                    f"groundtruth_{name}_list[{index}] must have shape "
                    f"({'N' if count is None else count}, {columns}), not {part.shape}."
                )
        ones = tf.ones(tf.shape(boxes)[:1])
        return Labels(
            boxes=tf.ensure_shape(boxes, [None, 4]),
            classes=tf.ensure_shape(classes, [None, self.num_classes]),
            weights=ones if weights is None else tf.cast(weights, tf.float32),
            present=ones > 0,
        )


class FeatureExtractor(tf.Module):
    """A model's backbone and neck, with the edges that they have in its checkpoints."""

    def __init__(self, state: _State, tree: tf.Module) -> None:
        super().__init__()
        self._state = state
        for edge, child in _edges(getattr(tree, "_feature_extractor", tree)).items():
            setattr(self, edge, child)

    @property
    def trainable(self) -> bool:
        return True

    @trainable.setter
    def trainable(self, value: bool) -> None:
        if not value:
            warnings.warn(
                "trainable has no effect. Leave its variables out of the gradients.", stacklevel=2
            )

    def preprocess(self, resized_inputs: tf.Tensor) -> tf.Tensor:
        """Normalizes images [B, H, W, 3] from 0 to 255."""
        return self._state.model.detector.normalize(resized_inputs)

    @_as_written
    def __call__(self, preprocessed_inputs: tf.Tensor) -> list[tf.Tensor]:
        """Returns the feature maps, finest first."""
        detector, mode = self._state.model.detector, Mode(self._state.is_training)
        levels, neck = detector.backbone(preprocessed_inputs, mode), getattr(detector, "neck", None)
        return neck(levels, mode) if neck else list(levels.values())


def _edges(tree: tf.Module) -> dict[str, Any]:
    return {edge: child for edge, child in vars(tree).items() if isinstance(child, tf.Module)}


# Notebooks tell the families apart by these names.


class SSDMetaArch(DetectionModel):
    pass


class FasterRCNNMetaArch(DetectionModel):
    pass


class CenterNetMetaArch(DetectionModel):
    pass


def _name_unused(arguments: dict[str, Any]) -> None:
    for name in (name for name, value in arguments.items() if value is not None):
        warnings.warn(f"{name} has no effect: no supported model reads it.", stacklevel=3)
