"""A cropped mask behaves as the whole one does, and other people's decoders agree with ours."""

import io
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_mask

from object_detection._src.data.formats.outlines import to_mask
from object_detection._src.data.images.codec import BadImageError, encode_image
from object_detection._src.data.images.mask_png import from_png, to_png
from object_detection._src.structures.masks import CroppedMask, CroppedMasks
from object_detection._src.structures.orientations import ORIENTATIONS, apply_orientation


@st.composite
def whole_masks(draw):
    """A box that is empty, speckled or full, and often touches the image's edges."""
    size = draw(st.integers(1, 20)), draw(st.integers(1, 40))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    mask = rng.random(size) < draw(st.sampled_from([0.5, 0.05, 1, 0]))
    top, left, below, right = (draw(st.integers(0, side // 2)) for side in size * 2)
    mask[:top] = mask[size[0] - below :] = False
    mask[:, :left] = mask[:, size[1] - right :] = False
    return mask


@given(whole_masks())
def test_run_lengths_are_those_of_pycocotools(whole):
    theirs = coco_mask.encode(np.asfortranarray(whole, np.uint8))
    ours = CroppedMask.from_array(whole).to_rle()
    assert ours == {"size": theirs["size"], "counts": theirs["counts"].decode()}
    assert np.array_equal(to_mask(ours, whole.shape, (1, 1)), whole)


@given(whole_masks())
def test_a_png_is_0_and_1_at_the_images_size(whole):
    png = to_png(CroppedMask.from_array(whole))
    assert np.array_equal(from_png(png), whole)
    assert np.array_equal(Image.open(io.BytesIO(png)), whole.astype(np.uint8))


@given(whole_masks())
def test_an_ordinary_png_is_read(whole):
    assert np.array_equal(from_png(encode_image(whole.astype(np.uint8), "PNG")), whole)


@given(whole_masks(), st.sampled_from(list(ORIENTATIONS)))
def test_a_mask_turns_with_its_image(whole, orientation):
    mask = CroppedMask.from_array(whole).apply_orientation(orientation)
    assert np.array_equal(mask, apply_orientation(whole, orientation))


@given(whole_masks(), st.tuples(st.integers(1, 50), st.integers(1, 50)))
def test_resizing_takes_the_nearest_pixel(whole, size):
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(whole.shape, size, strict=True)
    )
    assert np.array_equal(CroppedMask.from_array(whole).resized(size), whole[rows][:, columns])


def test_no_masks_still_have_the_images_size():
    masks = CroppedMasks([CroppedMask.empty((4, 6))], (4, 6))
    assert np.asarray(masks[np.array([False])]).shape == (0, 4, 6)


def test_a_small_object_in_a_huge_image_takes_little_memory():
    size, square = (8000, 10_000), [[5000, 4000, 5030, 4000, 5030, 4020, 5000, 4020]]
    to_png(to_mask(square, size, size))  # Blank rows are compressed once.
    tracemalloc.start()
    png = to_png(to_mask(square, size, size))
    rle = from_png(png).to_rle()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert coco_mask.toBbox(rle).tolist() == [5000, 4000, 30, 20] and peak < 2**20
    assert Image.open(io.BytesIO(png)).size == size[::-1]


def test_a_png_whose_box_is_outside_it_is_refused():
    png = bytearray(to_png(CroppedMask.from_array(np.ones((4, 4)))))
    png[png.index(b"crOP") + 4 + 11] = 200  # The box's bottom.
    with pytest.raises(BadImageError, match="200"):
        from_png(bytes(png))
