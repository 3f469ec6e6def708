"""Configs and label maps as people really save them."""

import codecs
import contextlib
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from object_detection import UserError
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base import limits
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import read_label_map
from tests.support.project import TINY_CONFIG

CONFIG = TINY_CONFIG.read_text().replace("train.record", "my données/训练.record")
LABELS = "item {\n  id: 1\n  name: \"Eichhörnchen\"\n}\nitem { id: 3, name: '交通 灯' }\n"
SAVED_AS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "Notepad's Unicode": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "curly quotes": lambda text: text.replace(': "', ": \u201c").replace('"', "\u201d").encode(),
    "one curly quote": lambda text: text.replace('"\n', "\u201d\n").encode(),
    "no-break spaces": lambda text: text.replace("  ", "\xa0\xa0").encode(),
}


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("readers") / "the file.txt"

    def write(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return str(path)

    return write


def config_of(path, override=None):
    return read_pipeline(path, Findings(), override).config


@pytest.mark.parametrize("way", SAVED_AS)
def test_however_it_is_saved_it_reads_as_the_clean_file(way, save):
    assert config_of(save(SAVED_AS[way](CONFIG))) == config_of(save(CONFIG))
    assert read_label_map(save(SAVED_AS[way](LABELS))).names() == {1: "Eichhörnchen", 3: "交通 灯"}


def test_a_name_in_an_unknown_encoding_is_not_guessed(save):
    with pytest.raises(UserError, match=r"file.txt is not UTF-8"):
        read_label_map(save("item { id: 1\nname: 'Bär' }".encode("cp1252")))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"C:\Users\new\train.record", r"C:\Users\new\train.record"),
        (r"data\train.record", r"data\train.record"),
        (r"C:\\Users\\train.record", r"C:\Users\train.record"),
        (r"D:\2019\val\\", r"D:\2019\val\\"),
        (r"caf\303\251.record", "café.record"),
    ],
)
def test_backslashes_in_paths(written, meant, save):
    config = config_of(save(CONFIG.replace("eval.record", written)))
    assert config.eval_input_reader[0].tf_record_input_reader.input_path == [meant]


def test_a_removed_field_is_accepted_with_a_note(save):
    findings = Findings()
    read_pipeline(save(CONFIG.replace("min_depth: 8", "batch_norm_trainable: true")), findings)
    assert ":8: the field batch_norm_trainable" in findings.warnings[0]


def test_an_override_replaces_lists_and_applies_to_the_first_evaluation_reader(save):
    override = 'eval_input_reader { tf_record_input_reader { input_path: "other" } }'
    (reader,) = config_of(save(CONFIG), override).eval_input_reader
    assert reader.tf_record_input_reader.input_path == ["other"]
    assert reader.label_map_path == "labels.pbtxt"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"#" * (limits.TEXT_FILE_BYTES + 1), "larger than 8 MiB"),
        (b"model { " * 100_000, "nested more than 32 deep"),
        (b"\x89PNG\0\0", "not UTF-8"),
        (b"\r\n", "is empty"),
    ],
    ids=["size", "nesting", "binary", "empty"],
)
def test_limits(content, cause, save):
    with pytest.raises(UserError, match=cause):
        config_of(save(content))


def damaged(text):
    """Any bytes, or the text with a few stretches replaced by troublesome pieces."""
    pieces = st.sampled_from(
        [*"{}[]<>:,;\"'\\#\n-.“”\u2028\x0c\x85", "\\x", "\\777", "1e999", "9" * 30]
    )
    edits = st.tuples(st.integers(0, len(text)), st.integers(0, 9), pieces | st.text(max_size=3))

    def apply(chosen):
        result = text
        for start, length, piece in chosen:
            result = result[:start] + piece + result[start + length :]
        return result.encode()

    return st.binary() | st.lists(edits, min_size=1, max_size=3).map(apply)


@given(damaged(CONFIG))
def test_any_config_gives_a_result_or_a_user_error(save, content):
    path = save(content)
    try:
        assert read_pipeline(path, Findings()).path == path
    except UserError as error:
        assert path in str(error)


@given(damaged(LABELS))
def test_any_label_map_gives_a_result_or_a_user_error(save, content):
    with contextlib.suppress(UserError):
        assert all(id_ > 0 and name for id_, name in read_label_map(save(content)).names().items())


def test_reading_needs_no_tensorflow():
    code = "import object_detection._src.cli.scripts, object_detection._src.config.label_map, sys;"
    subprocess.run(
        [sys.executable, "-c", code + "assert 'tensorflow' not in sys.modules"], check=True
    )
