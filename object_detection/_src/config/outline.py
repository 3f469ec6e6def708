"""Finds where each field stands in protobuf text, which protobuf's own parser does not tell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from object_detection._src.base import limits

CURLY_QUOTES = "\u201c\u201d\u201e\u2018\u2019"
_TOKEN = re.compile(
    r"""(?P<skip>\s+|\#[^\n]*)
    | (?P<string>"(?:[^"\\\n]|\\.)*" | '(?:[^'\\\n]|\\.)*'
        # Curly quotes, or a Windows path whose last backslash seems to escape the quote.
        | ["\u201c\u201d\u201e][^"\u201c\u201d\n]*["\u201c\u201d]
        | ['\u2018\u2019][^'\u2018\u2019\n]*['\u2018\u2019])
    | (?P<mark>[{}<>\[\]:,;])
    | (?P<word>[^\s\#{}<>\[\]:,;"']+)
    | (?P<unclosed>.)""",
    re.VERBOSE,
)
_CLOSING = {"{": "}", "<": ">"}


class MalformedTextError(Exception):
    """The text's brackets, quotes or colons do not add up."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Token:
    """A name, a value or a punctuation mark, and its place in the text."""

    kind: str
    text: str
    line: int
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass
class Entry:
    """`name: value`, `name { ... }`, or a name and a list of either."""

    name: Token
    end: int = 0
    values: list[Token] = field(default_factory=list)
    blocks: list[list["Entry"]] = field(default_factory=list)


def outline(text: str) -> list[Entry]:
    """Returns the top-level entries, or raises `MalformedTextError`."""
    return _Reader(text).block(None, 0)


def _tokens(text: str) -> Iterator[Token]:
    line, content_line = 1, 1
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "unclosed":
            raise MalformedTextError(line, "a quote is opened and not closed on this line.")
        if match.lastgroup == "skip":
            line += match[0].count("\n")
        else:
            content_line = line
            yield Token(str(match.lastgroup), match[0], line, match.start())
    yield Token("end", "", content_line, len(text))


class _Reader:
    """Reads nested blocks of entries from the tokens."""

    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._next = self._last = next(self._tokens)

    def _take(self) -> Token:
        self._last, self._next = self._next, next(self._tokens, self._next)
        return self._last

    def _accept(self, *marks: str) -> bool:
        found = self._next.text in marks
        if found:
            self._take()
        return found

    def block(self, opening: Token | None, depth: int) -> list[Entry]:
        if opening and depth > limits.NESTING_DEPTH:
            problem = f"blocks are nested more than {limits.NESTING_DEPTH} deep."
            raise MalformedTextError(opening.line, problem)
        entries = []
        while not self._accept(_CLOSING[opening.text] if opening else ""):
            if opening and self._next.kind == "end":
                problem = "this block is never closed. A '}' is missing in it or at its end."
                raise MalformedTextError(opening.line, problem)
            entries.append(self._entry(depth))
        return entries

    def _entry(self, depth: int) -> Entry:
        entry = Entry(self._take())
        if entry.name.text == "}":
            raise MalformedTextError(entry.name.line, "this '}' closes no block. Remove it.")
        if entry.name.kind != "word":
            problem = f"a field name should come here, not {entry.name.text[:40]!r}."
            raise MalformedTextError(entry.name.line, problem)
        if not self._accept(":") and self._next.text not in ("{", "<", "["):
            problem = (
                f"{entry.name.text[:40]!r} needs a ':' or a '{{' after it. "
                "If it is part of a value, put the value in quotes."
            )
            raise MalformedTextError(entry.name.line, problem)
        if self._accept("["):
            while not self._accept("]"):
                self._value(entry, depth)
                self._accept(",")
        else:
            self._value(entry, depth)
        self._accept(",", ";")
        entry.end = self._last.end
        return entry

    def _value(self, entry: Entry, depth: int) -> None:
        token = self._take()
        if token.text in _CLOSING:
            entry.blocks.append(self.block(token, depth + 1))
        elif token.kind in ("word", "string"):
            entry.values.append(token)
            while token.kind == self._next.kind == "string":  # Adjacent strings are joined.
                entry.values.append(self._take())
        else:
            raise MalformedTextError(entry.name.line, f"{entry.name.text[:40]!r} has no value.")
