"""What the verbs' argument parsers share."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import TypeAlias

from object_detection._src.datasets.reading_options import ReadingOptions

Arguments = argparse.Namespace
Verbs: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
AddArgument = Callable[..., object]


def add_verb(verbs: Verbs, run: Callable[[Arguments], None]) -> AddArgument:
    """Adds a verb with the name and the docstring of `run`, and returns its `add_argument`."""
    parser = verbs.add_parser(run.__name__.lstrip("_"), help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser.add_argument


def add_reading_options(add: AddArgument) -> None:
    """Adds the flags that settle how labelled images are read."""
    for option in fields(ReadingOptions):
        add(f"--{option.name}", **option.metadata)


def reading_options(given: Arguments) -> ReadingOptions:
    """Returns the values of the flags that `add_reading_options` added."""
    return ReadingOptions(**{x.name: getattr(given, x.name) for x in fields(ReadingOptions)})
