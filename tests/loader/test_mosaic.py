import numpy as np
import pytest

from object_detection._src.loader.array_sample import ArraySample
from object_detection._src.loader.mosaic import mosaic
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.structures.instances import Instances


@pytest.mark.parametrize("seed", range(5))
def test_a_mosaic_moves_boxes_and_masks_with_the_pixels(seed):
    parts = []
    for label, side in enumerate((100, 50, 200, 120), start=1):
        masks = np.zeros((1, side, side), np.uint8)
        masks[:, side // 5 : side * 4 // 5, side // 10 : side * 7 // 10] = 1
        instances = Instances(np.array([[0.2, 0.1, 0.8, 0.7]]), np.array([label]), masks=masks)
        ignored = IgnoredRegions(np.zeros((0, 4)), np.zeros((0, 4), bool))
        parts.append(ArraySample(np.dstack([masks[0]] * 3) * label, instances, ignored))
    image, made, _ = mosaic(parts, np.random.default_rng(seed))
    assert len(made) > 0
    for box, label, mask in zip(made.boxes, made.classes, made.masks, strict=True):
        assert np.array_equal(mask, image[..., 0] == label)
        places = np.argwhere(mask)
        np.testing.assert_allclose(100 * box, [*places.min(0), *places.max(0) + 1], atol=1.01)
