"""Helpers for building the argument parsers of the `object-detection` subcommands."""

import argparse
from collections.abc import Callable
from dataclasses import fields
from typing import TypeAlias

from object_detection._src.data.ingest.reading_options import ReadingOptions

Arguments = argparse.Namespace
Verbs: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
AddArgument = Callable[..., object]


def add_verb(verbs: Verbs, run: Callable[[Arguments], None]) -> AddArgument:
    """Adds a subcommand that calls `run`, and returns the subparser's `add_argument` method.

    The subcommand's name is `run`'s name without the underscore. Its help is `run`'s docstring.
    """
    parser = verbs.add_parser(run.__name__.lstrip("_"), help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser.add_argument


def add_reading_options(add: AddArgument) -> None:
    """Adds one flag for each field of `ReadingOptions`, which control how labelled data is read."""
    for option in fields(ReadingOptions):
        add(f"--{option.name}", **option.metadata)


def reading_options(given: Arguments) -> ReadingOptions:
    """Returns the values of the flags that `add_reading_options` added."""
    values = {option.name: getattr(given, option.name) for option in fields(ReadingOptions)}
    return ReadingOptions(**values)
