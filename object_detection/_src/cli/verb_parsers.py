"""Helpers for building the argument parsers of the `object-detection` subcommands."""

import argparse
from collections.abc import Callable, Collection
from typing import TypeAlias

from object_detection._src.base.options import options_of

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


def add_options(add: AddArgument, declaration: type, *, without: Collection[str] = ()) -> None:
    """Adds a command-line flag to a subcommand for each option that a `TypedDict` declares.

    Args:
        add: The parser's `add_argument` method.
        declaration: The `TypedDict`, such as `ReadingOptions`.
        without: The options to leave out, because the subcommand defines their flags itself.
    """
    options = options_of(declaration)
    for name, option in options.items():
        if option.flag is None or name in without:
            continue
        spellings = [f"--{each}" for each in (name, *option.flag.aliases)]
        text = _help(option.description, options)
        if option.type is bool:
            add(*spellings, action="store_true", help=text)
        elif option.type == bool | None:
            text += f" (--no_{name} turns this off)"
            add(*spellings, action="store_const", const=True, help=text)
            add(
                f"--no_{name}", action="store_const", const=False, dest=name, help=argparse.SUPPRESS
            )
        else:
            add(
                *spellings,
                action="append" if option.flag.is_repeatable else "store",
                type=option.flag.parse,
                choices=option.flag.choices,
                metavar=option.flag.metavar,
                help=text,
            )


def _help(description: str, option_names: Collection[str]) -> str:
    """Turns an option's docstring into `--help` text, with option names spelled as flags.

    For example, `tile` in backticks becomes --tile if it is among `option_names`.
    """
    for name in option_names:
        description = description.replace(f"`{name}`", f"--{name}")
    text = description.replace("`data`", "DATA").replace("`model_dir`", "--model_dir")
    text = text.replace("%", "%%").removesuffix(".")
    return text[:1].lower() + text[1:]
