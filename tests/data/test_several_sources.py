import io

import pytest
from PIL import Image

from object_detection import Dataset, UserError, convert
from object_detection._src.api.training.resumed_data import check_resumed_data
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.cli import verbs
from object_detection._src.data.records.freshness import check_prepared
from object_detection._src.data.sources.description import of_paths
from tests.support.datasets import CAT, DOG, coco, picture, prepared, read, voc, write_tree, yolo


def voc_folder(folder, objects, names=range(10), seed=""):
    """Writes the same objects for each image. Folders of one seed have the same images."""
    files = {f"{name}.xml": voc(*objects) for name in names}
    files |= {f"{name}.jpg": picture(f"{seed or folder.name}{name}") for name in names}
    return write_tree(folder, files)


def paths_of(samples):
    return sorted(sample.path for sample in samples)


def names_of(samples):
    return sorted(sample.name for sample in samples)


def labelled_names(out):
    """Returns the classes that each record is labelled for, and those of its objects."""
    pairs = []
    for split in ("train", "eval"):
        examples, names = prepared(out, split)
        for example in examples.values():
            labelled = sorted(names[id_] for id_ in example.labelled_classes or names)
            pairs.append((labelled, [names[id_] for id_ in example.instances.classes]))
    return sorted(pairs)


def run_prepare(*arguments):
    assert verbs.main(["prepare", *map(str, arguments), "--model=nano"]) == 0


@pytest.fixture
def cats(tmp_path):
    return voc_folder(tmp_path / "cats", [CAT])


@pytest.fixture
def dogs(tmp_path):
    files = {f"labels/{number}.txt": yolo(DOG) for number in range(10)}
    files |= {f"images/{number}.jpg": picture(f"dog{number}") for number in range(10)}
    return write_tree(tmp_path / "dogs", files | {"classes.txt": "cat\ndog\n"})


def test_each_source_is_labelled_for_the_classes_that_it_has_objects_of(cats, dogs, tmp_path):
    run_prepare(cats, dogs, "--out", tmp_path / "out")
    expected = [(["cat"], ["cat"])] * 10 + [(["dog"], ["dog"])] * 10
    assert labelled_names(tmp_path / "out") == expected


def test_labelled_classes_makes_each_source_background_for_the_others(cats, dogs, tmp_path):
    run_prepare(cats, dogs, "--out", tmp_path / "out", "--labelled_classes=cat,dog")
    assert [labelled for labelled, _ in labelled_names(tmp_path / "out")] == [["cat", "dog"]] * 20


def test_paths_stay_unique_where_folders_and_files_share_their_names(tmp_path):
    sources = [voc_folder(tmp_path / name / "data", [CAT], [0], seed=name) for name in "ab"]
    assert set(read(sources, for_training=False).objects) == {"data/0.jpg", "data-2/0.jpg"}


def test_a_class_has_one_spelling_in_all_sources(cats, tmp_path):
    other = voc_folder(tmp_path / "other", [("Cat", *CAT[1:])], range(3))
    for sources in ([cats, other], [other, cats]):
        data = read(sources).data_set
        assert data.names == {1: "cat"}
        assert {sample.labelled_classes for sample in data.samples} == {None}


def test_a_source_without_splits_is_drawn_beside_one_with_splits(dogs, tmp_path):
    cats = voc_folder(tmp_path / "cats", [CAT], ["train/a", "train/b", "val/c", "test/d"])
    data = read([cats, dogs]).data_set
    first, *drawn = paths_of(data.evaluation)
    assert first == "cats/val/c.jpg" and len(drawn) == 2
    assert len(data.training) == 2 + 8
    named = read([cats, dogs], eval_split="test").data_set
    assert paths_of(named.evaluation) == ["cats/test/d.jpg"] and len(named.training) == 2 + 10
    assert len(read([cats, dogs], for_training=False).evaluation) == 1 + 10


def test_folders_named_after_splits_are_those_splits(cats, tmp_path):
    held_out = [voc_folder(tmp_path / name, [CAT], [0]) for name in ("valid", "test")]
    data = read([cats, *held_out]).data_set
    assert paths_of(data.evaluation) == ["valid/0.jpg"]
    assert paths_of(data.training) == [f"cats/{number}.jpg" for number in range(10)]


def test_two_files_that_label_the_same_images_are_merged(tmp_path):
    images = {f"{number}.jpg": picture(number) for number in range(5)}
    labels = {f"{each[0]}.json": coco(dict.fromkeys(images, (each,))) for each in (CAT, DOG)}
    write_tree(tmp_path, images | labels)
    result = read([tmp_path / "cat.json", tmp_path / "dog.json"])
    assert list(result.objects.values()) == [[CAT, DOG]] * 5
    assert {sample.labelled_classes for sample in result.data_set.samples} == {None}
    assert "Images: 5 found, 5 used\nObjects: 10 found, 10 used\n" in result.notes
    assert "Other files: 2 found, 2 used" in result.notes


def test_a_copy_with_the_same_labels_is_used_once_and_takes_its_split(tmp_path):
    split = voc_folder(tmp_path / "split", [CAT], ["train/a", "val/b"])
    loose = voc_folder(tmp_path / "loose", [CAT], "cdefg")
    write_tree(loose, {"copy.jpg": (split / "val/b.jpg").read_bytes(), "copy.xml": voc(CAT, DOG)})
    result = read([loose, split])
    assert result.objects["split/val/b.jpg"] == [CAT, DOG]
    assert "split/val/b.jpg" in result.evaluation
    assert "Images: 8 found, 7 used, 1 left out (a copy: 1)" in result.notes


def resized_copies_with_dogs(source, folder):
    for path in source.rglob("*.jpg"):
        Image.open(path).resize((150, 120)).save(file := io.BytesIO(), "JPEG")
        write_tree(folder, {path.name: file.getvalue(), f"{path.stem}.xml": voc(DOG)})
    return folder


def test_resized_copies_with_other_classes_are_drawn_into_one_split(cats, tmp_path):
    data = read([cats, resized_copies_with_dogs(cats, tmp_path / "dogs")]).data_set
    evaluated = [sample.name for sample in data.evaluation]
    assert len(evaluated) == 4 and len(set(evaluated)) == 2 and len(data.training) == 16


def test_an_evaluation_image_is_left_out_if_another_source_trains_on_its_copy(tmp_path):
    cats = voc_folder(tmp_path / "cats", [CAT], ["train/a", "val/b", "val/c"])
    dogs = resized_copies_with_dogs(cats / "val", tmp_path / "dogs_train")
    (dogs / "c.jpg").write_bytes(picture("another"))
    result = read([cats, dogs])
    assert result.evaluation == {"cats/val/c.jpg"} and "cats/val/b.jpg" in result.warnings


def test_a_source_without_a_kept_class_is_no_background(cats, dogs):
    result = read([cats, dogs], reading={"classes": "cat"})
    assert len(result.objects) == 10 and "dogs" in result.warnings


def test_resuming_and_freshness_watch_every_source(cats, dogs, tmp_path, caplog):
    out = str(tmp_path / "out")
    run_prepare(cats, dogs, "--out", out)
    both = of_paths([str(cats), str(dogs)])
    check_resumed_data(both, out, {}, read_manifest(out))
    with pytest.raises(UserError, match="other images"):
        check_resumed_data(str(cats), out, {}, read_manifest(out))
    caplog.clear()
    check_prepared(out)
    assert not caplog.text
    (dogs / "labels/0.txt").write_text(yolo(DOG, CAT))
    check_prepared(out)
    assert str(dogs) in caplog.text
    with pytest.raises(UserError, match="other images"):
        check_resumed_data(both, out, {}, read_manifest(out))


def test_another_annotation_file_of_the_same_folder_does_not_resume_a_run(tmp_path):
    files = {
        "a.jpg": picture(0),
        "1.json": coco({"a.jpg": [CAT]}),
        "2.json": coco({"a.jpg": [DOG]}),
    }
    data = write_tree(tmp_path / "data", files)
    out = str(tmp_path / "out")
    run_prepare(data / "1.json", "--out", out)
    with pytest.raises(UserError, match="other images"):
        check_resumed_data(str(data / "2.json"), out, {}, read_manifest(out))


@pytest.mark.parametrize("label_file", ["", "labels.json"])
def test_the_splits_of_one_data_set_are_labelled_for_the_same_classes(label_file, tmp_path):
    for split, objects in {"train": [CAT, DOG], "valid": [CAT]}.items():
        contents = {"a.jpg": picture(split), "labels.json": coco({"a.jpg": objects})}
        write_tree(tmp_path / split, contents)
    data = read([tmp_path / split / label_file for split in ("train", "valid")]).data_set
    (evaluated,) = data.evaluation
    assert evaluated.entry.path == str(tmp_path / "valid/a.jpg")
    assert evaluated.labelled_classes is None


def test_a_folder_that_merely_holds_the_sources_is_no_split(tmp_path):
    sources = [voc_folder(tmp_path / "dev" / name, [CAT], range(5)) for name in "ab"]
    assert len(read(sources).data_set.training) == 8


@pytest.mark.parametrize("label_files", [{}, {"a.xml": voc(), "b.xml": voc()}])
def test_a_source_of_backgrounds_is_background_for_every_class(label_files, cats, dogs, tmp_path):
    images = {"a.jpg": picture("a"), "b.jpg": picture("b")}
    empty = write_tree(tmp_path / "empty", images | label_files)
    with pytest.raises(UserError, match="unlabelled_images"):
        read([cats, empty])
    options = {"unlabelled_images": "background", "classes": "cat,dog"}
    samples = read([cats, dogs, empty], reading=options).data_set.samples
    backgrounds = {each.path: each.labelled_classes for each in samples if not each.shapes}
    assert backgrounds == {"empty/a.jpg": None, "empty/b.jpg": None}


def test_backgrounds_are_a_data_set_only_for_joining(cats, tmp_path):
    empty = write_tree(tmp_path / "empty", {"a.jpg": picture("a")})
    assert len(Dataset([cats, Dataset(empty, unlabelled_images="background")])) == 11
    with pytest.raises(UserError, match="empty"):
        read(empty, for_training=False, reading={"unlabelled_images": "background"})


@pytest.mark.parametrize("kind", ["coco", "yolo", "voc"])
def test_converted_sources_train_on_the_same_images(kind, dogs, tmp_path):
    cats = voc_folder(tmp_path / "cats", [CAT], ["train/a", "train/b", "val/c"])
    before = read([cats, dogs]).data_set
    after = read(convert([cats, dogs], kind, tmp_path / "out")).data_set
    assert names_of(after.training) == names_of(before.training)
    assert names_of(after.evaluation) == names_of(before.evaluation)


def test_converting_keeps_a_copy_of_a_training_image_out_of_val(tmp_path):
    cats = voc_folder(tmp_path / "cats", [CAT], ["train/a", "val/b"])
    dogs = resized_copies_with_dogs(cats / "val", tmp_path / "dogs_train")
    write_tree(cats, {"val/c.jpg": picture("c"), "val/c.xml": voc(CAT)})
    convert([cats, dogs], "yolo", tmp_path / "out")
    assert [path.name for path in (tmp_path / "out/images/val").iterdir()] == ["c.jpg"]


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        (["test_tubes", "training_shoes", "valves", "my_test_tubes"], {}),
        (["train", "dev_boards", "TestImages"], {"train": 1, "test": 1}),
        (["train_cars", "test_cars", "test_tubes"], {"train": 1, "test": 1}),
        (["photos", "val_cars", "dogs_test"], {"val": 1, "test": 1}),
    ],
)
def test_a_source_that_only_mentions_a_split_is_not_that_split(folders, splits, tmp_path):
    sources = [voc_folder(tmp_path / name, [CAT], [0]) for name in folders]
    assert Dataset(sources).splits == splits


@pytest.mark.parametrize(
    ("folders", "splits"),
    [(["test_tubes", "beakers"], {}), (["train", "test_night"], {"train": 1, "test": 1})],
)
def test_a_subfolder_that_starts_like_a_split_needs_another_split(folders, splits, tmp_path):
    for name in folders:
        voc_folder(tmp_path / name, [CAT], [name])
    assert Dataset(tmp_path).splits == splits


def test_an_annotation_file_that_starts_like_a_split_leaves_the_splits_to_the_folders(tmp_path):
    objects = {"train/a.jpg": [CAT], "val/b.jpg": [CAT]}
    images = {name: picture(name) for name in objects}
    write_tree(tmp_path, images | {"test_tubes.json": coco(objects)})
    assert Dataset(tmp_path).splits == {"train": 1, "val": 1}
