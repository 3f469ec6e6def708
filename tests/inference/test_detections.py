import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from object_detection import Detections, UserError
from object_detection._src.structures.masks import CroppedMask, CroppedMasks

MASKS = np.zeros((3, 100, 200), bool)
MASKS[1, 50:, :50] = True
FOUND = Detections(
    boxes=np.array([[0.25, 0.5, 0.75, 1], [0.5, 0, 1, 0.25], [0, 0, 1, 1]], np.float32),
    scores=np.array([0.75, 0.5, 0.25], np.float32),
    classes=np.array([2, 1, 2]),
    names=["bin", "räccoon", "bin"],
    cropped_masks=CroppedMasks(map(CroppedMask.from_array, MASKS), (100, 200)),
    image=np.zeros((100, 200, 3), np.uint8),
    path="a.jpg",
)


def test_xyxy_is_in_pixels():
    assert FOUND.xyxy.tolist() == [[100, 25, 200, 75], [0, 50, 50, 100], [0, 0, 200, 100]]


@pytest.mark.parametrize("rows", [slice(1, None), [1, 2], [-2, -1], FOUND.scores < 0.6])
def test_rows_are_selected_together(rows):
    part = FOUND[rows]
    assert (part.names, part.classes.tolist(), part.path) == (["räccoon", "bin"], [1, 2], "a.jpg")
    assert np.array_equal(part.xyxy, FOUND.xyxy[1:]) and np.array_equal(part.masks, MASKS[1:])
    assert part.scores.tolist() == [0.5, 0.25]


def test_one_object_has_plain_values():
    assert [each.name for each in FOUND] == FOUND.names
    *values, mask, keypoints, track_id = FOUND[np.int64(-2)]
    assert json.dumps(values) == json.dumps(
        ["räccoon", 0.5, 1, [0.5, 0.0, 1.0, 0.25], [0.0, 50.0, 50.0, 100.0]]
    )
    assert mask.area == 2500 and keypoints is None and track_id is None
    assert np.array_equal(FOUND[1].mask, MASKS[1])
    for wrong in (3, np.array([True, False])):
        with pytest.raises(IndexError):
            FOUND[wrong]


def test_json_is_cocos():
    row = json.loads(FOUND.to_json())[1]
    assert np.array_equal(coco_mask.decode(row.pop("segmentation")), MASKS[1])
    assert row == {
        "category_id": 1,
        "category_name": "räccoon",
        "bbox": [0, 50, 50, 50],
        "score": 0.5,
    }


def test_results_have_the_users_category_ids():
    rows = replace(FOUND, category_ids={2: 90})[:2].coco_results()
    assert [row["category_id"] for row in rows] == [90, 1]


def test_no_mask_is_made_at_the_images_size_unless_it_is_asked_for():
    size, count = (3000, 4000), 30
    mask = CroppedMask(np.tri(20, dtype=bool), 1500, 2000, size)
    found = Detections(
        boxes=np.tile(np.array(mask.box) / (size * 2), (count, 1)),
        scores=np.ones(count),
        classes=np.ones(count, int),
        names=["seed"] * count,
        cropped_masks=CroppedMasks([mask] * count, size),
        image=np.zeros((*size, 3), np.uint8),
    )
    FOUND.to_supervision()  # Its import is not to be measured.
    tracemalloc.start()
    found[1:].to_json()
    found.draw()
    theirs = found.to_supervision()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size[0] * size[1] / 2
    assert np.array_equal(theirs.mask[0], mask)


def test_supervision_takes_them():
    theirs = FOUND.to_supervision()
    assert theirs.box_area.tolist() == [5000, 2500, 20_000] and theirs.area.tolist() == [0, 2500, 0]
    assert theirs[theirs.class_id == 1]["class_name"].tolist() == ["räccoon"]
    assert theirs.confidence.tolist() == [0.75, 0.5, 0.25]


def test_nothing_found_works_alike():
    nothing = FOUND[[]]
    assert (list(nothing), nothing.to_json(), nothing.xyxy.shape) == ([], "[]", (0, 4))
    assert nothing.to_supervision().is_empty()


@pytest.mark.parametrize("name", ["a.png", "a.JPG"])
def test_saving_replaces_a_drawing_but_no_photo(name, tmp_path):
    FOUND[:0].save(path := tmp_path / "new" / name)
    FOUND.save(path)
    assert Image.open(path).size == (200, 100) and np.asarray(Image.open(path)).mean() > 5
    Image.fromarray(FOUND.image).save(path)
    photo = path.read_bytes()
    with pytest.raises(UserError, match=f"{name} already exists"):
        FOUND.save(path)
    assert path.read_bytes() == photo
    with pytest.raises(UserError, match=r"\.jpg or \.png"):
        FOUND.save(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("names", "place", "expected"),
    [
        ([], {}, "<Detections: none>"),
        (["dog", "cat", "cat"], {"path": "in/a.jpg"}, "<Detections in 'a.jpg': 2 cat, 1 dog>"),
        (
            list("abcdef") * 50,
            {"frame": 0},
            "<Detections at frame 0: 50 a, 50 b, 50 c, 50 d, 100 more>",
        ),
    ],
)
def test_the_repr_is_one_short_line(names, place, expected):
    count = len(names)
    arrays = np.zeros((count, 4)), np.ones(count), np.ones(count, int)
    assert repr(Detections(*arrays, names, None, FOUND.image, **place)) == expected
