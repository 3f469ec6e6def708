"""What the verbs' argument parsers share."""

import argparse
from collections.abc import Callable
from typing import TypeAlias

Arguments = argparse.Namespace
Verbs: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
AddArgument = Callable[..., object]


def add_verb(verbs: Verbs, run: Callable[[Arguments], None]) -> AddArgument:
    """Adds a verb with the name and the docstring of `run`, and returns its `add_argument`."""
    parser = verbs.add_parser(run.__name__.lstrip("_"), help=run.__doc__, description=run.__doc__)
    parser.set_defaults(run=run)
    return parser.add_argument
