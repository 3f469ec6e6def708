"""An option's one declaration gives its keyword, its flag and its help."""

import argparse
import inspect
from typing import Annotated

import pytest
from typing_extensions import TypedDict, Unpack

import object_detection
from object_detection._src.api.training.options import FitOptions
from object_detection._src.base.options import Flag, options_of, picked, with_options
from object_detection._src.cli import verbs
from object_detection._src.cli.verb_parsers import add_options


class Colors(TypedDict, total=False):
    color: Annotated[str | None, Flag(choices=("red", "blue"))]
    """The colour of 100% of
    the paint."""


class Painting(Colors, total=False):
    coats: Annotated[int | None, Flag("N", int)]
    """How often `color` is applied."""

    sand: Annotated[bool | None, Flag()]
    """Sand first."""

    dry: Annotated[bool, Flag()]
    """Wait."""

    brush: object
    """Only in Python."""


@with_options(Painting)
def paint(wall, **options: Unpack[Painting]):
    """Paints.

    Args:
        wall: Where.
        **options: How.
    """
    return options


@pytest.fixture
def parser():
    parser = argparse.ArgumentParser()
    add_options(parser.add_argument, Painting)
    return parser


def test_each_option_is_a_documented_keyword():
    defaults = {name: each.default for name, each in inspect.signature(paint).parameters.items()}
    assert list(defaults) == ["wall", "color", "coats", "sand", "dry", "brush"]
    assert (defaults["color"], defaults["dry"]) == (None, False)
    assert "\n    color: The colour of 100% of the paint.\n" in inspect.getdoc(paint)
    assert "**options" not in paint.__doc__


def test_a_function_gets_the_options_that_are_set():
    assert paint("north", color=None, coats=0, sand=False, dry=False) == {"coats": 0, "sand": False}


def test_a_misspelt_keyword_gets_the_nearest_one():
    with pytest.raises(TypeError, match=r"paint.*'colour'.*'color'"):
        paint("north", colour="red")


def test_a_wrong_choice_is_refused_by_its_keyword():
    with pytest.raises(object_detection.UserError, match=r"`color=` is 'blu'.*'blue'"):
        paint("north", color="blu")


def test_flags_give_the_same_values_as_keywords(parser):
    given = parser.parse_args(["--color=red", "--coats=2", "--no_sand", "--dry"])
    assert picked(Painting, vars(given)) == paint("", color="red", coats=2, sand=False, dry=True)
    assert picked(Painting, vars(parser.parse_args([]))) == {}


def test_the_shells_help_names_flags_and_no_python_only_option(parser):
    text = " ".join(parser.format_help().split())
    assert "--coats N how often --color is applied" in text and "100% of" in text
    assert "brush" not in text


def test_every_option_of_fit_has_a_description():
    assert [name for name, each in options_of(FitOptions).items() if not each.description] == []


def test_fit_and_train_keep_the_released_options():
    released = """time_budget epochs num_steps task tile image_size batch_size learning_rate
        horizontal_flip vertical_flip rotation color mosaic model weights train_split eval_split
        config_override seed eval_every_n early_stopping_patience labelled_classes drop_old_classes
        format box_format unlabelled_images resized_images crowds similar_classes overwrite"""
    given = verbs.build_parser().parse_args(["train", "a", "--model_dir=b", "--num_train_steps=3"])
    assert given.num_steps == 3
    assert set(released.split()) <= vars(given).keys()
    assert set(released.split()) <= inspect.signature(object_detection.fit).parameters.keys()
