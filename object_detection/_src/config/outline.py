"""Parses protobuf text into a tree of fields with their line numbers and character offsets.

This module exists because protobuf's own parser does not report where a field was written.
"""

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
    """A syntax error in protobuf text, such as an unclosed brace or quote, or a missing colon."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class Token:
    """A name, a value or a punctuation mark, and its place in the text."""

    kind: str  # "word", "string", "mark" (punctuation), or "end" at the end of the text.
    text: str
    line: int  # Counted from 1.
    start: int  # The character offset in the text.

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass
class Entry:
    """One field as written in the text: `name: value`, `name { ... }`, or `name: [...]`."""

    name: Token
    end: int = 0  # The character offset just after the entry.
    values: list[Token] = field(default_factory=list)
    blocks: list[list["Entry"]] = field(default_factory=list)


def outline(text: str) -> list[Entry]:
    """Parses protobuf text into its top-level entries, or raises `MalformedTextError`."""
    return _Reader(text).block(None, 0)


def _tokens(text: str) -> Iterator[Token]:
    """Yields the text's tokens without whitespace and comments, followed by an "end" token."""
    line = 1
    last_token_line = 1
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "unclosed":
            raise MalformedTextError(
                line, "a quote is opened and not closed on this line. Add the closing quote."
            )
        if match.lastgroup == "skip":
            line += match[0].count("\n")
        else:
            last_token_line = line
            yield Token(str(match.lastgroup), match[0], line, match.start())
    yield Token("end", "", last_token_line, len(text))


class _Reader:
    """A recursive descent parser that turns protobuf text into nested `Entry` objects."""

    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._next = next(self._tokens)
        self._last = self._next

    def _take(self) -> Token:
        """Consumes and returns the next token. At the end, the "end" token repeats."""
        self._last = self._next
        self._next = next(self._tokens, self._next)
        return self._last

    def _accept(self, *marks: str) -> bool:
        """Consumes the next token if it is one of `marks`, and returns whether it was."""
        found = self._next.text in marks
        if found:
            self._take()
        return found

    def block(self, opening: Token | None, depth: int) -> list[Entry]:
        """Parses and returns the fields of one block, up to the block's closing bracket.

        `opening` is the block's opening bracket. It is None for the top level, which is parsed up
        to the end of the text. `depth` is the block's nesting level.
        """
        if opening and depth > limits.NESTING_DEPTH:
            problem = (
                f"blocks are nested more than {limits.NESTING_DEPTH} deep. "
                "Check for missing closing braces."
            )
            raise MalformedTextError(opening.line, problem)
        entries = []
        closing = ""  # The text of the "end" token.
        if opening:
            closing = _CLOSING[opening.text]
        while not self._accept(closing):
            if opening and self._next.kind == "end":
                problem = "this block is never closed. Add the missing '}'."
                raise MalformedTextError(opening.line, problem)
            entries.append(self._entry(depth))
        return entries

    def _entry(self, depth: int) -> Entry:
        """Parses one field: its name, and its value, block or list."""
        entry = Entry(self._take())
        if entry.name.text == "}":
            raise MalformedTextError(entry.name.line, "this '}' closes no block. Remove it.")
        if entry.name.kind != "word":
            problem = (
                f"expected a field name, but found {entry.name.text[:40]!r}. "
                "Remove it, or add the missing field name before it."
            )
            raise MalformedTextError(entry.name.line, problem)
        if not self._accept(":") and self._next.text not in ("{", "<", "["):
            problem = (
                f"the field {entry.name.text[:40]!r} needs a ':' or a "
                f"'{{' after it. If this word is part of a value, put the value in quotes."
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
        """Parses one value or nested block, and adds it to `entry`."""
        token = self._take()
        if token.text in _CLOSING:
            entry.blocks.append(self.block(token, depth + 1))
        elif token.kind in ("word", "string"):
            entry.values.append(token)
            # Protobuf joins adjacent strings into one value.
            while token.kind == "string" and self._next.kind == "string":
                entry.values.append(self._take())
        else:
            raise MalformedTextError(
                entry.name.line, f"the field {entry.name.text[:40]!r} has no value. Add one."
            )
