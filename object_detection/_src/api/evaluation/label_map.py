"""Provides `evaluate` with a label map that matches the model's class ids.

The label map that the model's config names may have been moved or edited since training.
"""

import os
import unicodedata
from collections.abc import Iterator

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import read_label_map
from object_detection._src.data.records.record_files import BadRecordError, RecordIndex
from object_detection.protos.input_reader_pb2 import InputReader
from object_detection.protos.string_int_label_map_pb2 import StringIntLabelMap
from object_detection.protos.tf_example_pb2 import TfExample


def use_model_class_names(
    card: ModelCard, reader: InputReader, scratch: str, findings: Findings
) -> None:
    """Makes `reader` use a label map that numbers the classes as the model does.

    The reader's own label map is kept if it is a local file that agrees with the model. Otherwise a
    label map with the model's class names, from `card`, is written into the temporary folder
    `scratch`. If the model has no class names, no label map is used.
    """
    path = reader.label_map_path
    if path and not files.scheme(path) and files.exists(path):
        model_ids = card.ids_by_text()
        file_ids = read_label_map(path).ids_by_text()
        if all(model_ids.get(text, id_) == id_ for text, id_ in file_ids.items()):
            return
        findings.warn(
            f"The label map {path} is ignored, because its class ids differ from the model's."
        )
    reader.ClearField("label_map_path")
    if not card.names:
        return
    record_names = card.record_names
    if record_names is None:
        record_names = _names_by_number(card, reader, findings)
    label_map = StringIntLabelMap()
    for id_, name in card.names.items():
        label_map.item.add(id=id_, name=record_names.get(id_), display_name=name)
    reader.label_map_path = os.path.join(scratch, "label_map.pbtxt")
    files.write(reader.label_map_path, text_format.MessageToString(label_map, as_utf8=True))


def _names_by_number(card: ModelCard, reader: InputReader, findings: Findings) -> dict[int, str]:
    """Returns {class id: name} for class names in the TFRecords that the model does not know.

    Older exported models store only display names, such as "person", whereas records may use other
    names, such as "/m/01g317". Such classes are matched by id instead.

    The result is empty if matching by id is unsafe. It is unsafe if the records' names and ids do
    not correspond one to one, or if a name has one id in the records and another in the model.
    """
    try:
        pairs = set(_classes_in(reader))
        known = card.ids_by_text()
    except (UserError, BadRecordError, DecodeError):
        return {}  # The record checks that follow report the cause.
    texts = dict(pairs)
    is_one_to_one = len(pairs) == len(texts) == len(set(texts.values()))
    if not is_one_to_one or any(known.get(text, id_) != id_ for id_, text in pairs):
        return {}
    names = {id_: text for id_, text in sorted(pairs) if text not in known and id_ in card.names}
    for id_, text in names.items():
        findings.warn(
            "Some class names in the TFRecords are not stored in the exported model, so those "
            "classes are matched by id. To match them by name, export the model again.",
            f"{text!r} is matched to {card.names[id_]!r}",
        )
    return names


def _classes_in(reader: InputReader) -> Iterator[tuple[int, str]]:
    """Yields the class id and the class name of every box in a reader's records."""
    patterns = reader.tf_record_input_reader.input_path
    index = RecordIndex([path for pattern in patterns for path in paths.expand(pattern)])
    for number in range(len(index)):
        features = TfExample.FromString(index.read(number)).features.feature
        ids = features["image/object/class/label"].int64_list.value
        texts = features["image/object/class/text"].bytes_list.value
        for id_, text in zip(ids, texts, strict=False):
            yield id_, unicodedata.normalize("NFC", text.decode(errors="backslashreplace"))
