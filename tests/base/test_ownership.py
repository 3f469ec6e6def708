import json
import shutil

import pytest

from object_detection._src.base.outputs import ownership


def claim(folder, *names):
    claims = {name: [ownership.fingerprint(str(folder / name))] for name in names}
    (folder / ownership.MARKER).write_text(ownership.marker_text(claims))


def test_only_listed_and_unchanged_files_are_ours_even_in_a_copy(tmp_path):
    first, copy = tmp_path / "first", tmp_path / "copy [1]"
    (first / "cam").mkdir(parents=True)
    for name in ("cam/kept.jpg", "edited.jpg", "deleted.jpg", "unlisted.jpg", "../outside.jpg"):
        (first / name).write_text("drawn")
    claim(first, "cam/kept.jpg", "edited.jpg", "deleted.jpg", "../outside.jpg")
    (first / "edited.jpg").write_text("DRAWN")
    (first / "deleted.jpg").unlink()
    shutil.copytree(first, copy)
    assert ownership.written_by_us(str(copy)) == {str(copy / "cam/kept.jpg")}


@pytest.mark.parametrize("text", [None, "", "[]", '{"files": 1}', '{"files": {"a.jpg": 1}}'])
def test_a_missing_or_damaged_marker_claims_nothing(text, tmp_path):
    (tmp_path / "a.jpg").write_text("photo")
    if text is not None:
        (tmp_path / ownership.MARKER).write_text(text)
    assert ownership.written_by_us(str(tmp_path)) == set()


def test_a_marker_is_json_and_is_read_in_any_layout(tmp_path):
    claims = {'a "b",\n.jpg': ["1:a", "2:b"], "c/é.jpg": ["3:c"]}
    text = ownership.marker_text(claims)
    version_0_2 = json.dumps(json.loads(text), indent=1, sort_keys=True)
    for layout in (text, text.replace("\n", "\r\n"), version_0_2):
        (tmp_path / ownership.MARKER).write_bytes(layout.encode())
        assert ownership.claims_in(str(tmp_path)) == claims
    (tmp_path / ownership.MARKER).write_text(text.removesuffix("}}\n"))
    assert ownership.claims_in(str(tmp_path)) is None
