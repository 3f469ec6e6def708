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
