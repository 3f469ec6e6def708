import csv
import importlib
import pkgutil
from pathlib import Path

from google.protobuf import descriptor_pb2

from object_detection import protos

Field = descriptor_pb2.FieldDescriptorProto


def rows_of(message, name):
    for field in message.field:
        kind = Field.Type.Name(field.type).removeprefix("TYPE_").lower()
        target = field.type_name.removeprefix(".object_detection.protos.")
        oneof = message.oneof_decl[field.oneof_index].name if field.HasField("oneof_index") else "-"
        label = Field.Label.Name(field.label).removeprefix("LABEL_").lower()
        default = field.default_value if field.HasField("default_value") else "-"
        yield (
            name,
            field.name,
            field.number,
            label,
            f"{kind} {target}".strip(),
            plain(default),
            oneof,
        )
    for enum in message.enum_type:
        yield from enum_rows(enum, f"{name}.{enum.name}")
    for nested in message.nested_type:
        yield from rows_of(nested, f"{name}.{nested.name}")


def enum_rows(enum, name):
    return [(name, value.name, value.number, "-", "-", "-", "-") for value in enum.value]


def plain(default):
    try:
        return f"{float(default):.6g}"
    except ValueError:
        return default.strip('"').lower()


def test_every_field_is_as_upstreams(shared):
    ours = set()
    for module in pkgutil.iter_modules(protos.__path__):
        descriptor = importlib.import_module(f"{protos.__name__}.{module.name}").DESCRIPTOR
        file = descriptor_pb2.FileDescriptorProto.FromString(descriptor.serialized_pb)
        rows = [row for message in file.message_type for row in rows_of(message, message.name)]
        rows += [row for enum in file.enum_type for row in enum_rows(enum, enum.name)]
        ours |= {(Path(file.name).name, *row) for row in rows}
    with open(shared / "reference" / "schema.tsv", newline="") as table:
        theirs = {
            (file, parent, name, int(number), label, kind, plain(default), oneof)
            for row, file, parent, name, number, label, kind, default, oneof, _ in csv.reader(
                table, delimiter="\t"
            )
            if row in ("field", "enum_value")
        }
    # What is ours alone has numbers from 100 on, or lies in a message that such a field leads to.
    own = (
        "AnchorFree",
        "RandomZoom",
        "RandomMosaic",
        "RandomAffine",
        "TfExample",
        "Detr",
        "OwlVit",
        "DFine",
        "SetLoss",
        "EvalConfig.CategoryIdsEntry",
    )
    assert {
        row for row in ours if not row[1].startswith(own) and (row[3] < 100 or row in theirs)
    } == theirs
