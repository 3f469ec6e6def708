"""Brushes, ellipses, groups and holes give the mask that the labeller saw."""

import base64
import io
import itertools

import numpy as np
import pytest
from PIL import Image

from object_detection._src.base.errors import UserError
from object_detection._src.data.formats.outlines import to_mask
from tests.support.datasets import IMAGE, read, write_tree

SIZE = (80, 100)


def filled(*boxes):
    """Takes xmin, ymin, xmax and ymax. Where two boxes overlap, the mask has a hole."""
    mask = np.zeros(SIZE, bool)
    for xmin, ymin, xmax, ymax in boxes:
        mask[ymin:ymax, xmin:xmax] ^= True
    return mask


OUTER, INNER, APART = (10, 20, 50, 70), (15, 30, 25, 50), (60, 10, 90, 40)
RING = filled(OUTER, INNER)
ROWS, COLUMNS = np.mgrid[:80, :100] + 0.5
CIRCLE = np.hypot(COLUMNS - 50, ROWS - 40) < 20
# Its long axis runs down to the right.
ELLIPSE = np.hypot((COLUMNS + ROWS - 90) / 30, (ROWS - COLUMNS + 10) / 10) < 2**0.5


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def runs(values):
    return [(value, len(list(run))) for value, run in itertools.groupby(values.ravel().tolist())]


def vertices(box):
    xmin, ymin, xmax, ymax = box
    return [[xmin, ymin], [xmax, ymin], [xmax, ymax], [xmin, ymax]]


def cvat(*shapes):
    image = f'<image name="a.jpg" width="100" height="80">{"".join(shapes)}</image>'
    return {"x.xml": f"<annotations>{image}</annotations>"}


def cvat_polygon(box, group=0):
    points = ";".join(f"{x},{y}" for x, y in vertices(box))
    return f'<polygon label="a" points="{points}" group_id="{group}"/>'


CVAT_RING = (
    '<mask label="a" left="10" top="20" width="40" height="50" group_id="1" '
    f'rle="0, {", ".join(str(count) for _, count in runs(RING[20:70, 10:50]))}"/>'
)


def labelme(*shapes):
    return {"a.json": {"imagePath": "", "imageHeight": 80, "imageWidth": 100, "shapes": shapes}}


def polygon(label, box):
    return {"label": label, "points": vertices(box)}


def label_studio(*results):
    size = {"original_width": 100, "original_height": 80}
    annotation = {"result": [size | result for result in results]}
    return {"x.json": [{"data": {"image": "a.jpg"}, "annotations": [annotation]}]}


def brush(mask):
    """Packs red RGBA pixels: short runs value by value, and long ones as repeats."""
    pixels = mask[..., None] * np.array([255, 0, 0, 200])
    bits = f"{pixels.size:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for value, count in runs(pixels):
        if count < 8:
            bits += f"000{count - 1:03b}" + f"{value:08b}" * count
        else:
            bits += f"111{count - 1:016b}{value:08b}"
    packed = np.packbits([int(bit) for bit in bits]).tolist()
    return {"id": "one", "value": {"format": "rle", "rle": packed, "brushlabels": ["a"]}}


IN_PERCENT = [[x, y * 1.25] for x, y in vertices(APART)]
BLACK_RING = (RING[..., None] * [0, 0, 0, 255]).astype("u1")
MASKS = {
    "cvat's brush": (cvat(CVAT_RING), [RING]),
    "sides one short": (cvat(CVAT_RING.replace('"40" height="50"', '"39" height="49"')), [RING]),
    "cvat's ellipse": (
        cvat('<ellipse label="a" cx="50" cy="40" rx="30" ry="10" rotation="45"/>'),
        [ELLIPSE],
    ),
    "cvat's group": (cvat(cvat_polygon(OUTER, 1), cvat_polygon(APART, 1)), [filled(OUTER, APART)]),
    "no group": (cvat(cvat_polygon(OUTER), cvat_polygon(APART)), [filled(OUTER), filled(APART)]),
    "a brush and a polygon": (cvat(CVAT_RING, cvat_polygon(APART, 1)), [RING | filled(APART)]),
    "a brush and its box": (
        cvat('<box label="a" xtl="10" ytl="20" xbr="50" ybr="70" group_id="1"/>', CVAT_RING),
        [RING],
    ),
    "labelme's circle": (
        labelme({"label": "a", "shape_type": "circle", "points": [[50, 40], [62, 56]]}),
        [CIRCLE],
    ),
    "labelme's mask": (
        labelme(
            {"label": "a", "shape_type": "mask", "points": [[10, 20], [49, 69]]}
            | {"mask": png(RING[20:70, 10:50].astype("u1"))}
        ),
        [RING],
    ),
    "a hole": (labelme(polygon("a", OUTER), polygon("_background_", INNER)), [RING]),
    "a hole drawn first": (labelme(polygon("_background_", INNER), polygon("a", OUTER)), [RING]),
    "an object in a hole": (
        labelme(
            polygon("a", OUTER), polygon("a", (17, 32, 23, 48)), polygon("_background_", INNER)
        ),
        [RING, filled((17, 32, 23, 48))],
    ),
    "an edge cut off": (
        labelme(polygon("a", OUTER), polygon("_background_", (0, 0, 30, 80))),
        [filled((30, 20, 50, 70))],
    ),
    "a ground under an object": (
        labelme(polygon("_background_", (0, 0, 30, 80)), polygon("a", OUTER)),
        [filled(OUTER)],
    ),
    "label studio's brush": (label_studio(brush(RING)), [RING]),
    "label studio's bitmask": (
        label_studio(
            {"value": {"imageDataURL": f"data:image/png;base64,{png(BLACK_RING)}", "labels": ["a"]}}
        ),
        [RING],
    ),
    "label studio's ellipse": (
        label_studio({"value": {"x": 50, "y": 50, "radiusX": 20, "radiusY": 25, "labels": ["a"]}}),
        [CIRCLE],
    ),
    "label studio's group": (
        label_studio(
            brush(RING), {"parentID": "one", "value": {"points": IN_PERCENT, "labels": ["a"]}}
        ),
        [RING | filled(APART)],
    ),
}


@pytest.mark.parametrize("case", MASKS)
def test_the_mask_and_its_box(case, tmp_path):
    contents, expected = MASKS[case]
    data_set = read(write_tree(tmp_path, {"a.jpg": IMAGE} | contents), for_training=False).data_set
    (sample,) = data_set.evaluation
    assert data_set.names == {1: "a"}
    for shape, box, truth in zip(sample.shapes, sample.boxes, expected, strict=True):
        mask = np.asarray(
            to_mask(shape.outline, SIZE, (1, 1) if sample.entry.in_fractions else SIZE)
        )
        is_curved = truth is CIRCLE or truth is ELLIPSE
        assert (mask != truth).sum() <= (0.03 * truth.sum() if is_curved else 0)
        pixels = np.argwhere(truth)
        bounds = [*pixels.min(axis=0), *pixels.max(axis=0) + 1]
        np.testing.assert_allclose(box * (SIZE * 2), bounds, atol=0.5)


@pytest.mark.parametrize(
    ("contents", "place"),
    [
        (cvat(CVAT_RING.replace('width="40"', 'width="41"')), "x.xml: image 'a.jpg': mask"),
        (label_studio(brush(RING[:70])), "a.jpg: region 1"),
        (label_studio({"value": {"rle": [0, 0, 125, 0, 57], "labels": ["a"]}}), "a.jpg: region 1"),
        (labelme(polygon("a", OUTER) | {"shape_type": "mask", "mask": "AAAA"}), "a.json: shape 1"),
    ],
)
def test_a_damaged_mask_is_named(contents, place, tmp_path):
    with pytest.raises(UserError, match=place):
        read(write_tree(tmp_path, {"a.jpg": IMAGE} | contents))


def test_a_label_studio_point_is_a_keypoint_of_its_parent(tmp_path):
    point = {"parentID": "one", "value": {"x": 80, "y": 25, "keypointlabels": ["tip"]}}
    write_tree(tmp_path, {"a.jpg": IMAGE} | label_studio(brush(RING), point))
    (sample,) = read(tmp_path, for_training=False, with_keypoints=True).data_set.evaluation
    assert sample.shapes[0].keypoints == (("tip", 0.25, 0.8),)
