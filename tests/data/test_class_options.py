import json

import pytest

from object_detection import UserError
from object_detection._src.api.training.preparation import prepare
from object_detection._src.api.training.resumed_data import check_resumed_data
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.cli import verbs
from tests.support.datasets import CAT, DOG, IMAGE, coco, prepared, read, voc, write_tree

BIRD = ("bird", 5, 5, 25, 15)


def folder_of(path, *images, classes=None, **other_files):
    """Writes a COCO data set, with one image for each list of objects."""
    objects = {f"{number}.jpg": own for number, own in enumerate(images)}
    classes = classes or list(dict.fromkeys(each[0] for own in images for each in own))
    files = {"labels.json": coco(objects, classes), **dict.fromkeys(objects, IMAGE)}
    return write_tree(path, files | other_files)


def names_after(folder, **options):
    """Returns the class names of each image's objects, from left to right."""
    objects = read(folder, for_training=False, reading=options).objects
    return [[each[0] for each in sorted(own, key=lambda each: each[1])] for own in objects.values()]


@pytest.fixture
def pets(tmp_path):
    return folder_of(tmp_path / "pets", [CAT, DOG, BIRD], [DOG], [CAT])


@pytest.mark.parametrize(
    ("renames", "expected"),
    [
        ("cat=pet,dog=pet", ["bird", "pet", "pet"]),
        ("cat, Dog = pet, bird=fowl,", ["fowl", "pet", "pet"]),
        (["cat=pet", "dog=pet"], ["bird", "pet", "pet"]),
        ({"cat": "dog", "dog": "cat"}, ["bird", "dog", "cat"]),
        ("cat=dog,dog=bird", ["bird", "dog", "bird"]),
        ("cat=Dog", ["bird", "Dog", "Dog"]),
        ("cat=house cat, tame", ["bird", "house cat, tame", "dog"]),
    ],
)
def test_all_classes_are_renamed_at_once(pets, renames, expected):
    assert names_after(pets, rename_classes=renames)[0] == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"classes": "bottle, plastic,size=large"}, ["bottle, plastic", "size=large"]),
        ({"classes": ["bottle"]}, ["bottle"]),
        ({"rename_classes": "bottle, plastic=a,size=large=b"}, ["bottle", "a", "b"]),
        ({"rename_classes": "bottle=size=large"}, ["size=large", "bottle, plastic", "size=large"]),
    ],
)
def test_names_may_hold_commas_and_equals_signs(tmp_path, options, expected):
    objects = [("bottle", *BIRD[1:]), ("bottle, plastic", *CAT[1:]), ("size=large", *DOG[1:])]
    assert names_after(folder_of(tmp_path, objects), **options) == [expected]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"classes": "cat,dgo"}, "'dgo'.*Did you mean 'dog'.*'bird'"),
        ({"classes": " , "}, "classes"),
        ({"classes": "cat", "rename_classes": "cat=pet"}, "renamed to 'pet'"),
        ({"rename_classes": "cat=pet,dgo=pet"}, "'dgo'.*Did you mean 'dog'"),
        ({"rename_classes": "house cat=cat"}, "cat=house cat"),
        ({"rename_classes": "cat=a,cat=b"}, "'a' and 'b'"),
        ({"rename_classes": "cat"}, "OLD=NEW"),
        ({"rename_classes": "cat=pet,dog"}, "OLD=NEW"),
        ({"rename_classes": "cat=dog=pet"}, "OLD=NEW"),
        ({"rename_classes": {"cat": None}}, "OLD=NEW"),
    ],
)
def test_a_mistake_in_an_option_is_named(pets, options, named):
    with pytest.raises(UserError, match=named):
        read(pets, reading=options)


def test_kept_classes_are_numbered_from_one_and_keep_their_category_ids(pets):
    data = read(pets, reading={"classes": "fowl,dog", "rename_classes": "bird=fowl"}).data_set
    assert data.names == {1: "dog", 2: "fowl"}
    assert data.category_ids == {1: 2, 2: 3}


def test_an_image_left_without_objects_is_background_unless_it_is_skipped(pets):
    assert names_after(pets, classes="cat") == [["cat"], [], ["cat"]]
    assert names_after(pets, classes="cat", unlabelled_images="skip") == [["cat"], ["cat"]]


def test_the_totals_count_dropped_objects_and_the_doubles_of_a_merge(tmp_path):
    folder = folder_of(tmp_path, [CAT, ("dog", *CAT[1:]), DOG, BIRD])
    options = {"rename_classes": "dog=cat", "classes": "cat"}
    result = read(folder, for_training=False, reading=options)
    assert result.objects == {"0.jpg": [CAT, ("cat", *DOG[1:])]}
    assert "Objects: 4 found, 2 used, 2 left out (listed twice: 1; " in result.notes


def test_renaming_mends_a_class_that_the_label_map_lacks(tmp_path):
    label_map = "item { id: 3 name: '/m/1' display_name: 'cat' } item { id: 7 name: 'dog' }"
    files = {"a.jpg": IMAGE, "a.xml": voc(CAT, ("dgo", *DOG[1:])), "map.pbtxt": label_map}
    write_tree(tmp_path, files)
    with pytest.raises(UserError, match="'dgo'"):
        read(tmp_path, reading={"rename_classes": "cat=kitten"})
    assert names_after(tmp_path, rename_classes="dgo=dog") == [["cat", "dog"]]


def test_the_flags_may_be_repeated_and_are_remembered(pets, tmp_path):
    out = tmp_path / "out"
    flags = ["--rename_classes=cat=pet", "--rename_classes=dog=pet", "--classes=pet"]
    assert verbs.main(["prepare", str(pets), f"--out={out}", "--model=nano", *flags]) == 0
    assert prepared(out)[1] == {1: "pet"}
    stored = json.loads((out / "prepared.json").read_text())["reading"]
    assert stored == {"rename_classes": ["cat=pet", "dog=pet"], "classes": ["pet"]}


def test_resuming_needs_the_same_classes_or_no_option(pets, tmp_path):
    out = str(tmp_path / "out")
    prepare(str(pets), out, {"model": "nano", "rename_classes": {"cat": "dog", "dog": "cat"}})
    (pets / "notes.md").write_text("The folder is read again.")
    for options in ({}, {"rename_classes": "dog=cat,cat=dog"}):
        check_resumed_data(str(pets), out, options, read_manifest(out))
    for options in ({"classes": "cat"}, {"rename_classes": "cat=dog"}):
        with pytest.raises(UserError, match="other images, labels"):
            check_resumed_data(str(pets), out, options, read_manifest(out))
