"""Parses protobuf text as people write it: repairs what is certain, and names all the rest."""

import collections
import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from google.protobuf import text_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from object_detection._src.base.errors import did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.config.outline import (
    CURLY_QUOTES,
    Entry,
    MalformedTextError,
    Token,
    outline,
)
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_MAX_PROBLEMS = 20

# Fields that upstream once had, and that old files still hold, with what took their place.
_REMOVED = {
    ("SsdFeatureExtractor", "batch_norm_trainable"): "model.ssd.freeze_batchnorm",
    ("FasterRcnn", "first_stage_only"): "number_of_stages",
    ("Ssd", "use_expected_classification_loss_under_sampling"): "loss.expected_loss_weights",
    ("Ssd", "minimum_negative_sampling"): "loss.min_num_negative_samples",
    ("Ssd", "desired_negative_sampling_ratio"): "loss.desired_negative_sampling_ratio",
}
_PATH_FIELD = re.compile(r"_path$|_dir$|^fine_tune_checkpoint$")
# The escapes that protobuf itself writes into a path: quotes, backslashes and UTF-8 bytes.
_ESCAPED_PATH = re.compile(r"""(?:[^\\]|\\[\\"']|\\3[0-7]{2}(?:\\2[0-7]{2})+)*""")
_EXPECTED = {
    FieldDescriptor.CPPTYPE_STRING: "text in quotes, with each backslash doubled",
    FieldDescriptor.CPPTYPE_BOOL: "true or false",
    FieldDescriptor.CPPTYPE_FLOAT: "a number",
    FieldDescriptor.CPPTYPE_INT32: "a whole number",
    FieldDescriptor.CPPTYPE_UINT32: "a whole number that is not negative",
}


def is_repeated(descriptor: Any) -> bool:
    # Protobuf 7 dropped `label`, and versions before 6 lack `is_repeated`.
    if hasattr(descriptor, "is_repeated"):
        return descriptor.is_repeated
    return descriptor.label == descriptor.LABEL_REPEATED


def parse(
    text: str,
    message: Message,
    source: str,
    findings: Findings,
    *,
    laid_over: Message | None = None,
) -> dict[str, int]:
    """Fills `message`, and returns each field's line by its path, such as "item[2].id".

    Problems go to `findings`, under the name `source`. After an error the message is incomplete.
    Advice goes by the blocks that the text uses, and that the message it is `laid_over` does.
    """
    parser = _Parser(text, source, findings)
    try:
        entries = outline(text)
        parser.blocks_in_use = {*_blocks_in(entries), *_blocks_set(laid_over)}
        parser.check_block(entries, message.DESCRIPTOR, "")
    except MalformedTextError as error:
        parser.complain(error.line, str(error))
    else:
        parser.fill(message)
    return parser.lines


@dataclass
class _Parser:
    """Checks a text against the schema, gathers repairs, and hands the result to protobuf."""

    text: str
    source: str
    findings: Findings
    lines: dict[str, int] = field(default_factory=dict)
    edits: dict[int, tuple[int, str]] = field(default_factory=dict)  # start: (end, new text).
    scalars: list[tuple[Entry, Any]] = field(default_factory=list)
    counts: collections.Counter[str] = field(default_factory=collections.Counter)
    blocks_in_use: set[str] = field(default_factory=set)  # By path, as "model.ssd".
    problems: int = 0

    def complain(self, line: int, problem: str) -> None:
        self.problems += 1
        if self.problems <= _MAX_PROBLEMS:
            shown = self.text.split("\n", line)[line - 1].strip()[:160]
            self.findings.error(f"{self.source}:{line}: {problem}\n    {shown}")

    def check_block(self, entries: list[Entry], descriptor: Any, prefix: str) -> None:
        chosen: dict[str, Entry] = {}
        for entry in entries:
            known = descriptor.fields_by_name.get(entry.name.text)
            if known is None:
                self._check_unknown(entry, descriptor, prefix)
            elif bool(known.message_type) != bool(entry.blocks) and (entry.blocks or entry.values):
                form = " { ... }" if known.message_type else ": VALUE"
                self._drop(entry, f"write this as {known.name}{form}")
            else:
                self._check_repeat(entry, known, chosen)
                self._check_known(entry, known, prefix + known.name)

    def _check_known(self, entry: Entry, known: Any, path: str) -> None:
        self.lines.setdefault(path, entry.name.line)
        for block in entry.blocks:
            own = f"{path}[{self.counts[path]}]" if is_repeated(known) else path
            self.counts[path] += 1
            self.lines.setdefault(own, entry.name.line)
            self.check_block(block, known.message_type, own + ".")
        if entry.values:
            self.scalars.append((entry, known))
            for value in entry.values:
                if value.kind == "string":
                    self._repair_string(value, is_path=bool(_PATH_FIELD.search(known.name)))

    def _check_unknown(self, entry: Entry, descriptor: Any, prefix: str) -> None:
        name = entry.name.text
        if successor := _REMOVED.get((descriptor.name, name)):
            self.findings.warn(
                f"{self.source}:{entry.name.line}: upstream removed {name}, and it is ignored. "
                f"Its successor is {successor}."
            )
            self._blank(entry)
            return
        advice = ""
        if self.problems < _MAX_PROBLEMS:
            advice = did_you_mean(name, descriptor.fields_by_name)
            advice += _misplaced(name, descriptor, self.blocks_in_use)
            advice = advice or f" Its fields are {', '.join(descriptor.fields_by_name)}."
        self._drop(entry, f"{prefix[:-1] or 'the top level'} has no field {name[:60]!r}.{advice}")

    def _check_repeat(self, entry: Entry, known: Any, chosen: dict[str, Entry]) -> None:
        if is_repeated(known):
            return
        group = known.containing_oneof.full_name if known.containing_oneof else known.name
        earlier, chosen[group] = chosen.get(group), entry
        if earlier and _spelling(earlier) != _spelling(entry):
            self.findings.warn(
                f"{self.source}:{entry.name.line}: {known.name} replaces the {earlier.name.text} "
                f"of line {earlier.name.line}, which has no effect. A block holds only one of them."
            )

    def _repair_string(self, token: Token, *, is_path: bool) -> None:
        content = token.text[1:-1]
        curly = token.text[0] in CURLY_QUOTES or token.text[-1] in CURLY_QUOTES
        literal = is_path and not _ESCAPED_PATH.fullmatch(content)
        place = f"{self.source}:{token.line}"
        if curly:
            self.findings.warn("Curly quotes were read as straight ones.", place)
        if literal:
            self.findings.warn("Backslashes in a path were read as they stand.", place)
            content = content.replace("\\", "\\\\")
        if curly or literal:
            self.edits[token.start] = (token.end, '"' + content.replace('"', '\\"') + '"')

    def _drop(self, entry: Entry, problem: str) -> None:
        self.complain(entry.name.line, problem)
        self._blank(entry)

    def _blank(self, entry: Entry) -> None:
        newlines = self.text.count("\n", entry.name.start, entry.end)
        self.edits[entry.name.start] = (entry.end, "\n" * newlines)

    def _repaired(self) -> str:
        pieces, position = [], 0
        for start, (end, replacement) in sorted(self.edits.items()):
            pieces += [self.text[position:start], replacement]
            position = end
        return "".join(pieces) + self.text[position:]

    def fill(self, message: Message) -> None:
        try:
            text_format.Merge(self._repaired(), message)
        except (text_format.ParseError, ValueError) as error:
            before = self.problems
            for entry, known in self.scalars:
                self._check_value(entry, known)
            if self.problems == before:
                line = error.GetLine() if isinstance(error, text_format.ParseError) else None
                self.complain(line or 1, str(error).rpartition(" : ")[2][:200])

    def _check_value(self, entry: Entry, known: Any) -> None:
        """Parses one entry's values alone, because protobuf stops at a file's first mistake."""
        for token in entry.values:
            value = self.edits.get(token.start, (0, token.text))[1]
            try:
                text_format.Merge(f"{known.name}: {value}", known.containing_type._concrete_class())
            except (text_format.ParseError, ValueError):
                names = known.enum_type.values_by_name if known.enum_type else ()
                expected = _EXPECTED.get(known.cpp_type) or "one of " + ", ".join(names)
                self.complain(token.line, f"{known.name} must be {expected}, not {value[:60]}.")


def _spelling(entry: Entry) -> list[str]:
    return [entry.name.text, *(value.text for value in entry.values)]


def _blocks_in(entries: list[Entry], prefix: str = "") -> Iterator[str]:
    for entry in entries:
        for block in entry.blocks:
            yield prefix + entry.name.text
            yield from _blocks_in(block, f"{prefix}{entry.name.text}.")


def _blocks_set(message: Message | None, prefix: str = "") -> Iterator[str]:
    for known, value in () if message is None else message.ListFields():
        if known.message_type and not known.message_type.GetOptions().map_entry:
            yield prefix + known.name
            for block in value if is_repeated(known) else [value]:
                yield from _blocks_set(block, f"{prefix}{known.name}.")


def _misplaced(name: str, descriptor: Any, in_use: set[str]) -> str:
    """Says where a field belongs, when the block at hand is not the place for it.

    Of several places it names the one that takes the fewest new blocks, and then the nearest.
    """
    queue: list[tuple[int, int, str, Any]] = [(0, 0, "", TrainEvalPipelineConfig.DESCRIPTOR)]
    seen = set()
    while queue:
        new_blocks, depth, path, candidate = heapq.heappop(queue)
        if name in candidate.fields_by_name and candidate is not descriptor:
            home = path[:-1] or "the top level of a pipeline config"
            return f" It belongs in {home}: check the braces above it."
        for child in () if candidate in seen else candidate.fields:
            if child.message_type:
                cost = new_blocks + (path + child.name not in in_use)
                rivals = child.containing_oneof.fields if child.containing_oneof else ()
                # Another kind of model or optimizer would replace the one that is there.
                cost += 2 * any(path + x.name in in_use for x in rivals if x is not child)
                heapq.heappush(queue, (cost, depth + 1, f"{path}{child.name}.", child.message_type))
        seen.add(candidate)
    return ""
