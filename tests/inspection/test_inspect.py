"""What `inspect` finds and writes. test_page.py opens the page."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import object_detection
from object_detection import UserError
from object_detection._src.cli import verbs
from object_detection._src.inspection import outliers
from tests.support.color_detector import scoring, write_color_detector
from tests.support.datasets import CAT, DOG, IMAGE, picture, read, table, voc, write_tree, yolo


def pets(folder, count=4, **more):
    contents = {}
    for number in range(count):
        split = "val" if number == 0 else "train"
        contents |= {f"{split}/{number}.jpg": IMAGE, f"{split}/{number}.xml": voc(CAT, DOG)}
    return write_tree(folder, contents | more)


def cases_with(found, text):
    return [case for finding in found.findings for case in finding.cases if text in case]


def test_a_stray_class_is_traced_to_its_image(tmp_path):
    stray = {"train/odd.jpg": IMAGE, "train/odd.xml": voc(("bishop", 1, 1, 30, 30))}
    found = object_detection.inspect(pets(tmp_path / "data", 12, **stray), tmp_path / "out")
    assert found.class_counts == {"bishop": 1, "cat": 12, "dog": 12}
    (finding,) = found.findings
    assert [case.split(": ")[0] for case in finding.cases] == ["train/odd.jpg"]
    assert "bishop" in finding.cases[0]


def test_renamed_classes_are_counted_together(tmp_path):
    found = object_detection.inspect(pets(tmp_path / "data"), tmp_path, rename_classes="dog=cat")
    assert found.class_counts == {"cat": 8}


def test_doubtful_boxes_and_classes_that_training_lacks_are_named(tmp_path):
    more = {
        "train/tiny.xml": voc(("cat", 5, 5, 7, 30)),
        "train/twice.xml": voc(CAT, ("dog", 10, 20, 50, 61)),
        "val/new.xml": voc(("bird", 1, 1, 30, 30)),
    }
    more |= {name.replace(".xml", ".jpg"): IMAGE for name in more}
    found = object_detection.inspect(pets(tmp_path / "data", **more), tmp_path / "out")
    named = [[case.split(": ")[0] for case in finding.cases] for finding in found.findings]
    assert sorted(named) == [["train/tiny.jpg"], ["train/twice.jpg"], ["val/new.jpg"]]


def test_near_copies_across_splits_come_first(tmp_path):
    more = {
        "train/a.jpg": picture("a"),
        "train/b.jpg": picture("a"),
        "train/c.jpg": picture("c"),
        "val/c2.png": picture("c", kind="PNG"),
    }
    more |= {f"{name[:-4]}.xml": voc(CAT) for name in more}
    found = object_detection.inspect(pets(tmp_path / "data", **more), tmp_path / "out")
    assert found.near_copies == [["train/c.jpg", "val/c2.png"], ["train/a.jpg", "train/b.jpg"]]


def test_every_file_that_is_left_out_has_its_reason(tmp_path):
    more = {f"train/bare{number}.jpg": IMAGE for number in range(7)}
    more |= {"train/bad.jpg": b"junk", "train/lost.xml": voc(CAT), "notes.md": "Hello"}
    found = object_detection.inspect(pets(tmp_path / "data", **more), tmp_path / "out")
    assert found.left_out.keys() == more.keys()
    assert found.left_out["train/lost.xml"] == "image missing"
    assert len(cases_with(found, "bare")) == 7
    assert len(cases_with(found, "train/bad.jpg: unknown image format")) == 1


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ({"train/0.jpg": IMAGE, "train/0.xml": voc(("cat", 1, 1, 900, 900))}, "0.xml"),
        ({"train/0.jpg": IMAGE, "train/0.xml": voc(CAT)[:-30]}, "0.xml"),
        ({"label_map.pbtxt": "item { id: 1 name: 'cat' }"}, "dog"),
    ],
)
def test_data_that_training_refuses_is_shown_with_its_error(tmp_path, more, named):
    data = pets(tmp_path / "data", **more)
    with pytest.raises(UserError):
        read(data)
    found = object_detection.inspect(data, tmp_path / "out")
    assert found.findings[0].is_error and named in str(found.findings[0])
    assert found.class_counts["dog"] == 4


def test_the_chosen_splits_decide_what_is_left_out(tmp_path):
    data = pets(tmp_path / "data", **{"test/a.jpg": IMAGE, "test/a.xml": voc(CAT)})
    found = object_detection.inspect(data, tmp_path / "out", eval_split="test")
    assert found.left_out.keys() == {"val/0.jpg", "val/0.xml"}
    with pytest.raises(UserError, match="tset"):
        object_detection.inspect(data, tmp_path / "out", eval_split="tset")


def test_nothing_is_written_if_there_is_nothing_to_show(tmp_path):
    (tmp_path / "empty").mkdir()
    for name in ("empty", "absent"):
        with pytest.raises(UserError, match=name):
            object_detection.inspect(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_inspection_within_the_data_is_not_read_as_data(tmp_path):
    before = read(pets(tmp_path))
    first = object_detection.inspect(tmp_path, tmp_path / "seen")
    (tmp_path / "seen/.written_by_object_detection").rename(tmp_path / ".moved")
    second = object_detection.inspect(tmp_path, tmp_path / "seen", overwrite=True)
    assert (second.num_images, second.findings) == (first.num_images, first.findings) == (4, [])
    after = read(tmp_path)
    assert (after.objects, after.warnings) == (before.objects, before.warnings)


def test_only_unchanged_output_is_replaced_or_removed(tmp_path):
    out = tmp_path / "out"
    object_detection.inspect(pets(tmp_path / "many", 40), out)
    (out / "previews/images-2.js").write_text("mine")
    object_detection.inspect(pets(tmp_path / "few"), out)
    assert sorted(path.name for path in out.glob("*/images-*")) == ["images-0.js", "images-2.js"]
    (out / "index.html").write_text("mine")
    with pytest.raises(UserError, match=r"index\.html"):
        object_detection.inspect(tmp_path / "few", out)
    assert (out / "index.html").read_text() == "mine"


def test_the_command_reads_an_archive_without_tensorflow(tmp_path):
    archive = shutil.make_archive(str(tmp_path / "data"), "zip", pets(tmp_path / "data"))
    program = (
        "import sys; from object_detection._src.cli.verbs import main\n"
        "assert main(sys.argv[1:]) == 0 and not {'tensorflow', 'matplotlib'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", program, "inspect", archive, f"--out={tmp_path / 'out'}"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "4 images with 8 boxes" in printed and str(tmp_path / "out" / "index.html") in printed


def test_a_notebook_shows_the_summary_and_the_path_as_text(tmp_path, capsys):
    found = object_detection.inspect(pets(tmp_path / "data"), tmp_path / "a&b", verbose=False)
    assert "4 images" in found._repr_html_() and "a&amp;b" in found._repr_html_()
    assert capsys.readouterr().out == ""


def test_an_object_of_another_class_is_the_oddest():
    rng = np.random.default_rng(0)
    colors = np.repeat([[200, 40, 40], [40, 40, 200]], 30, axis=0)
    patches = colors[:, None, None] + rng.integers(-40, 40, (60, 24, 24, 3))
    classes = np.repeat([1, 2], 30)
    classes[[7, 41]] = 2, 1
    descriptors = outliers.describe(patches.astype(np.uint8), rng.uniform(0.1, 0.3, (60, 2)))
    assert set(np.argsort(outliers.outlier_scores(descriptors, classes))[-2:]) == {7, 41}


def write_scored_images(folder, scores_by_name):
    folder.mkdir(exist_ok=True)
    for seed, (name, scores) in enumerate(scores_by_name.items()):
        scoring(seed=seed, **scores).resize((100, 80), Image.NEAREST).save(folder / name)


def rows_of(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_missing_box_heads_the_table_and_names_stay_text(tmp_path):
    cat, dog = ("=cat", 10, 8, 40, 32), ("dog", 50, 40, 90, 72)
    objects = {f"{number}.png": [cat, dog] for number in range(6)} | {"=1+1.png": [dog]}
    write_scored_images(tmp_path, {name: {"cat": 0.9, "dog": 0.9} for name in objects})
    (tmp_path / "labels.csv").write_text(table(objects))
    model = write_color_detector(tmp_path / "model.onnx", names={1: "=cat", 2: "dog", 3: "bird"})
    found = object_detection.inspect(tmp_path, tmp_path / "out", model=model)
    assert (found.label_errors[0].image, found.label_errors[0].kind) == ("=1+1.png", "missing box")
    rows = rows_of(tmp_path / "out/label_errors.csv")
    assert len(rows) == len(found.label_errors)
    expected = {"image": "'=1+1.png", "model_sees": "'=cat", "labelled_as": ""}
    expected |= {"model_left": "10.0", "model_top": "8.0", "model_right": "40.0"}
    assert rows[0].items() >= expected.items()
    # A table in which the user has ticked rows off is no longer ours, but it holds no labels.
    with open(tmp_path / "out/label_errors.csv", "a") as file:
        file.write("\n")
    assert read(tmp_path).objects["=1+1.png"] == [dog]


def test_a_folder_without_labels_is_ranked_for_labelling(tmp_path):
    scores = {"empty.png": {}, "unsure.png": {"cat": 0.45, "dog": 0.5}}
    write_scored_images(tmp_path / "data", scores)
    shutil.copy(tmp_path / "data/unsure.png", tmp_path / "data/unsure_again.png")
    model = write_color_detector(tmp_path / "model.onnx")
    out = tmp_path / "out"
    assert verbs.main(["inspect", str(tmp_path / "data"), f"--out={out}", f"--model={model}"]) == 0
    ranked = [row["image"] for row in rows_of(out / "to_label.csv")]
    assert ranked == ["unsure.png", "empty.png", "unsure_again.png"]
    assert not (out / "label_errors.csv").exists()


def test_several_sources_and_arrays_are_told_apart(tmp_path):
    image = np.asarray(scoring(cat=1))
    arrays = object_detection.Dataset.from_arrays(
        [image], [[[1, 1, 3, 30]]], [["bird"]], box_format="xyxy"
    )
    sources = [pets(tmp_path / "pets", **{"train/bare.jpg": IMAGE}), arrays]
    found = object_detection.inspect(sources, tmp_path / "out")
    assert found.class_counts == {"bird": 1, "cat": 4, "dog": 4}
    assert found.left_out == {"pets/train/bare.jpg": "no annotation"}
    assert all(case.startswith(("arrays/", "<arrays>")) for case in cases_with(found, "bird"))
    assert len(cases_with(found, "2x29")) == 1
    assert not cases_with(found, "which has")  # The arrays have no split, but are trained on.


@pytest.mark.skipif(sys.platform == "win32", reason="A drive cannot be in the middle of a path.")
def test_a_subfolder_that_repeats_the_datas_own_path_keeps_its_name(tmp_path):
    """As in /data/train/data/, where the data is mounted at /data."""
    name = f"train{tmp_path}/data/notes.md"
    found = object_detection.inspect(pets(tmp_path / "data", **{name: "Hello"}), tmp_path / "out")
    assert found.left_out.keys() == {name}


@pytest.mark.parametrize(
    ("contents", "data"),
    [
        ({"photos/a.jpg": IMAGE}, "photos"),
        ({"photos/a.xml": voc(CAT)}, "photos"),
        ({"labels/a.xml": voc(CAT), "images/a.jpg": IMAGE, "images/b.jpg": IMAGE}, "labels"),
    ],
)
def test_the_page_does_not_name_the_folders_above_the_data(tmp_path, contents, data):
    home = write_tree(tmp_path / "alice", contents)
    object_detection.inspect(home / data, home / "out")
    assert "alice" not in (home / "out/index.html").read_text("utf-8")


def all_text(out):
    return "".join(path.read_text("utf-8") for path in out.rglob("*.*") if path.is_file())


def previewed_images(out):
    script = (out / "previews/images-0.js").read_text()
    return json.loads(script[script.index("[") : script.rindex("]") + 1])


@pytest.mark.parametrize(
    ("out", "link"),
    [("alice/out", "../data/train/1.jpg"), ("alice/data/out", "../train/1.jpg"), ("out", "")],
)
def test_a_link_to_an_original_names_no_folder_above_the_data(tmp_path, out, link):
    object_detection.inspect(pets(tmp_path / "alice/data"), tmp_path / out)
    assert previewed_images(tmp_path / out)[0].get("original", "") == link
    assert "alice" not in all_text(tmp_path / out)


@pytest.mark.skipif(sys.platform == "win32", reason="Symbolic links need a privilege.")
def test_the_target_of_a_symbolic_link_is_not_named(tmp_path):
    (tmp_path / "data").symlink_to(pets(tmp_path / "alice/data"))
    object_detection.inspect(tmp_path / "data", tmp_path / "out")
    assert previewed_images(tmp_path / "out")[0]["original"] == "../data/train/1.jpg"


def test_files_far_from_the_data_yaml_are_shown_without_private_folders(tmp_path):
    far = tmp_path / "alice smith/pets"
    (far / "images").mkdir(parents=True)
    for split in ("train", "val"):
        names = [f"{split}{number}.png" for number in range(4)]
        write_scored_images(far / "images" / split, {name: {"cat": 0.9} for name in names})
        labels = {f"labels/{split}/{name[:-4]}.txt": yolo(DOG) for name in names[:3]}
        write_tree(far, labels)
    settings = f"path: {far}\ntrain: images/train\nval: images/val\nnames: [cat, dog]"
    project = write_tree(tmp_path / "work/project", {"data.yaml": settings})
    model = write_color_detector(tmp_path / "model.onnx")
    out = project / "out"
    object_detection.inspect(project / "data.yaml", out, model=model, unlabelled_images="skip")
    assert "alice" not in all_text(out) and "smith" not in all_text(out)
    assert ".../images/train/train0.png" in (out / "index.html").read_text("utf-8")
    assert rows_of(out / "label_errors.csv")[0]["annotation_files"].startswith(".../labels/")


def test_a_second_inspection_removes_the_tables_that_it_does_not_write(tmp_path, capsys):
    data = pets(tmp_path / "data", **{"train/bare.jpg": IMAGE})
    model = write_color_detector(tmp_path / "model.onnx")
    out = tmp_path / "out"
    object_detection.inspect(data, out, model=model)
    assert (out / "to_label.csv").exists()
    (data / "train/bare.jpg").unlink()
    object_detection.inspect(data, out, model=model)
    assert [path.name for path in out.glob("*.csv")] == ["label_errors.csv"]
    (out / "label_errors.csv").write_text("mine")
    capsys.readouterr()
    object_detection.inspect(data, out, verbose=False)
    assert (out / "label_errors.csv").read_text() == "mine"
    assert "label_errors.csv" in capsys.readouterr().err


def test_an_ignore_region_for_every_class_is_drawn_once(tmp_path):
    objects = voc(("__ignore__", 0, 0, 30, 15), CAT, DOG, ("bird", 1, 40, 3, 70))
    data = write_tree(tmp_path / "data", {"a.jpg": IMAGE, "a.xml": objects})
    object_detection.inspect(data, tmp_path / "out")
    marks = previewed_images(tmp_path / "out")[0]["marks"]
    assert [mark["text"] for mark in marks] == ["ignored region", "cat", "dog", "bird"]
    assert "[[0,[3]]]" in (tmp_path / "out/index.html").read_text("utf-8")  # The tiny box's row.


def test_the_execution_options_reach_the_model_or_are_refused(tmp_path, capsys):
    data = pets(tmp_path / "data")
    model = write_color_detector(tmp_path / "model.onnx")
    command = ["inspect", str(data), f"--out={tmp_path / 'out'}"]
    assert verbs.main([*command, f"--model={model}", "--device=cpu", "--batch_size=2"]) == 0
    assert verbs.main([*command, f"--model={model}", "--batch_size=0"]) != 0
    assert "--batch_size" in capsys.readouterr().err
    for unaffected in (None, object_detection.load(model)):
        with pytest.raises(UserError, match="device"):
            object_detection.inspect(data, tmp_path / "out", model=unaffected, device="cpu")
