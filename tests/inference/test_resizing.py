"""An export's input is resized as the model's was in training, without TensorFlow."""

import numpy as np
import pytest
from google.protobuf import text_format

from object_detection._src.inference.resizing import FixedInput
from object_detection._src.loader.resizer_builder import build_resizer
from object_detection.protos.image_resizer_pb2 import ImageResizer, ResizeType

RESIZERS = [
    "fixed_shape_resizer { height: 30 width: 47 METHOD }",
    "fixed_shape_resizer { height: 16 width: 16 convert_to_grayscale: true METHOD }",
    """keep_aspect_ratio_resizer { min_dimension: 25 max_dimension: 40 pad_to_max_dimension: true
      per_channel_pad_value: [10, 120, 250] METHOD }""",
]


@pytest.mark.parametrize("method", ResizeType.keys())
@pytest.mark.parametrize("text", RESIZERS, ids=["stretched", "gray", "padded"])
def test_the_pixels_are_trainings(text, method):
    config = text_format.Parse(text.replace("METHOD", f"resize_method: {method}"), ImageResizer())
    rng = np.random.default_rng(0)
    for size in [(30, 47), (1, 1), (7, 300), (301, 97), (50, 80), (480, 640)]:
        image = rng.integers(0, 256, (*size, 3), np.uint8)
        expected, true_size, _ = build_resizer(config)(image)
        pixels, extent = FixedInput.from_config(config)(image)
        assert pixels.dtype == np.float32
        np.testing.assert_allclose(pixels, expected, atol=0.02, err_msg=str(size))
        np.testing.assert_allclose(extent, true_size / expected.shape[:2], rtol=1e-6)


@pytest.mark.parametrize("text", ["keep_aspect_ratio_resizer {}", "identity_resizer {}"])
def test_some_resizers_have_no_one_size(text):
    assert FixedInput.from_config(text_format.Parse(text, ImageResizer())) is None
