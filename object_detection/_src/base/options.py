"""Generates keyword arguments, command-line flags and help texts from `TypedDict` classes.

Each option is declared once, as a field with a docstring:

    class ReadingOptions(TypedDict, total=False):
        crowds: Annotated[str | None, Flag(choices=("objects", "ignore"))]
        '''What to do with annotations that are marked iscrowd.'''

Type checkers, editors and the manual's generator find such a class through a function's annotation,
`**options: Unpack[ReadingOptions]`. This module reads the class at run time, for `help`,
`inspect.signature` and the command line. An option that is absent or None counts as not set.
"""

import ast
import functools
import inspect
import itertools
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast, get_args

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.wording import flag

_Options = TypeVar("_Options")
_Function = TypeVar("_Function", bound=Callable[..., Any])

# The line of a docstring's Args that stands for the options, such as "**options: See `fit`."
_PLACEHOLDER = re.compile(r"^( +)\*\*\w+: .*$", re.MULTILINE)


@dataclass(frozen=True)
class Flag:
    """Describes an option's command-line flag. An option without a `Flag` exists only in Python.

    The flag of a `bool` option takes no value. A `bool | None` option also gets a `--no_` flag.
    """

    metavar: str | None = None  # The value's name in the help, such as "N".
    parse: Callable[[str], object] = str
    choices: Sequence[str] | None = None  # These are checked in Python too.
    aliases: Sequence[str] = ()
    is_repeatable: bool = False  # Whether the flag may be repeated. Its value is then a list.


@dataclass(frozen=True)
class Option:
    """One option, as declared by a field of a `TypedDict`: its name, type, help text and flag."""

    name: str
    type: object
    description: str
    flag: Flag | None

    @property
    def default(self) -> bool | None:
        """The option's default value, which has the same effect as omitting the option."""
        if self.type is bool:
            return False
        return None


@functools.cache
def options_of(declaration: type) -> Mapping[str, Option]:
    """Returns the options that a `TypedDict` declares or inherits, by name."""
    descriptions = _field_docstrings(declaration)
    options = {}
    for name, annotation in declaration.__annotations__.items():
        shell_flag = None
        if hasattr(annotation, "__metadata__"):  # It is `Annotated`.
            annotation, shell_flag = get_args(annotation)
        options[name] = Option(name, annotation, descriptions.get(name, ""), shell_flag)
    return options


def picked(declaration: type[_Options], values: Mapping[str, object]) -> _Options:
    """Returns the items of `values` that are options of the `TypedDict` class `declaration`.

    An option whose value is None or the default is left out.

    Raises:
        UserError: If a value is of the wrong kind, or is not among its option's choices.
    """
    chosen = {}
    for name, option in options_of(cast(type, declaration)).items():
        value = values.get(name)
        if value is None or value is option.default:
            continue
        chosen[name] = _checked(option, value)
    return cast(_Options, chosen)


def _checked(option: Option, value: object) -> object:
    """Returns an option's value, or raises `UserError` if the option cannot take that value."""
    if option.type in (bool, bool | None):
        if value not in (True, False):  # The text "false" would otherwise count as True.
            raise UserError(f"{flag(option.name)} is {value!r}. It must be True or False.")
        return bool(value)
    if option.flag is None:
        return value
    if option.flag.parse in (int, float) and value is True:
        raise UserError(f"{flag(option.name)} is {value!r}. It must be a number.")
    choices = option.flag.choices
    if choices and value not in choices:
        raise UserError(
            f"{flag(option.name)} is {value!r}.{did_you_mean(str(value), choices)} "
            f"It must be one of: {', '.join(choices)}."
        )
    return value


def with_options(declaration: type) -> Callable[[_Function], _Function]:
    """Decorates a function that ends in `**options: Unpack[declaration]`.

    Each option appears in the function's signature, and in its docstring in place of the line for
    `**options`. The function receives only the options that are set. An unknown keyword raises a
    `TypeError` that suggests the nearest keyword.
    """
    options = options_of(declaration)

    def decorate(function: _Function) -> _Function:
        signature = _signature_with(options, inspect.signature(function))

        @functools.wraps(function)
        def checked(*arguments: object, **keywords: object) -> object:
            for name in keywords:
                if name not in signature.parameters:
                    raise TypeError(
                        f"{function.__qualname__}() got an unexpected keyword argument {name!r}."
                        f"{did_you_mean(name, signature.parameters)}"
                    )
            others = {name: value for name, value in keywords.items() if name not in options}
            return function(*arguments, **others, **picked(declaration, keywords))

        checked.__signature__ = signature  # type: ignore[attr-defined]
        checked.__doc__ = _docstring_with(options, function.__doc__ or "")
        return cast(_Function, checked)

    return decorate


def _signature_with(
    options: Mapping[str, Option], signature: inspect.Signature
) -> inspect.Signature:
    """Returns `signature` with a keyword for each option in place of `**options`."""
    *parameters, _ = signature.parameters.values()
    for option in options.values():
        keyword = inspect.Parameter(
            option.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=option.default,
            annotation=option.type,
        )
        parameters.append(keyword)
    return signature.replace(parameters=parameters)


def _docstring_with(options: Mapping[str, Option], docstring: str) -> str:
    """Returns `docstring` with an entry for each option in place of the line for `**options`."""

    def entries(placeholder: re.Match[str]) -> str:
        indent = placeholder[1]
        wrapper = textwrap.TextWrapper(100, indent, f"{indent}    ", break_on_hyphens=False)
        return "\n".join(
            wrapper.fill(f"{option.name}: {option.description}") for option in options.values()
        )

    return _PLACEHOLDER.sub(entries, docstring)


def _field_docstrings(declaration: type) -> dict[str, str]:
    """Returns the docstring under each field of a `TypedDict` and its bases, as a single line.

    Python does not keep these docstrings, so they are read from the source.
    """
    docstrings = {}
    for base in getattr(declaration, "__orig_bases__", ()):
        if isinstance(base, type):
            docstrings.update(_field_docstrings(base))
    try:
        source = textwrap.dedent(inspect.getsource(declaration))
    except OSError:  # An application that is frozen into an executable has no source.
        return docstrings
    definition = cast(ast.ClassDef, ast.parse(source).body[0])
    for field, following in itertools.pairwise(definition.body):
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr):
            text = ast.literal_eval(following.value)
            docstrings[ast.unparse(field.target)] = " ".join(text.split())
    return docstrings
