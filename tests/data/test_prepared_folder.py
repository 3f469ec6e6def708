"""A prepared folder stays whole, can be moved, and knows when it is out of date."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from object_detection._src.api.training import preparation as preparing
from object_detection._src.api.training.resumed_data import check_resumed_data
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.data.records.freshness import check_prepared
from object_detection._src.recipes.options import Preparation
from tests.support.datasets import CAT, DOG, IMAGE, coco, picture, prepared, voc, write_tree

PHOTOS = {f"{n}.jpg": IMAGE for n in range(5)} | {f"{n}.xml": voc(CAT) for n in range(5)}
MASK_MODEL = "mask_rcnn_inception_v2_coco_2018_01_28"


@pytest.fixture
def prepare(shell):
    write_tree(Path("data"), PHOTOS)
    return lambda *flags, out="out": shell.run(verbs.main, "prepare", "data", "--out", out, *flags)


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_refusal_or_a_full_disk_leaves_the_earlier_output(prepare, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    prepare().succeeds("Images: 5 found, 5 used", "inventory.jsonl")
    before = contents("out")
    prepare("--model", MASK_MODEL).refuses("needs a polygon")
    monkeypatch.setattr("object_detection._src.data.records.shards.write_records", full_disk)
    prepare().ends(1, "No space left")
    assert contents("out") == before


def test_only_our_own_shards_are_removed(prepare, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("object_detection._src.data.records.shards._SHARD_BYTES", 1)
        prepare().succeeds()
    write_tree(Path("out"), {"train-00000-of-00009.record": "mine", "label_map.pbtxt": "edited"})
    prepare().succeeds("label_map.pbtxt.orig")
    assert sorted(path.name for path in Path("out").glob("train-*")) == [
        "train-00000-of-00001.record",
        "train-00000-of-00009.record",
    ]
    assert Path("out/label_map.pbtxt.orig").read_text() == "edited"


def test_the_inventory_lies_beside_the_records(prepare):
    write_tree(Path("data"), {"9.jpg": IMAGE})
    prepare().succeeds("Images: 6 found, 5 used, 1 left out (no annotation: 1)")
    lines = map(json.loads, Path("out/inventory.jsonl").read_text().splitlines())
    assert [(Path(x["path"]).name, x["reason"]) for x in lines if not x["used"]] == [
        ("9.jpg", "no annotation")
    ]


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_folder_reads_its_own_records(move, prepare):
    prepare().succeeds()
    move("out", "moved [1]")
    reader = read_pipeline("moved [1]/pipeline.config", Findings()).config.train_input_reader
    paths = [reader.label_map_path, *reader.tf_record_input_reader.input_path]
    assert {Path(path).parent for path in paths} == {Path("moved [1]").absolute()}


def test_changed_labels_are_noticed_and_a_touched_file_is_not(prepare, caplog):
    prepare().succeeds()
    prepare(out="data").succeeds()
    os.utime("data/0.xml", (0, 0))
    for folder in ("out", "data"):
        check_prepared(os.path.abspath(folder))
    assert "have changed" not in caplog.text
    write_tree(Path("data"), {"0.xml": voc(DOG)})
    with pytest.raises(UserError, match=r"changed.*object-detection prepare"):
        check_prepared(os.path.abspath("data"))
    check_prepared(os.path.abspath("out"))
    assert "The older records are used" in caplog.text
    prepare(out="data").succeeds("Images: 5 found")


def test_prepared_records_can_be_prepared_elsewhere(prepare, shell):
    prepare().succeeds()
    shell.run(verbs.main, "prepare", "out", "--out=out").refuses("out holds the input records")
    shell.run(verbs.main, "prepare", "out", "--out=other").succeeds("TFRecord, for 5 images")


def test_a_run_notices_changed_masks(tmp_path):
    def data_with(polygon):
        labels = coco({"a.jpg": [CAT]})
        labels["annotations"][0]["segmentation"] = [polygon]
        return str(write_tree(tmp_path / "data", {"a.jpg": IMAGE, "x.json": labels}))

    out, options = str(tmp_path / "out"), Preparation(model=MASK_MODEL)
    preparing.prepare(data_with([10, 20, 50, 20, 50, 60]), out, options)
    check_resumed_data(data_with([10, 20, 50, 20, 50, 60]), out, options, read_manifest(out))
    with pytest.raises(UserError, match="overwrite=True"):
        check_resumed_data(data_with([10, 20, 10, 60, 50, 60]), out, options, read_manifest(out))


def test_records_keep_areas_and_tell_namesakes_apart(shell):
    labels = coco({f"train/{name}/0.jpg": [CAT] for name in "ab"} | {"val/0.jpg": [CAT]})
    labels["annotations"][0] |= {"area": 300, "iscrowd": 1}
    images = {image["file_name"]: IMAGE for image in labels["images"]}
    write_tree(Path("data"), images | {"x.json": labels})
    shell.run(verbs.main, "prepare", "data", "--out=out").succeeds()
    examples = prepared(Path("out"))[0]
    assert sorted(example.instances.weights[0] for example in examples.values()) == [0, 1, 1]
    assert {name: (e.source_id, e.instances.areas[0]) for name, e in examples.items()} == {
        "train/a/0.jpg": ("train/a/0.jpg", 300),
        "train/b/0.jpg": ("train/b/0.jpg", 0),
        "0.jpg": ("0.jpg", 0),
    }


def test_avif_is_stored_as_jpeg_and_tiny_objects_are_named(shell):
    tiny = ("cat", 0, 0, 6, 6)
    write_tree(Path("data"), {"a.avif": picture(0, (2000, 2000), "AVIF"), "a.xml": voc(tiny)})
    shell.run(verbs.main, "prepare", "data", "--out=out", "--tile=0").succeeds(
        "1 of 1 training objects"
    )
    assert prepared(Path("out"))[0]["a.avif"].encoded_image.startswith(b"\xff\xd8")


@pytest.mark.parametrize(("side", "tile"), [(12, 320), (200, 0)])
def test_tiles_are_the_default_where_most_objects_would_vanish(side, tile, tmp_path):
    objects = [("cat", x, 100, x + side, 100 + side) for x in (0, 400)] + [("cat", 0, 0, 10, 10)]
    write_tree(tmp_path / "data", {"a.jpg": picture(0, (1600, 1200)), "a.xml": voc(*objects)})
    path = preparing.prepare(str(tmp_path / "data"), str(tmp_path / "out"), Preparation()).path
    assert read_pipeline(path, Findings()).config.eval_config.tile_size == tile
