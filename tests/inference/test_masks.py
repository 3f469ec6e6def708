import numpy as np

from object_detection._src.inference import masks
from object_detection._src.inference.drawing import Mark, side_by_side


def test_a_mask_is_stretched_over_its_box():
    left_half = np.array([[1, 1, 0, 0]] * 4, np.float32)
    pasted = masks.paste(left_half, np.array([0.2, 0.1, 0.6, 0.905]), (101, 201))
    rows, columns = np.nonzero(pasted)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (20, 60, 20, 100)
    assert len(rows) == 41 * 81


def test_a_box_between_pixels_gives_an_empty_mask():
    assert masks.paste(np.ones((4, 4)), np.array([0.51, 0.51, 0.52, 0.52]), (11, 11)).area == 0


def test_a_mask_is_drawn():
    mask = np.tri(400, 400)
    drawn = side_by_side(np.zeros((400, 400, 3), np.uint8), [Mark([0, 0, 1, 1], 1, "", mask)], [])
    picture = np.asarray(drawn)
    assert picture[300, 100].any() and not picture[100, 300].any()
