from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import object_detection
from benchmarks.generated_data import write_specks
from object_detection._src.cli import verbs
from object_detection._src.data.images.codec import decode_image
from object_detection._src.data.images.mask_png import to_png
from object_detection._src.data.records.examples import ExampleParser
from object_detection._src.data.records.tiling import cut_into_tiles, training_tiles
from object_detection._src.data.records.writer import LabelledImage, to_example
from object_detection._src.inference import masks
from object_detection._src.inference.tiles import by_tiles
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.masks import CroppedMask, CroppedMasks
from object_detection._src.structures.tiles import tile_windows
from tests.support import datasets, records

SIZE = 300, 420
spans = st.tuples(st.integers(0, 280), st.integers(6, 200))
rectangles = st.lists(st.tuples(spans, spans), min_size=1, max_size=3).map(
    lambda rows: np.array(
        [(y, x, min(y + h, SIZE[0]), min(x + w, SIZE[1])) for (y, h), (x, w) in rows]
    )
)


def find_rectangles(image):
    """A perfect detector of what it is shown: each channel holds one object."""
    rows = []
    for channel in np.flatnonzero(image.any(axis=(0, 1))):
        ys, xs = np.nonzero(image[..., channel])
        rows.append((ys.min(), xs.min(), ys.max() + 1, xs.max() + 1, channel))
    rows = np.reshape(rows, (-1, 5))
    boxes = rows[:, :4] / (image.shape[:2] * 2)
    return Instances(
        boxes, rows[:, 4] + 1, np.full(len(rows), 0.9), box_masks=np.ones((len(rows), 8, 8))
    )


@given(rectangles, st.integers(64, 320))
def test_each_object_is_found_once_and_whole_whatever_the_tiles_cut(boxes, tile):
    image = np.zeros((*SIZE, 3), np.uint8)
    for channel, (top, left, bottom, right) in enumerate(boxes):
        image[top:bottom, left:right, channel] = 255
    (found,) = by_tiles(partial(map, find_rectangles), [image], tile)
    found = found.select(np.argsort(found.classes))
    np.testing.assert_allclose(found.boxes * (SIZE * 2), boxes, atol=0.01)
    assert np.sum(masks.paste_all(found.box_masks, found.boxes, SIZE)) == pytest.approx(
        image.sum() / 255, rel=0.3
    )


@given(rectangles, st.integers(32, 500))
def test_every_pixel_is_in_a_tile_and_every_object_is_trained_on(boxes, tile):
    covered = np.zeros(SIZE, bool)
    for top, left, bottom, right in tile_windows(SIZE, tile):
        covered[top:bottom, left:right] = True
    tiles = training_tiles(boxes / (SIZE * 2), SIZE, tile)
    assert covered.all() and {row for each in tiles for row in each.rows} == set(range(len(boxes)))


def test_tiles_keep_their_images_labelled_classes():
    objects = Instances(np.array(records.BOXES), np.array([2, 2]))
    image = LabelledImage("a.jpg", records.encoded(), 48, 64, objects, labelled_classes={2})
    tiles = list(cut_into_tiles(image, 32))
    assert len(tiles) > 1 and all(tile.labelled_classes == {2} for tile in tiles)


def test_a_crowd_stays_in_every_tile_that_it_touches_and_fills_none():
    boxes = np.array([[10, 10, 20, 20], [10, 95, 20, 400]]) / (100, 900, 100, 900)
    tiles = training_tiles(boxes, (100, 900), 100, is_crowd=np.array([False, True]))
    assert tiles[0].rows.tolist() == [0, 1] and len(tiles) == 3


@pytest.mark.parametrize("from_record", [False, True])
def test_a_tile_has_its_part_of_each_mask(from_record):
    whole = np.tri(48, 64, dtype=bool)
    mask = CroppedMask.from_array(whole)
    form = (
        {"encoded_masks": [to_png(mask)]}
        if from_record
        else {"masks": CroppedMasks([mask], (48, 64))}
    )
    objects = Instances(np.array([[0.0, 0, 1, 1]]), np.array([1]), **form)
    for tile in cut_into_tiles(LabelledImage("a.jpg", records.encoded(), 48, 64, objects), 32):
        left, top = map(int, tile.filename.split("@")[1].split(","))
        example = ExampleParser(mask_type="PNG_MASKS")(to_example(tile).SerializeToString())
        assert np.array_equal(
            example.decode_instances(32, 32).masks[0], whole[top:, left:][:32, :32]
        )


def test_neighbours_of_one_class_stay_two():
    def two(image):
        found = find_rectangles(image)
        return replace(found, classes=np.ones_like(found.classes))

    image = np.zeros((100, 180, 3), np.uint8)
    image[10:30, 75:90, 0] = image[10:30, 90:105, 1] = 255
    (found,) = by_tiles(partial(map, two), [image], 100)
    assert sorted((found.boxes[:, 1] * 180).round().tolist()) == [75, 90]


@pytest.mark.parametrize(("score_of_piece", "classes"), [(0.6, [1]), (0.95, [2, 1])])
def test_a_piece_that_looks_like_another_class_yields_to_the_whole(score_of_piece, classes):
    def confused_by_pieces(image):
        found = find_rectangles(image)
        is_piece = (found.boxes[:, 1] == 0) | (found.boxes[:, 3] == 1)
        scores = np.where(is_piece, score_of_piece, 0.9)
        return replace(found, classes=np.where(is_piece, 2, 1), scores=scores)

    image = np.zeros((100, 180, 3), np.uint8)
    image[10:30, 60:90, 0] = 255
    (found,) = by_tiles(partial(map, confused_by_pieces), [image], 100)
    assert found.classes.tolist() == classes


@pytest.mark.slow
def test_tiles_are_suggested_cut_and_remembered(project):
    data = write_specks(project.folder / "specks", (3, 1), size=(1600, 1200), per_image=4)
    project.run(verbs.main, "prepare", data, "--out=whole").succeeds("--tile 320")
    result = project.run(verbs.main, "prepare", data, "--out=cut", "--tile=320")
    assert "under 8 pixels" not in result.succeeds("Input size: 320x320").err
    examples, _ = datasets.prepared(project.folder / "cut", "train")
    for name, example in examples.items():
        whole, corner = name.split("@")
        left, top = map(int, corner.split(","))
        pixels = decode_image((data / "train" / whole).read_bytes())[top:, left:][:320, :320]
        assert np.abs(decode_image(example.encoded_image) - pixels.astype(int)).mean() < 2
        for y, x in (example.instances.boxes.reshape(-1, 2, 2).mean(axis=1) * 320).astype(int):
            assert pixels[y, x].min() > 100

    project.fit(data, "--tile=640", "--num_steps=1").succeeds(
        "tiles of 640", "Evaluation at step 1"
    )
    project.fit(data, "--tile=320", "--num_steps=1").refuses("started with --tile 640")
    exported = object_detection.load(object_detection.load("run").export("onnx", "m.onnx"))
    image = data / "val/val-0.jpg"
    tiled, whole = (exported.predict(image, 0, tile=tile).boxes for tile in (None, 0))
    assert np.array_equal(tiled, exported.predict(image, 0, tile=640).boxes)
    assert np.median(tiled[:, 2] - tiled[:, 0]) < 0.7 * np.median(whole[:, 2] - whole[:, 0])
