import shutil
import subprocess
import sys

import pytest

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base.findings import Findings
from object_detection._src.cli import verbs
from object_detection._src.models.anchor_free import presets
from tests.support import datasets, records
from tests.support.datasets import prepared


def config_in(folder):
    return read_pipeline(str(folder / "pipeline.config"), Findings()).config


@pytest.fixture
def data(shell):
    return datasets.shapes_as_csv(shell.folder / "data", 20)


@pytest.mark.parametrize(
    ("name", "flags", "counts", "classes"),
    [
        ("raccoon", [], (160, 40), ["raccoon"]),
        ("bccd", [], (205, 87), ["Platelets", "RBC", "WBC"]),
        ("bccd", ["--train_split=trainval"], (292, 72), ["Platelets", "RBC", "WBC"]),
        ("strawberry", [], (971, 87), ["R_strawberry", "people"]),
    ],
)
def test_real_data_sets_keep_their_splits(name, flags, counts, classes, shared, shell):
    out = shell.folder / "out"
    shell.run(
        verbs.main, "prepare", shared / "datasets" / name, "--out", out, "--weights=none", *flags
    ).succeeds()
    assert tuple(len(prepared(out, split)[0]) for split in ("train", "eval")) == counts
    assert list(prepared(out)[1].values()) == classes


def test_a_drawn_split_keeps_copies_together_and_the_users_files_alone(data, shell, monkeypatch):
    rows = (data / "labels.csv").read_text().split("\n")
    for number in range(20):
        shutil.copy(data / f"{number}.jpg", data / f"copy{number}.jpg")
    (data / "labels.csv").write_text("\n".join([*rows, *(f"copy{row}" for row in rows[1:])]))
    before = {path: path.read_bytes() for path in data.iterdir()}
    monkeypatch.setattr("object_detection._src.data.records.shards._SHARD_BYTES", 50_000)
    drawn = []
    for _ in range(2):  # The second time, its own output lies among the data.
        shell.run(verbs.main, "prepare", data, "--out", data / "out").succeeds(
            "CSV, for 40 images\n"
        )
        drawn.append(set(prepared(data / "out", "eval")[0]))
    assert drawn[0] == drawn[1] and len(drawn[0]) == 8 and len(prepared(data / "out")[0]) == 40
    assert {f"copy{name}" for name in drawn[0] if name[0] != "c"} < drawn[0]
    assert len(config_in(data / "out").train_input_reader.tf_record_input_reader.input_path) > 1
    assert {path: path.read_bytes() for path in before} == before


def test_splits_whose_images_share_their_names(shell):
    for seed, split in enumerate(("train", "valid", "test")):
        for kind, content in (
            ("images", records.encoded(seed=seed)),
            ("labels", f"{seed} .5 .5 .5 .5".encode()),
        ):
            (folder := shell.folder / "data" / kind / split).mkdir(parents=True)
            (folder / ("1.jpg" if kind == "images" else "1.txt")).write_bytes(content)
    shell.run(verbs.main, "prepare", "data", "--out=out").succeeds(
        "training on train, evaluating on val"
    )
    example = prepared(shell.folder / "out", "eval")[0]["1.jpg"]
    assert example.encoded_image == records.encoded(seed=1) and example.instances.classes == [2]
    shell.run(verbs.main, "prepare", "data", "--out=out", "--eval_split=tset").refuses("'test'")


def test_nothing_of_the_users_is_replaced(data, shell):
    shell.run(verbs.main, "prepare", data, "--out=out").succeeds()
    (shell.folder / "out/pipeline.config").write_text("# mine")
    shell.run(verbs.main, "prepare", data, "--out=out").succeeds("pipeline.config.orig")
    assert (shell.folder / "out/pipeline.config.orig").read_text() == "# mine"
    (shell.folder / "pipeline.config").write_text("# mine")
    shell.run(verbs.main, "prepare", data, "--out=.").refuses("would be replaced")


def test_small_objects_get_a_larger_input_of_the_images_shape(shell):
    sizes = []
    for side in (400, 30):
        (folder := shell.folder / str(side)).mkdir()
        (folder / "a.jpg").write_bytes(records.encoded(600, 1200))
        (folder / "a.csv").write_text(
            f"filename,class,xmin,ymin,xmax,ymax\na.jpg,x,0,0,{side},{side}"
        )
        flags = "--model=small", "--out", folder / "out"
        shell.run(verbs.main, "prepare", folder, *flags).succeeds("too few")
        size = config_in(folder / "out").model.anchor_free.image_resizer.fixed_shape_resizer
        assert size.width / size.height == pytest.approx(2, abs=0.35)
        sizes.append(size.width)
    assert sizes[1] >= 1.8 * sizes[0]


@pytest.mark.parametrize(("limit", "is_few"), [(500, True), (10, False)])
def test_few_objects_are_augmented_more(data, shell, monkeypatch, limit, is_few):
    monkeypatch.setattr(presets, "_FEW_OBJECTS", limit)
    shell.run(verbs.main, "prepare", data, "--out=out", "--model=small").succeeds()
    zoom, *rest = config_in(shell.folder / "out").train_config.data_augmentation_options
    assert zoom.random_zoom.min_scale == pytest.approx(0.6 if is_few else 0.75)
    assert any(option.HasField("random_adjust_saturation") for option in rest) == is_few


def test_prepare_never_imports_tensorflow(data, shell, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    script = (
        "import sys; from object_detection._src.cli.verbs import main; "
        "sys.exit(main(sys.argv[1:]) or 'tensorflow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "prepare", data, "--out=out"], check=True)
    assert config_in(shell.folder / "out").model.owl_vit.num_classes == 3
