"""Wraps a detector in the `DetectionModel` interface of the original Object Detection API.

That interface's methods exchange dicts of tensors. Model export and `model_builder.build` use this
wrapper.
"""

from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.prediction_dicts import Tensors
from object_detection._src.ops.graphs import each_image
from object_detection._src.ops.structures import Labels
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys
from slim.mode import Mode


class DictModel:
    """Wraps any detector in upstream's `preprocess`, `predict` and `postprocess` methods."""

    def __init__(self, model: Model, *, training: bool) -> None:
        self.detector = model.detector
        self._resizer = model.resizer
        self._mode = Mode(training)
        adapter_class = model.family.dict_adapter()
        self._adapter = adapter_class(model.detector, training)

    def preprocess(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Resizes and normalizes RGB images [B, H, W, 3] with values from 0 to 255.

        Returns:
            The normalized images, and their true shapes as int32 [B, 3]: the height, width and
            channels of each resized image without its padding.
        """
        images = tf.cast(inputs, tf.float32)
        resizer = self._resizer
        if images.shape.rank != 4 or images.shape[3] not in (3, None):
            raise UserError(
                f"inputs must have shape [batch, height, width, 3], not {images.shape}."
            )
        # OpenCV recognizes the parts of a graph by upstream's name scopes.
        with tf.name_scope("Preprocessor"):
            with tf.name_scope("map"):
                dtypes = (tf.float32, tf.int32)
                resized, sizes = each_image(lambda image: resizer(image)[:2], images, dtypes)
                shapes = tf.pad(sizes, [[0, 0], [0, 1]], constant_values=resizer.channels)
            return self.detector.normalize(resized), shapes

    def predict(
        self, inputs: tf.Tensor, true_shapes: tf.Tensor, labels: Labels | None = None
    ) -> Tensors:
        """Runs the network on the results of `preprocess`. Returns upstream's prediction dict."""
        images = tf.convert_to_tensor(inputs, tf.float32)
        sizes = tf.convert_to_tensor(true_shapes)[:, :2]
        outputs = self.detector.predict(images, sizes, self._mode, labels)
        return {"preprocessed_inputs": images} | self._adapter.to_dict(outputs)

    def postprocess(self, prediction_dict: Tensors, true_shapes: tf.Tensor) -> Tensors:
        """Decodes a prediction dict into detections, sorted by score. Class ids start at 0."""
        outputs = self.outputs(prediction_dict, true_shapes)
        detections = self.detector.postprocess(outputs)
        tensors = {
            Keys.detection_boxes: detections.boxes,
            Keys.detection_scores: detections.scores,
            Keys.detection_classes: tf.cast(detections.classes, tf.float32),
            Keys.num_detections: tf.cast(detections.counts, tf.float32),
        }
        for name in self.detector.detail_names:
            tensors[f"detection_{name}"] = getattr(detections, name)
        return tensors | self._adapter.extra_outputs(outputs, detections)

    def outputs(self, prediction_dict: Tensors, true_shapes: tf.Tensor) -> Any:
        """Converts the dict that `predict` returned back into the detector's named tuple."""
        image_size = tf.shape(prediction_dict["preprocessed_inputs"])[1:3]
        true_sizes = tf.convert_to_tensor(true_shapes)[:, :2]
        return self._adapter.from_dict(prediction_dict, image_size, true_sizes)
