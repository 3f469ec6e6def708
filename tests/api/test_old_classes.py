"""`--weights RUN` keeps the earlier run's classes. Only preparing is needed to see how."""

import shutil
from pathlib import Path

import pytest

from object_detection import UserError
from object_detection._src.api.training.preparation import prepare
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.config.augmentations import has_flips
from object_detection._src.config.label_map import read_label_map
from object_detection._src.config.model_block import block_of
from object_detection._src.data.records import provenance
from object_detection._src.data.records.examples import ExampleParser
from object_detection._src.recipes.options import Preparation
from tests.support.datasets import CAT, DOG, coco, picture, write_tree

ANT = ("ant", 5, 50, 40, 75)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def photos(folder, numbers, *objects, classes=None):
    images = {f"{number}.jpg": picture(number) for number in numbers}
    labels = coco(dict.fromkeys(images, objects), classes or [name for name, *_ in objects])
    for item in labels["annotations"]:
        x, y, width, height = item["bbox"]
        item["segmentation"] = [[x, y, x + width, y, x, y + height]]
    return str(write_tree(Path(folder), images | {"labels.json": labels}))


def begin_run(data, folder, **options):
    """Writes what a run stores before its first step, with a stand-in for its checkpoint."""
    run = RunFolder(folder)
    pipeline = prepare(data, run.data, Preparation(**options))
    index = provenance.open_records([pipeline.config.train_input_reader])
    seen = provenance.images_trained_on(RunFolder.of_weights(options.get("weights", "")))
    (seen | provenance.images_in(index, range(len(index)))).write(run.trained_on)
    run.record(pipeline, read_label_map(f"{run.data}/label_map.pbtxt"))
    Path(folder, "ckpt-1.index").touch()
    return pipeline.config


def labels_in(reader):
    """Returns each record's file name, the classes of its objects, and its labelled classes."""
    label_map = read_label_map(reader.label_map_path)
    names, index = label_map.names(), provenance.open_records([reader])
    parse = ExampleParser(
        label_map.ids_by_text(), mask_type="PNG_MASKS" if reader.load_instance_masks else None
    )
    rows = []
    for example in (parse(index.read(number)) for number in range(len(index))):
        objects = sorted(names[id_] for id_ in example.instances.classes)
        labelled = sorted(names[id_] for id_ in example.labelled_classes or names)
        rows.append((example.filename, " ".join(objects), " ".join(labelled)))
    return rows


def kinds_in(reader):
    return {(objects, labelled) for _, objects, labelled in labels_in(reader)}


def names_in(reader):
    return {name.partition("@")[0] for name, _, _ in labels_in(reader)}


@pytest.mark.parametrize(
    "options", [{}, {"task": "masks", "tile": 96}], ids=["boxes", "masks and tiles"]
)
def test_the_earlier_records_are_mixed_in_with_their_own_classes(options):
    first = begin_run(photos("old", range(10), CAT, DOG), "first", **options)
    new = photos("new", range(10, 20), ANT, classes=["ant", "cat", "dog"])
    second = begin_run(new, "second", weights="first")
    for reader in (second.train_input_reader, second.eval_input_reader[0]):
        assert kinds_in(reader) == {("cat dog", "cat dog"), ("ant", "ant")}
    assert names_in(first.train_input_reader) < names_in(second.train_input_reader)
    assert names_in(first.eval_input_reader[0]) < names_in(second.eval_input_reader[0])


def test_a_third_run_keeps_the_classes_of_both_after_the_first_is_deleted():
    begin_run(photos("old", range(5), CAT), "first")
    begin_run(photos("new", range(5, 10), DOG), "second", weights="first")
    shutil.rmtree("first")
    shutil.move("second", "renamed")
    third = begin_run(photos("newer", range(10, 15), ANT), "third", weights="renamed", model="nano")
    assert kinds_in(third.train_input_reader) == {(name, name) for name in ("cat", "dog", "ant")}


def test_new_labels_of_the_same_images_replace_only_their_own_classes():
    first = begin_run(photos("old", range(10), CAT, DOG), "first")
    second = begin_run(photos("new", range(10), ANT, DOG), "second", weights="first")
    assert kinds_in(second.train_input_reader) == {("cat", "cat"), ("ant dog", "ant dog")}
    assert names_in(second.eval_input_reader[0]) == names_in(first.eval_input_reader[0])


def test_images_that_were_removed_from_the_data_do_not_come_back():
    begin_run(photos("old", range(10), CAT), "first")
    second = begin_run(photos("new", range(7), CAT), "second", weights="first")
    assert names_in(second.train_input_reader) <= {f"{number}.jpg" for number in range(7)}


def test_a_few_new_images_fill_a_fair_share_of_the_batches():
    begin_run(photos("old", range(30), CAT), "first")
    reader = begin_run(
        photos("new", range(30, 33), ANT), "second", weights="first"
    ).train_input_reader
    assert list(reader.sample_from_datasets_weights) == pytest.approx([0.3, 0.7])


def test_labelled_classes_makes_the_new_images_background_for_an_old_class():
    begin_run(photos("old", range(5), CAT, DOG), "first")
    new = photos("new", range(5, 10), ANT)
    second = begin_run(new, "second", weights="first", labelled_classes="ant, Dog")
    assert ("ant", "ant dog") in kinds_in(second.train_input_reader)
    with pytest.raises(UserError, match="'dgo'"):
        begin_run(new, "third", weights="first", labelled_classes=["dgo"])


@pytest.mark.parametrize("fate", ["deleted", "prepared from other data", "another tile", "renamed"])
def test_a_class_that_cannot_be_kept_is_dropped_only_on_request(fate):
    begin_run(photos("old", range(5), CAT), "first")
    new, options = photos("new", range(5, 10), ANT), {"weights": "first"}
    if fate == "deleted":
        shutil.rmtree("first/data")
    elif fate == "prepared from other data":
        prepare(photos("other", range(20, 25), CAT), "first/data", Preparation())
    elif fate == "another tile":
        options["tile"] = 96
    else:
        new = photos("relabelled", range(5), ("ant", *CAT[1:]))
    with pytest.raises(UserError, match=r"'cat'.*drop_old_classes=True"):
        begin_run(new, "second", **options)
    second = begin_run(new, "second", drop_old_classes=True, **options)
    assert block_of(second).num_classes == 1
    assert kinds_in(second.train_input_reader) == {("ant", "ant")}


def test_lost_records_do_not_matter_if_the_new_data_has_every_class():
    begin_run(photos("old", range(5), CAT), "first")
    shutil.rmtree("first/data")
    second = begin_run(photos("new", range(5, 10), CAT, ANT), "second", weights="first")
    assert kinds_in(second.train_input_reader) == {("ant cat", "ant cat")}


def test_results_keep_the_users_category_ids_and_never_give_two_classes_one():
    def numbered(folder, first_id):
        path = Path(folder, "labels.json")
        text = path.read_text().replace('"category_id": 1', f'"category_id": {first_id}')
        path.write_text(text.replace('"id": 1, "name"', f'"id": {first_id}, "name"'))
        return folder

    first = begin_run(numbered(photos("old", range(5), CAT, DOG), 0), "first")
    assert dict(first.eval_config.category_ids) == {1: 0}
    second = begin_run(numbered(photos("new", range(5, 10), ANT), 7), "second", weights="first")
    assert dict(second.eval_config.category_ids) == {1: 0, 3: 7}
    third = begin_run(numbered(photos("clash", range(5, 10), ANT), 0), "third", weights="first")
    assert dict(third.eval_config.category_ids) == {1: 0}


def test_a_prepared_folder_keeps_its_task_tile_and_labelled_classes_under_another_model():
    begin_run(photos("old", range(5), CAT), "first", task="masks", tile=96)
    second = begin_run(photos("new", range(5, 10), ANT), "second", weights="first")
    third = begin_run("second/data", "third", model="nano")
    assert third.eval_config.tile_size == 96
    assert third.model.anchor_free.HasField("mask_head")
    assert kinds_in(third.train_input_reader) == kinds_in(second.train_input_reader)
    with pytest.raises(UserError, match="tile=0"):
        begin_run("second/data", "fourth", tile=0)


def test_mirroring_stops_with_the_first_class_that_a_mirror_changes():
    assert has_flips(begin_run(photos("old", range(5), CAT), "first"))
    new = photos("new", range(5, 10), ("left_paw", *ANT[1:]), ("right_paw", *DOG[1:]))
    assert not has_flips(begin_run(new, "second", weights="first"))
