"""Captions stay readable in a crowd."""

import numpy as np
from PIL import Image

from object_detection._src.inference.captions import Caption, Rectangle, draw_apart

RED = (255, 0, 0)
BLUE = (0, 0, 255)
MIDDLE = Rectangle(150, 150, 250, 250)


def drawn(captions):
    picture = Image.new("RGB", (400, 400), "gray")
    draw_apart(picture, captions, scale=1)
    return np.asarray(picture)


def area_of(color, pixels):
    return np.all(pixels == color, axis=2).sum()


def test_captions_of_one_box_do_not_cover_each_other():
    cat = Caption("cat 90%", RED, MIDDLE)
    dog = Caption("dog 80%", BLUE, MIDDLE)
    both = drawn([cat, dog])
    assert area_of(RED, both) == area_of(RED, drawn([cat])) > 0
    assert area_of(BLUE, both) == area_of(BLUE, drawn([dog])) > 0


def test_a_caption_at_the_edge_is_whole():
    corner = Caption("cat 90%", RED, Rectangle(390, 0, 399, 9))
    assert area_of(RED, drawn([corner])) == area_of(RED, drawn([corner._replace(box=MIDDLE)]))


def test_a_crowd_stays_visible_and_its_rarest_class_is_named():
    corners = np.random.default_rng(0).integers(0, 380, (500, 2)).tolist()
    crowd = [Caption("cat 90%", RED, Rectangle(x, y, x + 20, y + 20)) for x, y in corners]
    dog = Caption("dog 31%", BLUE, MIDDLE)
    pixels = drawn([*crowd, dog])
    assert 0.8 < area_of((128, 128, 128), pixels) / 400**2 < 0.9
    assert area_of(BLUE, pixels) == area_of(BLUE, drawn([dog]))


def test_a_caption_moves_away_from_a_small_object():
    small = Rectangle(152, 135, 165, 148)
    pixels = drawn([Caption("cat 90%", RED, MIDDLE), Caption("dog 80%", BLUE, small)])
    assert area_of(RED, pixels) > 0 and (pixels[136:148, 152:165] == 128).all()
