"""The installation check that tutorials run. Prints OK if SSD, Faster R-CNN and CenterNet run."""

import unittest

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.config.settings import chosen
from object_detection._src.zoo.configs import config_path

_IMAGE_SIZE = 128


class ModelBuilderTest(unittest.TestCase):
    def _check_detects(self, name: str) -> None:
        """Builds the zoo model `name`, and checks that it gives finite boxes for a blank image."""
        import tensorflow as tf

        from object_detection.builders import model_builder

        config = read_pipeline(config_path(name), Findings()).config.model
        _, family = chosen(config, "model")
        size = family.image_resizer.fixed_shape_resizer
        size.height = _IMAGE_SIZE
        size.width = _IMAGE_SIZE
        if config.HasField("faster_rcnn"):
            config.faster_rcnn.first_stage_max_proposals = 8
        model = model_builder.build(config, is_training=False)
        images, shapes = model.preprocess(tf.zeros([1, _IMAGE_SIZE, _IMAGE_SIZE, 3]))
        predictions = model.predict(images, shapes)
        boxes = model.postprocess(predictions, shapes)["detection_boxes"]
        self.assertEqual((boxes.shape[0], boxes.shape[2]), (1, 4))
        self.assertTrue(tf.reduce_all(tf.math.is_finite(boxes)))

    def test_ssd(self) -> None:
        self._check_detects("ssd_mobilenet_v2_fpnlite_320x320_coco17_tpu-8")

    def test_faster_rcnn(self) -> None:
        self._check_detects("faster_rcnn_inception_v2_coco_2018_01_28")

    def test_center_net(self) -> None:
        self._check_detects("centernet_mobilenetv2fpn_512x512_coco17_od")


if __name__ == "__main__":
    start_tensorflow()
    unittest.main(verbosity=2)
