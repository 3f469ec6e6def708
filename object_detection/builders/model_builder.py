"""Upstream's model object: string-keyed dicts and stored ground truth, over a detector."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.base.standard_fields import DetectionResultFields as Keys
from object_detection._src.models.builders.detector_builder import Model, build_model
from object_detection._src.models.network import DetectionNetwork
from object_detection._src.models.prediction_dicts import Translator, translator_for
from object_detection._src.ops.structures import Labels, stack_padded
from object_detection._src.weights.layout import object_tree
from object_detection.protos import model_pb2
from slim.mode import Mode
from slim.weights import penalties


def build(
    model_config: model_pb2.DetectionModel, is_training: bool, add_summaries: bool = True
) -> "DetectionModel":
    """Builds a config's `model` block. The model writes no summaries, whatever `add_summaries`."""
    if not isinstance(model_config, model_pb2.DetectionModel):
        found = type(model_config).__name__
        raise UserError(
            f"model_config must be the `model` block of a pipeline config, not {found}."
        )
    kinds = {"faster_rcnn": FasterRCNNMetaArch, "center_net": CenterNetMetaArch}
    kind = kinds.get(str(model_config.WhichOneof("model")), SSDMetaArch)
    return kind(build_model(model_config), is_training)


@dataclass
class _State:
    """Kept in a plain object, so that checkpoints see only upstream's edges."""

    model: Model
    mode: Mode
    translator: Translator[Any, Any]
    labels: Labels | None = None


class DetectionModel(tf.Module):
    """Its variables exist from the start, under the edges that upstream's checkpoints have."""

    def __init__(self, model: Model, is_training: bool) -> None:
        super().__init__()
        self._state = _State(model, Mode(is_training), translator_for(model.detector, is_training))
        for edge, child in vars(object_tree(model.layout)).items():
            if isinstance(child, tf.Module):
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

    def preprocess(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes [B, H, W, 3] from 0 to 255. Returns normalized images, and true shapes [B, 3]."""
        images, resizer = tf.cast(inputs, tf.float32), self._state.model.resizer
        if images.shape.rank != 4 or images.shape[3] not in (3, None):
            raise UserError(
                f"inputs must have shape [batch, height, width, 3], not {images.shape}."
            )
        resized, sizes = tf.map_fn(
            lambda image: resizer(image)[:2], images, fn_output_signature=(tf.float32, tf.int32)
        )
        shapes = tf.pad(sizes, [[0, 0], [0, 1]], constant_values=resizer.channels)
        return self._detector().normalize(resized), shapes

    def predict(
        self, preprocessed_inputs: tf.Tensor, true_image_shapes: tf.Tensor, **side_inputs: Any
    ) -> dict[str, Any]:
        _name_unused(side_inputs)
        images, state = tf.convert_to_tensor(preprocessed_inputs, tf.float32), self._state
        sizes = tf.convert_to_tensor(true_image_shapes)[:, :2]
        outputs = self._detector().predict(images, sizes, state.mode, state.labels)
        return {"preprocessed_inputs": images} | state.translator.to_dict(outputs)

    def postprocess(
        self, prediction_dict: dict[str, Any], true_image_shapes: tf.Tensor, **params: Any
    ) -> dict[str, tf.Tensor]:
        """Returns the detections, best first, with classes from 0."""
        _name_unused(params)
        outputs = self._outputs(prediction_dict, true_image_shapes)
        found = self._detector().postprocess(outputs)
        tensors = {
            Keys.detection_boxes: found.boxes,
            Keys.detection_scores: found.scores,
            Keys.detection_classes: tf.cast(found.classes, tf.float32),
            Keys.num_detections: tf.cast(found.counts, tf.float32),
        }
        if found.masks is not None:
            tensors[Keys.detection_masks] = found.masks
        return tensors | self._state.translator.details(outputs, found)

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
        """Keeps each image's normalized boxes [N, 4], one-hot classes and masks [N, H, W]."""
        others["groundtruth_mask_weights_list"] = groundtruth_mask_weights_list
        _name_unused(others | {"groundtruth_keypoints_list": groundtruth_keypoints_list})
        weights_list = groundtruth_weights_list or [None] * len(groundtruth_boxes_list)
        images = [
            self._image_labels(index, *parts)
            for index, parts in enumerate(
                zip(groundtruth_boxes_list, groundtruth_classes_list, weights_list, strict=True)
            )
        ]
        columns = list(zip(*images, strict=True))[:4]
        if groundtruth_masks_list is not None:
            columns.append(tuple(tf.cast(masks, tf.uint8) for masks in groundtruth_masks_list))
        self._state.labels = Labels(*map(stack_padded, columns))

    def loss(
        self, prediction_dict: dict[str, Any], true_image_shapes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        if self._state.labels is None:
            raise UserError("Call provide_groundtruth before loss.")
        outputs = self._outputs(prediction_dict, true_image_shapes)
        return self._detector().loss(outputs, self._state.labels).normalized()

    def regularization_losses(self) -> list[tf.Tensor]:
        return penalties(self._detector())

    def _detector(self) -> DetectionNetwork[Any]:
        return self._state.model.detector

    def _outputs(self, prediction_dict: dict[str, Any], true_image_shapes: tf.Tensor) -> Any:
        size = tf.shape(prediction_dict["preprocessed_inputs"])[1:3]
        true_sizes = tf.convert_to_tensor(true_image_shapes)[:, :2]
        return self._state.translator.from_dict(prediction_dict, size, true_sizes)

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
