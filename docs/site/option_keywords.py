"""A Griffe extension that lists each option of `**options: Unpack[SomeOptions]` as a keyword.

It does for the manual what `with_options` does for `help`. Griffe's own `unpack_typeddict`
extension leaves out inherited fields, and would show each field's `Flag` as part of its type.
"""

from collections.abc import Iterator
from typing import Any

import griffe


class ExpandOptions(griffe.Extension):
    """Replaces `**options` with one keyword for each option, in the signature and the docstring."""

    def on_function(self, *, func: griffe.Function, **kwargs: Any) -> None:
        for parameter in list(func.parameters):
            annotation = parameter.annotation
            if _is_subscript_of(annotation, "Unpack") and func.docstring:
                declaration = func.modules_collection[annotation.slice.canonical_path]
                _expand(func, parameter.name, list(_keywords(declaration)))


def _expand(function: griffe.Function, name: str, keywords: list[griffe.Parameter]) -> None:
    """Puts `keywords` in the place of the function's last parameter, `**name`."""
    entries = [
        griffe.DocstringParameter(
            keyword.name,
            description=keyword.docstring.value,
            annotation=keyword.annotation,
            value=keyword.default,
        )
        for keyword in keywords
    ]
    for section in function.docstring.parsed:
        if isinstance(section, griffe.DocstringSectionParameters):
            section.value = [entry for entry in section.value if entry.name != f"**{name}"]
            section.value += entries
    del function.parameters[name]
    for keyword in keywords:
        function.parameters.add(keyword)


def _keywords(declaration: griffe.Class) -> Iterator[griffe.Parameter]:
    """Yields a keyword for each field of a `TypedDict`, beginning with the fields of its bases."""
    for base in declaration.resolved_bases:
        yield from _keywords(base)
    for field in declaration.members.values():
        annotation = field.annotation
        if _is_subscript_of(annotation, "Annotated"):
            annotation = annotation.slice.elements[0]
        yield griffe.Parameter(
            field.name,
            annotation=annotation,
            kind=griffe.ParameterKind.keyword_only,
            default="False" if str(annotation) == "bool" else "None",
            docstring=field.docstring,
        )


def _is_subscript_of(annotation: Any, name: str) -> bool:
    return isinstance(annotation, griffe.ExprSubscript) and annotation.canonical_name == name
