import pytest

from object_detection._src.reporting.private_paths import last_names, without_private_folders


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/alice/pets/images/val/1.jpg", ".../images/val/1.jpg"),
        (r"a.xml: 'C:\\Users\\Alice Smith\\1.jpg' is missing", "a.xml: '.../1.jpg' is missing"),
        ("pets/../../alice/1.jpg; /home/bob/2.jpg", "pets/.../1.jpg; .../2.jpg"),
        ("gs://acme/1.jpg resembles train/2.jpg", ".../1.jpg resembles train/2.jpg"),
        ("../day 1/1.jpg: cat/dog (1)/a/b", "../day 1/1.jpg: cat/dog (1)/a/b"),
    ],
)
def test_only_the_folders_outside_the_data_are_removed(text, expected):
    assert without_private_folders(text) == expected


def test_a_title_has_only_the_last_name_of_any_kind_of_path():
    assert last_names(r"../alice/a/ + gs://acme/b + C:\Users\alice\c + d") == "a + b + c + d"
