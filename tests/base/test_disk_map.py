from hypothesis import given, settings
from hypothesis import strategies as st

from object_detection._src.base import disk_map, files
from object_detection._src.base.disk_map import DiskMap

KEYS = st.text("aB\0é\udc80\U0001f600", max_size=2)


@settings(max_examples=30)
@given(st.lists(st.tuples(KEYS, st.integers())))
def test_a_disk_map_behaves_as_a_dict(entries):
    on_disk = DiskMap(entries)
    expected = dict(entries)
    assert list(on_disk.items()) == list(expected.items())
    assert list(on_disk.entries(sort=True)) == sorted(expected.items())
    assert len(on_disk) == len(expected) and "absent" not in on_disk


def test_a_large_folder_is_walked_as_a_small_one_is(tmp_path, monkeypatch):
    for name in ("b", "a", "C", "é", "sub/z", "sub/y", "skipped/sign", "skipped/x"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setattr(files, "_MAX_NAMES_IN_MEMORY", 2)
    monkeypatch.setattr(disk_map, "_PAGE_ROWS", 2)
    found = files.walk(str(tmp_path), skip=lambda _, names: bool(names & {"sign"}))
    assert list(found) == [str(tmp_path / name) for name in ("C", "a", "b", "é", "sub/y", "sub/z")]
