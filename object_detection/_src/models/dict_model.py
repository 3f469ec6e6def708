"""A model behind upstream's string-keyed dicts, for exports and for `model_builder.build`."""

from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.base.standard_fields import DetectionResultFields as Keys
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.prediction_dicts import Tensors
from object_detection._src.ops.graphs import each_image
from object_detection._src.ops.structures import Labels
from slim.mode import Mode


class DictModel:
    """Upstream's `preprocess`, `predict` and `postprocess`, over a model of any family."""

    def __init__(self, model: Model, *, training: bool) -> None:
        self.detector, self._resizer, self._mode = model.detector, model.resizer, Mode(training)
        self._adapter = model.family.dict_adapter()(model.detector, training)

    def preprocess(self, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Takes [B, H, W, 3] from 0 to 255. Returns normalized images, and true shapes [B, 3]."""
        images, resizer = tf.cast(inputs, tf.float32), self._resizer
        if images.shape.rank != 4 or images.shape[3] not in (3, None):
            raise UserError(
                f"inputs must have shape [batch, height, width, 3], not {images.shape}."
            )
        with tf.name_scope("Preprocessor"):  # OpenCV finds its way in a graph by upstream's scopes.
            with tf.name_scope("map"):
                types = tf.float32, tf.int32
                resized, sizes = each_image(lambda image: resizer(image)[:2], images, types)
                shapes = tf.pad(sizes, [[0, 0], [0, 1]], constant_values=resizer.channels)
            return self.detector.normalize(resized), shapes

    def predict(
        self, inputs: tf.Tensor, true_shapes: tf.Tensor, labels: Labels | None = None
    ) -> Tensors:
        images = tf.convert_to_tensor(inputs, tf.float32)
        sizes = tf.convert_to_tensor(true_shapes)[:, :2]
        outputs = self.detector.predict(images, sizes, self._mode, labels)
        return {"preprocessed_inputs": images} | self._adapter.to_dict(outputs)

    def postprocess(self, prediction_dict: Tensors, true_shapes: tf.Tensor) -> Tensors:
        """Returns the detections, best first, with classes from 0."""
        outputs = self.outputs(prediction_dict, true_shapes)
        found = self.detector.postprocess(outputs)
        tensors = {
            Keys.detection_boxes: found.boxes,
            Keys.detection_scores: found.scores,
            Keys.detection_classes: tf.cast(found.classes, tf.float32),
            Keys.num_detections: tf.cast(found.counts, tf.float32),
        }
        for name in self.detector.detail_names:
            tensors[f"detection_{name}"] = getattr(found, name)
        return tensors | self._adapter.details(outputs, found)

    def outputs(self, prediction_dict: Tensors, true_shapes: tf.Tensor) -> Any:
        """Turns what `predict` returned back into the detector's own outputs."""
        size = tf.shape(prediction_dict["preprocessed_inputs"])[1:3]
        true_sizes = tf.convert_to_tensor(true_shapes)[:, :2]
        return self._adapter.from_dict(prediction_dict, size, true_sizes)
