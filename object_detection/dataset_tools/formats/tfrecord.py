"""TFRecords that exist already. Their images stay in them until they are needed."""

import os

from object_detection.core.errors import UserError
from object_detection.dataset_tools.annotations import Annotations, Entry, Shape
from object_detection.dataset_tools.classes import label_map_in
from object_detection.dataset_tools.folder import Folder
from object_detection.inputs.examples import ExampleParser, describe_classes, image_in
from object_detection.inputs.records import BadRecordError, RecordIndex, is_record_file


def read(path: str, folder: Folder) -> Annotations | None:
    if not is_record_file(path) or "tfevents" in os.path.basename(path):
        return None
    index, label_map = RecordIndex([path]), label_map_in(folder)
    names = label_map.names() if label_map else {}
    entries = []
    for number in range(len(index)):
        try:
            entries.append(
                _entry(index, number, names, label_map.ids_by_text() if label_map else {})
            )
        except BadRecordError as error:
            raise UserError(f"{index.place(number)}: {error}") from None
    return Annotations(entries)


def _entry(index: RecordIndex, number: int, names: dict[int, str], ids: dict[str, int]) -> Entry:
    data = index.read(number)
    texts, mask_type = describe_classes(data)
    if not ids:  # Without a label map, the record's own text names its classes.
        names = dict(enumerate(dict.fromkeys(texts), start=1))
        ids = {text: id_ for id_, text in names.items()}
    example = ExampleParser(ids, mask_type=mask_type)(data)
    objects = example.objects
    outlines = example.encoded_masks or [None] * len(objects.boxes)
    shapes = [
        Shape(names.get(id_, str(id_)), tuple(box), outline, is_crowd, difficult)
        for id_, box, outline, is_crowd, difficult in zip(
            objects.classes.tolist(),
            objects.boxes.tolist(),
            outlines,
            objects.is_crowd.tolist(),
            objects.difficult.tolist(),
            strict=True,
        )
    ]
    name = example.filename or f"{os.path.basename(index.paths[0])}-{number}"
    entry = Entry(name, index.paths[0], shapes, example.declared_size, in_fractions=True)
    if example.encoded_image:
        entry.read_embedded = lambda: image_in(index.read(number))
    return entry
