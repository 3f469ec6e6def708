"""Checks an input reader's records before a `tf.data` pipeline reads them.

The check runs first because, inside the pipeline, a damaged file or a wrong setting would give a
TensorFlow error that names no file or setting.
"""

from collections.abc import Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.config.label_map import read_label_map
from object_detection._src.data.records.examples import ExampleParser
from object_detection._src.data.records.record_files import BadRecordError
from object_detection._src.loader.source_builder import build_records, mask_type_of
from object_detection.protos.input_reader_pb2 import InputReader

_RECORDS_TRIED = 20


def check_records(reader: InputReader, groups: Sequence[Sequence[str]]) -> None:
    """Checks that an input reader's TFRecord files can be parsed with its settings.

    Raises `UserError` if a file is damaged, or if all of the first 20 records fail to parse.

    Args:
        reader: The input reader's config.
        groups: One list of file paths for each `input_path` pattern in `reader`.
    """
    ids_by_text: dict[str, int] = {}
    if reader.label_map_path:
        ids_by_text = read_label_map(reader.label_map_path).ids_by_text()
    parser = ExampleParser(ids_by_text, mask_type=mask_type_of(reader))
    source = build_records(reader, groups, parser).source
    problems = []
    for number in source.numbers[:_RECORDS_TRIED]:
        data = b""
        try:
            data = source.index.read(number)
            example = parser(data)
            # A PNG mask states its own size, which may differ from the image's.
            if parser.mask_type == "NUMERICAL_MASKS" and example.declared_size:
                example.decode_instances(*example.declared_size)
        except BadRecordError as error:
            problems.append(f"{error.kind}\n  {source.describe(number, data, error.detail)}")
        else:
            return
    raise UserError(problems[0])
