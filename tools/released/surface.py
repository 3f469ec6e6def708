"""Describes the public surface of whichever `object_detection` is imported.

    python -m tools.released.surface FILE

A surface maps "KIND NAME" to what a caller may rely on, such as a signature or a default.
"""

import argparse
import contextlib
import dataclasses
import importlib
import inspect
import io
import pkgutil
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest import mock

from absl import flags
from google.protobuf import descriptor_pb2

import object_detection
from object_detection import protos
from object_detection.builders import model_builder
from object_detection.utils import config_util
from tools.released import commands

Facts = Iterator[tuple[str, str]]

LIBRARIES = (
    "builders.dataset_builder",
    "builders.model_builder",
    "core.standard_fields",
    "export_tflite_graph_lib_tf2",
    "exporter_lib_v2",
    "metrics.coco_evaluation",
    "model_lib_v2",
    "utils.colab_utils",
    "utils.config_util",
    "utils.dataset_util",
    "utils.label_map_util",
    "utils.ops",
    "utils.visualization_utils",
)
SCRIPTS = (
    "eval",
    "export_inference_graph",
    "export_tflite_graph_tf2",
    "export_tflite_ssd_graph",
    "exporter_main_v2",
    "legacy.eval",
    "legacy.train",
    "model_main",
    "model_main_tf2",
    "train",
)
# Users copy the scripts into their projects, and an editable install keeps its `object-detection`
# launcher when the clone is updated. Those files of 0.2.0 import these.
ENTRY_POINTS = {
    "cli.export_scripts": (
        "export_inference_graph",
        "export_tflite_graph_tf2",
        "export_tflite_ssd_graph",
        "exporter_main_v2",
    ),
    "cli.scripts": ("legacy_eval", "legacy_train", "model_main", "model_main_tf2"),
    "cli.verbs": ("main",),
}
FILES = ("configs/tf1/*.config", "configs/tf2/*.config", "samples/configs/*.config", "data/*.pbtxt")
# Members that no page documents, and that only the package has a use or the arguments for.
_PRIVATE = re.compile(
    r".*\.((Detector|DetectionModel|\w+MetaArch)\.__init__|Coco\w+Evaluator\.(add|needs_masks))"
)
_SPECIAL_METHODS = ("__init__", "__len__", "_repr_png_")
_HEADER = """\
# The public surface of version 0.2.0, one fact a line: KIND NAME, then two spaces and the details.
# Later versions may add to it, and may not remove or change anything.
# Written from the released commit by `python -m tools.released.write_fixtures surface`.
"""


def signature(function: Any) -> str:
    """Returns a signature as Python source, without annotations."""
    found = inspect.signature(function)
    plain = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(inspect.Signature(plain))


def _is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "object_detection"


def _class(name: str, kind: type) -> Facts:
    yield f"class {name}", ""
    for base in kind.__mro__[1:-1]:
        if base.__name__ in ("Exception", "Module"):
            yield f"base {name}({base.__name__})", ""
    fields = [f.name for f in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    members = {member for base in kind.__mro__ if _is_ours(base) for member in vars(base)}
    for member in sorted(members.union(fields)):
        is_hidden = member.startswith("_") and member not in _SPECIAL_METHODS
        if is_hidden or _PRIVATE.fullmatch(f"{name}.{member}"):
            continue
        value = getattr(kind, member, None)
        if member in fields or isinstance(value, property):
            yield f"attribute {name}.{member}", ""
        elif callable(value):
            yield f"method {name}.{member}", signature(value)
        else:
            yield f"constant {name}.{member}", repr(value)


def _definition(name: str, value: Any) -> Facts:
    if inspect.isclass(value):
        yield from _class(name, value)
    else:
        yield f"function {name}", signature(value)


def python_names(released: Collection[str] | None) -> Facts:
    yield "attribute object_detection.__version__", ""
    for library in ("", *(f".{library}" for library in LIBRARIES)):
        module = importlib.import_module(f"object_detection{library}")
        yield f"module {module.__name__}", ""
        for name in _own_names(module) if released is None else _names_in(released, module):
            if hasattr(module, name):
                yield from _definition(f"{module.__name__}.{name}", getattr(module, name))


def _own_names(module: ModuleType) -> list[str]:
    return getattr(module, "__all__", None) or sorted(
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", None) == module.__name__
    )


def _names_in(keys: Collection[str], module: ModuleType) -> list[str]:
    pattern = re.compile(rf"(?:class|function) {re.escape(module.__name__)}\.(\w+)")
    return [match[1] for match in map(pattern.fullmatch, keys) if match]


def entry_points() -> Facts:
    for library, names in ENTRY_POINTS.items():
        module = importlib.import_module(f"object_detection.{library}")
        yield f"module {module.__name__}", ""
        for name in (name for name in names if hasattr(module, name)):
            yield from _definition(f"{module.__name__}.{name}", getattr(module, name))


def built_models() -> Facts:
    """Notebooks read a model's class name, restore parts by edge, and pick variables by name."""
    for path in sorted(Path(__file__).with_name("configs").glob("*.config")):
        config = config_util.get_configs_from_pipeline_file(str(path))["model"]
        model = model_builder.build(config, is_training=False)
        yield f"model {path.stem}", type(model).__name__
        predictor = getattr(model, "_box_predictor", None)
        for prefix, owner in (("", model), ("_box_predictor.", predictor)):
            for edge, child in sorted(getattr(owner, "__dict__", {}).items()):
                if hasattr(child, "trainable_variables"):
                    yield f"edge {path.stem}.{prefix}{edge}", ""
        scopes = {"/".join(v.name.split("/")[:-1][:2]) for v in model.trainable_variables}
        yield from ((f"scope {path.stem}:{scope}", "") for scope in sorted(scopes))


class _ParserReachedError(Exception):
    pass


def _parser_of(module: str, owner: type, method: str) -> Any:
    """Starts a command, and stops it where it hands its arguments to the library's parser."""

    def stop(parser: Any, *arguments: Any, **options: Any) -> None:
        raise _ParserReachedError(parser)

    with mock.patch.object(owner, method, stop):
        try:
            commands.run(module, "--help")
        except _ParserReachedError as reached:
            return reached.args[0]
    raise RuntimeError(f"{module} does not call {owner.__name__}.{method}.")


def script_flags() -> Facts:
    check = importlib.import_module("object_detection.builders.model_builder_tf2_test")
    yield f"module {check.__name__}", ""
    for script in SCRIPTS:
        module = f"object_detection.{script}"
        yield f"module {module}", ""
        values = _parser_of(module, flags.FlagValues, "__call__")
        for name in sorted(values):
            flag = values[name]
            yield f"flag {script} --{name}", f"{flag.flag_type()}, default {flag.default!r}"


def _arguments(command: str, parser: argparse.ArgumentParser) -> Facts:
    positionals = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for verb, own in action.choices.items():
                yield f"verb {command} {verb}", ""
                yield from _arguments(f"{command} {verb}", own)
            continue
        kind = type(action.type("1")).__name__ if callable(action.type) else "str"
        details = ["switch" if action.nargs == 0 else kind]
        if action.nargs in ("+", "*"):
            details.append("several")
        if action.required:
            details.append("required")
        elif action.default != argparse.SUPPRESS:
            details.append(f"default {action.default!r}")
        for name in action.option_strings or [f"#{positionals.index(action) + 1}"]:
            yield f"argument {command} {name}", ", ".join(details)
            yield from ((f"choice {command} {name}={each}", "") for each in action.choices or ())


def verbs() -> Facts:
    yield "module object_detection.__main__", ""
    parser = _parser_of("object_detection", argparse.ArgumentParser, "parse_known_args")
    yield from _arguments("object-detection", parser)


def files_and_model_names() -> Facts:
    root = Path(object_detection.__file__).parent
    for path in sorted(path for pattern in FILES for path in root.glob(pattern)):
        yield f"file {path.relative_to(root.parent).as_posix()}", ""
    with contextlib.redirect_stdout(io.StringIO()) as listing:
        commands.run("object_detection", "models")
    for name in re.findall(r"^ +([\w.-]+)", listing.getvalue(), re.MULTILINE):
        yield f"model_name {name}", ""


def _message(name: str, message: Any) -> Facts:
    """Takes a file's or a message's descriptor proto."""
    for enum in message.enum_type:
        for value in enum.value:
            yield f"enum {name}.{enum.name}.{value.name}", str(value.number)
    for field in getattr(message, "field", ()):
        label = field.Label.Name(field.label).removeprefix("LABEL_").lower()
        scalar = field.Type.Name(field.type).removeprefix("TYPE_").lower()
        details = [f"{label} {field.type_name.rpartition('.')[2] or scalar} = {field.number}"]
        if field.HasField("default_value"):
            details.append(f"default {field.default_value!r}")
        if field.HasField("oneof_index"):
            details.append(f"one of {message.oneof_decl[field.oneof_index].name}")
        yield f"field {name}.{field.name}", ", ".join(details)
    for inner in getattr(message, "message_type", None) or getattr(message, "nested_type", ()):
        yield f"message {name}.{inner.name}", ""
        yield from _message(f"{name}.{inner.name}", inner)


def config_schema() -> Facts:
    for each in pkgutil.iter_modules(protos.__path__):
        module = importlib.import_module(f"{protos.__name__}.{each.name}")
        yield f"module {module.__name__}", ""
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        yield from _message(each.name, file)


def describe(released: Collection[str] | None = None) -> dict[str, str]:
    """Given a released surface, looks up its functions and classes, wherever they are defined."""
    parts = entry_points, built_models, script_flags, verbs, files_and_model_names, config_schema
    facts = dict(python_names(released))
    return facts | {key: details for part in parts for key, details in part()}


def write(path: Path, surface: dict[str, str]) -> None:
    lines = (f"{key}  {details}".rstrip() + "\n" for key, details in surface.items())
    path.write_text(_HEADER + "".join(lines))


def read(path: Path) -> dict[str, str]:
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    return {key: details for key, _, details in (line.partition("  ") for line in lines)}


if __name__ == "__main__":
    write(Path(sys.argv[1]), describe())
