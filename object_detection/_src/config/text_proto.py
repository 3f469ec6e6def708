"""Parses hand-written protobuf text. Repairs unambiguous mistakes, and reports other mistakes."""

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

# Fields that upstream removed but old files still hold, each with the field that replaced it.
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
    """Returns whether a protobuf field descriptor is for a repeated field."""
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
    base_config: Message | None = None,
) -> dict[str, int]:
    """Parses protobuf text into `message`, and reports its mistakes with their line numbers.

    Args:
        text: The text to parse.
        message: The message to fill. After an error, it is incomplete.
        source: The name of the text in messages, usually its file's path.
        findings: Receives the errors, and a warning for each mistake that is corrected.
        base_config: The config that the text will override, if any. It is used only for errors. If
            a field is in the wrong block, the error suggests the right block, and prefers a block
            that `base_config` or `text` already has.

    Returns:
        Each field's line number by its path, such as "item[2].id".
    """
    parser = _Parser(text, source, findings)
    try:
        entries = outline(text)
        parser.blocks_in_use = {
            *_block_paths_in_text(entries),
            *_block_paths_in_message(base_config),
        }
        parser.check_block(entries, message.DESCRIPTOR, "")
    except MalformedTextError as error:
        parser.report_error(error.line, str(error))
    else:
        parser.fill(message)
    return parser.lines


@dataclass
class _Parser:
    """Checks protobuf text against its schema, repairs it, and parses it with `text_format`."""

    text: str
    source: str
    findings: Findings
    lines: dict[str, int] = field(default_factory=dict)  # Line numbers by field path.
    # Repairs to the text: the end offset and the replacement, by the start offset.
    edits: dict[int, tuple[int, str]] = field(default_factory=dict)
    # Each entry that has plain values, with its field descriptor.
    scalars: list[tuple[Entry, Any]] = field(default_factory=list)
    # The number of blocks seen so far by field path, which gives a repeated field's next index.
    counts: collections.Counter[str] = field(default_factory=collections.Counter)
    blocks_in_use: set[str] = field(default_factory=set)  # By path, as "model.ssd".
    problems: int = 0

    def report_error(self, line: int, problem: str) -> None:
        """Records the error message `problem`, followed by a quote of the offending line.

        `line` is that line's number, from 1. Errors after the first 20 are dropped.
        """
        self.problems += 1
        if self.problems <= _MAX_PROBLEMS:
            shown = self.text.split("\n", line)[line - 1].strip()[:160]
            self.findings.error(f"{self.source}:{line}: {problem}\n    {shown}")

    def check_block(self, entries: list[Entry], descriptor: Any, prefix: str) -> None:
        """Checks the fields written in a block against the block's protobuf schema, recursively.

        `entries` are the parsed fields, and `descriptor` is the schema. `prefix` is the block's
        path with a trailing dot, or "" at the top level.
        """
        chosen: dict[str, Entry] = {}
        for entry in entries:
            field_info = descriptor.fields_by_name.get(entry.name.text)
            if field_info is None:
                self._check_unknown(entry, descriptor, prefix)
            elif field_info.message_type and entry.values and not entry.blocks:
                self._reject(
                    entry, f"this field is a block. Write it as {field_info.name} {{ ... }}"
                )
            elif entry.blocks and not field_info.message_type:
                self._reject(
                    entry, f"this field is not a block. Write it as {field_info.name}: VALUE"
                )
            else:
                self._check_repeat(entry, field_info, chosen)
                self._check_known(entry, field_info, prefix + field_info.name)

    def _check_known(self, entry: Entry, field_info: Any, path: str) -> None:
        """Records the line number of a field that exists in the schema, and checks its contents.

        Its nested blocks are checked recursively, and quoting mistakes in its strings are repaired.
        """
        self.lines.setdefault(path, entry.name.line)
        for block in entry.blocks:
            block_path = path
            if is_repeated(field_info):
                block_path = f"{path}[{self.counts[path]}]"
            self.counts[path] += 1
            self.lines.setdefault(block_path, entry.name.line)
            self.check_block(block, field_info.message_type, block_path + ".")
        if entry.values:
            self.scalars.append((entry, field_info))
            for value in entry.values:
                if value.kind == "string":
                    self._repair_string(value, is_path=bool(_PATH_FIELD.search(field_info.name)))

    def _check_unknown(self, entry: Entry, descriptor: Any, prefix: str) -> None:
        """Reports a field that is not in the schema, and erases it from the text.

        A field that older versions of the Object Detection API had gets a warning. Any other
        unknown field is an error.
        """
        name = entry.name.text
        successor = _REMOVED.get((descriptor.name, name))
        if successor:
            self.findings.warn(
                f"{self.source}:{entry.name.line}: the field {name} is ignored, because the "
                f"TensorFlow Object Detection API removed it. Use {successor} instead."
            )
            self._erase(entry)
            return
        advice = ""
        if self.problems < _MAX_PROBLEMS:
            advice = did_you_mean(name, descriptor.fields_by_name)
            advice += _misplaced_field_advice(name, descriptor, self.blocks_in_use)
            advice = advice or f" The valid fields are {', '.join(descriptor.fields_by_name)}."
        self._reject(entry, f"{prefix[:-1] or 'the top level'} has no field {name[:60]!r}.{advice}")

    def _check_repeat(self, entry: Entry, field_info: Any, chosen: dict[str, Entry]) -> None:
        """Warns if a block sets the same non-repeated field, or the same `oneof`, a second time.

        `entry` is the field as written in the text. `chosen` maps each field or `oneof` to its
        latest occurrence in the block so far, and is updated in place.
        """
        if is_repeated(field_info):
            return
        group = field_info.name
        if field_info.containing_oneof:
            group = field_info.containing_oneof.full_name
        earlier = chosen.get(group)
        chosen[group] = entry
        if earlier and _name_and_values(earlier) != _name_and_values(entry):
            self.findings.warn(
                f"{self.source}:{entry.name.line}: the field {field_info.name} replaces the field "
                f"{earlier.name.text} on line {earlier.name.line}, because the block can hold only "
                "one of the two. Remove one of them."
            )

    def _repair_string(self, token: Token, *, is_path: bool) -> None:
        """Repairs curly quotes around a string, and unescaped backslashes in a path."""
        content = token.text[1:-1]
        curly = token.text[0] in CURLY_QUOTES or token.text[-1] in CURLY_QUOTES
        literal = is_path and not _ESCAPED_PATH.fullmatch(content)
        place = f"{self.source}:{token.line}"
        if curly:
            self.findings.warn(
                "The file has curly quotes, which were read as straight quotes.", place
            )
        if literal:
            self.findings.warn(
                "A path has single backslashes, which were read literally and not as escapes.",
                place,
            )
            content = content.replace("\\", "\\\\")
        if curly or literal:
            self.edits[token.start] = (token.end, '"' + content.replace('"', '\\"') + '"')

    def _reject(self, entry: Entry, problem: str) -> None:
        """Reports an error for an entry, and erases the entry from the text."""
        self.report_error(entry.name.line, problem)
        self._erase(entry)

    def _erase(self, entry: Entry) -> None:
        """Erases a field from the text, but keeps its newlines to preserve line numbers."""
        newlines = self.text.count("\n", entry.name.start, entry.end)
        self.edits[entry.name.start] = (entry.end, "\n" * newlines)

    def _repaired(self) -> str:
        """Returns the text with all edits applied."""
        pieces = []
        position = 0
        for start, (end, replacement) in sorted(self.edits.items()):
            pieces += [self.text[position:start], replacement]
            position = end
        return "".join(pieces) + self.text[position:]

    def fill(self, message: Message) -> None:
        """Parses the repaired text into `message`, and reports the values that are invalid."""
        try:
            text_format.Merge(self._repaired(), message)
        except (text_format.ParseError, ValueError) as error:
            before = self.problems
            for entry, field_info in self.scalars:
                self._check_value(entry, field_info)
            if self.problems == before:
                line = None
                if isinstance(error, text_format.ParseError):
                    line = error.GetLine()
                self.report_error(line or 1, str(error).rpartition(" : ")[2][:200])

    def _check_value(self, entry: Entry, field_info: Any) -> None:
        """Reports each of an entry's values that does not fit the field's type.

        Each value is parsed on its own, because protobuf stops at a file's first mistake.
        """
        for token in entry.values:
            value = token.text
            if token.start in self.edits:
                _, value = self.edits[token.start]
            try:
                text_format.Merge(
                    f"{field_info.name}: {value}", field_info.containing_type._concrete_class()
                )
            except (text_format.ParseError, ValueError):
                names = field_info.enum_type.values_by_name if field_info.enum_type else ()
                expected = _EXPECTED.get(field_info.cpp_type) or "one of " + ", ".join(names)
                self.report_error(
                    token.line, f"{field_info.name} must be {expected}, not {value[:60]}."
                )


def _name_and_values(entry: Entry) -> list[str]:
    return [entry.name.text, *(value.text for value in entry.values)]


def _block_paths_in_text(entries: list[Entry], prefix: str = "") -> Iterator[str]:
    """Yields the dotted path of every block among the parsed entries, recursively."""
    for entry in entries:
        for block in entry.blocks:
            yield prefix + entry.name.text
            yield from _block_paths_in_text(block, f"{prefix}{entry.name.text}.")


def _block_paths_in_message(message: Message | None, prefix: str = "") -> Iterator[str]:
    """Yields the dotted path of every block that is set in a message, recursively."""
    if message is None:
        return
    for field_info, value in message.ListFields():
        if field_info.message_type and not field_info.message_type.GetOptions().map_entry:
            yield prefix + field_info.name
            blocks = value if is_repeated(field_info) else [value]
            for block in blocks:
                yield from _block_paths_in_message(block, f"{prefix}{field_info.name}.")


def _misplaced_field_advice(name: str, descriptor: Any, in_use: set[str]) -> str:
    """Returns a sentence that tells the user in which config block a misplaced field belongs.

    The result is "" if no other block has a field called `name`. If several blocks have such a
    field, the sentence names the one for which the user would have to add or replace the fewest
    blocks in the config. Ties go to the least deeply nested block.

    Args:
        name: The field's name.
        descriptor: The message in which the field was written.
        in_use: The paths of the blocks that the config already has, such as "model.ssd".
    """
    queue: list[tuple[int, int, str, Any]] = [(0, 0, "", TrainEvalPipelineConfig.DESCRIPTOR)]
    seen = set()
    while queue:
        new_blocks, depth, path, candidate = heapq.heappop(queue)
        if name in candidate.fields_by_name and candidate is not descriptor:
            home = path[:-1] or "the top level of a pipeline config"
            return f" This field belongs in {home}: check the braces above it."
        if candidate in seen:
            continue
        seen.add(candidate)
        for child in candidate.fields:
            if not child.message_type:
                continue
            cost = new_blocks
            if path + child.name not in in_use:
                cost += 1
            alternatives = child.containing_oneof.fields if child.containing_oneof else ()
            # Another kind of model or optimizer would replace the one that is there.
            if any(path + other.name in in_use for other in alternatives if other is not child):
                cost += 2
            heapq.heappush(queue, (cost, depth + 1, f"{path}{child.name}.", child.message_type))
    return ""
