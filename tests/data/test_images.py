import io
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from object_detection._src.data.images import codec as images
from object_detection._src.inference.image_files import read_image

RAMP = np.tile(np.linspace(0, 1, 256), (4, 1))


def saved(pixels, kind, **options):
    Image.fromarray(pixels).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def in_colour(pixels, ending):
    return cv2.imencode(ending, np.dstack([pixels] * 3).astype("u2"))[1].tobytes()


@pytest.mark.parametrize(
    ("encoded", "is_stretched"),
    [
        pytest.param(saved((RAMP * 65535).astype("u2"), "PNG"), False, id="16 bits"),
        pytest.param(saved((RAMP * 4095).astype("u2"), "PNG"), True, id="12 bits"),
        pytest.param(saved((RAMP * 255).round().astype("u2"), "PNG"), True, id="8 bits in 16"),
        pytest.param(saved((RAMP * 900 + 29000).astype("u2"), "TIFF"), True, id="thermal"),
        pytest.param(saved((RAMP * 4000 - 1000).astype("i4"), "TIFF"), True, id="signed"),
        pytest.param(saved(RAMP.astype("f4"), "TIFF"), False, id="float to 1"),
        pytest.param(saved(RAMP.astype("f4") * 255, "TIFF"), False, id="float to 255"),
        pytest.param(saved(RAMP.astype("f4") * 9000, "TIFF"), True, id="float to 9000"),
        pytest.param(in_colour(RAMP * 65535, ".png"), False, id="16-bit colour"),
        pytest.param(in_colour(RAMP * 4095, ".png"), True, id="12-bit colour PNG"),
        pytest.param(in_colour(RAMP * 4095, ".tif"), True, id="12-bit colour TIFF"),
    ],
)
def test_deep_pixels_keep_their_contrast(encoded, is_stretched):
    expected = np.dstack([RAMP * 255] * 3)
    np.testing.assert_allclose(images.decode_image(encoded), expected, atol=1.01)
    assert images.inspect_image(encoded, thorough=True).is_stretched == is_stretched


def test_a_16_bit_mask_of_ones_is_not_empty():
    assert images.decode_mask(saved(np.ones((2, 2), "u2"), "PNG")).all()


def test_avif_is_read():
    grey = np.full((16, 24, 3), 99, np.uint8)
    np.testing.assert_allclose(images.decode_image(saved(grey, "AVIF")), grey, atol=2)


def test_heic_is_read(request):
    pixels = images.decode_upright(request.path.with_name("red_left.heic").read_bytes())
    assert pixels.shape == (64, 96, 3)
    np.testing.assert_allclose(pixels[32, [8, 88]], [[255, 0, 0], [0, 0, 255]], atol=8)


def test_heic_without_its_extra_gives_the_command(request, monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    monkeypatch.setattr(images, "_heif_format", images._heif_format.__wrapped__)
    with pytest.raises(images.BadImageError, match=r"pip install .*\[heic\]"):
        images.decode_image(request.path.with_name("red_left.heic").read_bytes())


@pytest.mark.parametrize("inks", [[0], [255], [128], [0, 255]])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_ink_on_a_clear_ground_shows_in_every_form(inks, mode):
    pixels = np.full((8, 8, 4), [inks[0]] * 3 + [0], np.uint8)
    for row, ink in enumerate(inks):
        pixels[row] = [ink, ink, ink, 255]
    picture = Image.fromarray(pixels).convert(mode)
    picture.save(file := io.BytesIO(), "PNG")
    trained_on = images.decode_image(file.getvalue())
    assert np.abs(trained_on[: len(inks)].astype(int) - trained_on[-1]).min() > 100
    for form in (file.getvalue(), picture, pixels):
        assert np.array_equal(read_image(form), trained_on)


def test_16_bit_ink_on_a_clear_ground_shows():
    pixels = np.zeros((2, 2, 4), "u2")
    pixels[0, :, 3] = 65535
    decoded = images.decode_image(cv2.imencode(".png", pixels)[1].tobytes())
    assert decoded[..., 0].tolist() == [[0, 0], [255, 255]]


def test_an_alpha_of_zero_throughout_is_not_transparency():
    pixels = np.full((4, 4, 4), [10, 20, 30, 0], np.uint8)
    assert np.array_equal(images.decode_image(saved(pixels, "PNG")), pixels[..., :3])


def test_a_thumbnail_is_upright_and_averaged():
    stored = np.zeros((64, 128, 3), np.uint8)
    stored[::2, :64] = 200
    exif = Image.Exif()
    exif[0x0112] = 6  # The left half is shown at the top.
    thumbnail = images.thumbnail_of(saved(stored, "PNG", exif=exif))
    assert thumbnail == bytes([100] * 384 + [0] * 384)
