import io
import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import object_detection
from object_detection import Dataset, UserError
from object_detection._src.api.datasets.dataset import as_source
from object_detection._src.api.training.preparation import prepare
from object_detection._src.api.training.resumed_data import check_resumed_data
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.data.images.codec import decode_image
from tests.support.datasets import CAT, DOG, IMAGE, picture, prepared, read, voc, write_tree

XYXY = [[10, 20, 50, 60], [60, 10, 90, 40]]
XYWH = [[10, 20, 40, 40], [60, 10, 30, 30]]
NAMES = ["cat", "dog"]


def pixels(seed, size=(100, 80)):
    return decode_image(picture(seed, size)).copy()


def of_arrays(count=1, boxes=XYXY, labels=NAMES, **keywords):
    images = [pixels(number) for number in range(count)]
    keywords.setdefault("box_format", "xyxy")
    return Dataset.from_arrays(images, [boxes] * count, [labels] * count, **keywords)


def two_masks():
    masks = np.zeros((2, 80, 100), bool)
    masks[0, 20:60, 10:30] = True
    masks[1, 10:25, 60:90] = True
    return masks


def prepare_in(out, data, **options):
    prepare(as_source(data), str(out), {"model": "nano", **options})
    return out


def test_a_folder_has_a_length_classes_splits_and_samples(tmp_path, monkeypatch, capsys):
    files = {"train/a.xml": voc(CAT, DOG), "train/b.xml": voc(DOG), "val/c.xml": voc(CAT)}
    write_tree(tmp_path / "data", files | {f"{name[:-4]}.jpg": IMAGE for name in files})
    monkeypatch.chdir(tmp_path)
    data = Dataset("data", rename_classes={"dog": "puppy"})
    monkeypatch.chdir("data")
    assert (len(data), data.classes, data.splits) == (3, ["cat", "puppy"], {"train": 2, "val": 1})
    assert [sample.path for sample in data] == ["train/a.jpg", "train/b.jpg", "val/c.jpg"]
    assert data[0].names == ["cat", "puppy"] and data[-1].splits == ("val",)
    np.testing.assert_allclose(data[0].xyxy, XYXY)
    assert data[0].masks is None and data[0].keypoints is None
    assert read(data).evaluation == {"val/c.jpg"}
    assert capsys.readouterr() == ("", "")


def test_each_data_set_in_a_list_keeps_its_own_options(tmp_path):
    folder = write_tree(tmp_path, {"a.jpg": IMAGE, "a.xml": voc(CAT, DOG)})
    swapped = Dataset(folder, rename_classes="cat=dog,dog=cat")
    both = Dataset([swapped, of_arrays()], classes="cat")
    np.testing.assert_allclose([sample.xyxy[0] for sample in both], XYXY[::-1])


@pytest.mark.parametrize(
    ("box_format", "boxes"),
    [
        ("xyxy", XYXY),
        ("xywh", XYWH),
        ("cxcywh", [[30, 40, 40, 40], [75, 25, 30, 30]]),
        ("yxyx", [[20, 10, 60, 50], [10, 60, 40, 90]]),
    ],
)
def test_each_box_format_gives_the_same_boxes_in_either_unit(box_format, boxes):
    sides = [80, 100] * 2 if box_format == "yxyx" else [100, 80] * 2
    in_pixels = of_arrays(boxes=boxes, box_format=box_format)
    in_fractions = of_arrays(boxes=np.divide(boxes, sides), box_format=box_format, normalized=True)
    np.testing.assert_allclose([in_pixels[0].xyxy, in_fractions[0].xyxy], [XYXY, XYXY])


def test_ids_are_named_by_a_list_from_zero_or_by_a_dict():
    assert of_arrays(labels=[1, 0], class_names=NAMES)[0].names == ["dog", "cat"]
    data = of_arrays(labels=np.array([7.0, 7.0]), class_names={7: "dog", 3: "cat"})
    assert data.classes == NAMES and data[0].names == ["dog", "dog"]


@pytest.mark.parametrize(
    ("keywords", "named"),
    [
        ({"boxes": np.divide(XYXY, 100)}, "normalized=True"),
        ({"normalized": True}, "normalized=True"),
        ({"boxes": XYWH, "count": 2}, "'xywh'"),
        ({"box_format": "xywh", "count": 2}, "'xyxy'"),
        ({"box_format": "coco"}, "cxcywh"),
        ({"boxes": [[1, 2, 30, 40, 0.9]] * 2}, r"image 0.*\[2, 5\]"),
        ({"boxes": [[1, 2, np.nan, 40]] * 2}, "NaN"),
        ({"labels": ["cat"]}, "2 boxes, but 1 label"),
        ({"labels": [0.9, 0.5]}, "0.9"),
        ({"labels": [1, 2], "class_names": NAMES}, "class id 2"),
        ({"masks": [np.ones((2, 100, 80))]}, r"\[100, 80\]"),
        ({"masks": [two_masks() * 0.4]}, "threshold"),
        ({"masks": []}, "`masks` has 0"),
        ({"keypoints": [np.ones((2, 3, 2))], "keypoint_names": ["a"]}, "keypoint_names"),
        ({"split": ["train", "val"]}, "`split`"),
        ({"count": 0}, "no images"),
    ],
)
def test_arrays_that_would_be_misread_are_refused(keywords, named):
    with pytest.raises(UserError, match=named):
        of_arrays(**keywords)


def test_masks_keypoints_and_pixels_reach_the_records_unchanged(tmp_path):
    points = [[[15, 30, 2], [0, 0, 0]], [[70, 20, 1], [80, 30, 2]]]
    noise = np.random.default_rng(0).integers(0, 256, (80, 100, 3), np.uint8)
    data = Dataset.from_sequence(
        [
            {
                "image": noise,
                "boxes": XYXY,
                "labels": NAMES,
                "masks": two_masks(),
                "keypoints": points,
            }
        ],
        box_format="xyxy",
        keypoint_names=["nose", "tail"],
        channels="bgr",
    )
    expected_points = [[[30 / 80, 0.15], [np.nan] * 2], [[0.25, 0.7], [30 / 80, 0.8]]]
    np.testing.assert_allclose(data[0].keypoints, expected_points)
    np.testing.assert_array_equal(data[0].masks, two_masks())
    (example,) = prepared(prepare_in(tmp_path, data, task="masks"), masks="PNG_MASKS")[0].values()
    np.testing.assert_array_equal(decode_image(example.encoded_image), noise[..., ::-1])
    np.testing.assert_array_equal(example.decode_instances(80, 100).masks, two_masks())


def test_a_torchvision_item_keeps_its_keypoints_in_place():
    target = {"boxes": XYXY, "labels": NAMES, "keypoints": [[[0, 0, 0], [50, 40, 1]]] * 2}
    (sample,) = Dataset.from_sequence([(pixels(0), target)], box_format="xyxy")
    np.testing.assert_array_equal(sample.keypoints[0], [[np.nan, np.nan], [0.5, 0.5]])


def test_a_sample_shows_its_labels_in_a_notebook():
    image = np.zeros((400, 500, 3), np.uint8)
    data = Dataset.from_arrays([image], [[[100, 100, 300, 300]]], [["cat"]], box_format="xyxy")
    shown = np.asarray(Image.open(io.BytesIO(data[0]._repr_png_())))
    assert shown[200, 99:102].any() and not shown[200, 110:290].any()


def test_images_in_memory_are_checked_split_and_kept_from_leaking(capsys):
    images = [pixels(0), pixels(1), pixels(1, (150, 120)), pixels(2), b"no image"]
    images += [pixels(number) for number in range(3, 30)]
    boxes = [[XYXY[0], XYXY[0]]] * len(images)
    boxes[2] = np.multiply(boxes[2], 1.5)
    splits = ["train", "train", "validation", "validation"] + ["train"] * 28
    labels = [["cat", "cat"]] * len(images)
    data = Dataset.from_arrays(images, boxes, labels, box_format="xyxy", split=splits)
    assert "000004.png" in capsys.readouterr().err
    result = read(data)
    assert result.evaluation == {"000003.png"} and "000002.png" in result.warnings
    assert result.objects["000000.png"] == [CAT]


class Lazy:
    def __init__(self, length, side):
        self.length = length
        self.side = side
        self.shift = 0

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        image = np.full((self.side, self.side, 3), index + self.shift, np.uint8)
        return image, XYXY, NAMES


def test_a_lazy_sequence_is_never_held_in_memory():
    tracemalloc.start()
    try:
        data = Dataset.from_sequence(Lazy(60, 400), box_format="xyxy")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * 400 * 400 * 3
    assert data[41].image[0, 0, 0] == 41


def test_an_image_that_changes_between_loads_is_refused():
    items = Lazy(1, 100)
    data = Dataset.from_sequence(items, box_format="xyxy")
    items.shift = 1
    with pytest.raises(UserError, match="image 0 has changed"):
        data[0]


def test_resuming_takes_equal_arrays_and_refuses_one_changed_pixel(tmp_path):
    out = str(prepare_in(tmp_path, of_arrays(3)))
    check_resumed_data(as_source(of_arrays(3)), out, {}, read_manifest(out))
    images = [pixels(number) for number in range(3)]
    images[1][0, 0, 0] ^= 1
    changed = Dataset.from_arrays(images, [XYXY] * 3, [NAMES] * 3, box_format="xyxy")
    with pytest.raises(UserError, match="other images"):
        check_resumed_data(as_source(changed), out, {}, read_manifest(out))


def test_a_folder_does_not_resume_a_run_on_its_renamed_data_set(tmp_path):
    folder = write_tree(tmp_path / "data", {"a.jpg": IMAGE, "a.xml": voc(CAT, DOG)})
    out = str(prepare_in(tmp_path / "out", Dataset(folder, classes="cat")))
    check_resumed_data(as_source(Dataset(folder, classes="cat")), out, {}, read_manifest(out))
    with pytest.raises(UserError, match="other images"):
        check_resumed_data(str(folder), out, {}, read_manifest(out))


@pytest.mark.parametrize("is_in_memory", [False, True])
def test_supervision_gives_rgb_images_names_and_masks(tmp_path, monkeypatch, is_in_memory):
    supervision = pytest.importorskip("supervision")
    paths = [str(tmp_path / name) for name in ("a.png", "empty.png")]
    found = supervision.Detections(np.array(XYXY, float), two_masks(), class_id=np.array([1, 0]))
    annotations = dict(zip(paths, [found, supervision.Detections.empty()], strict=True))
    theirs = supervision.DetectionDataset(NAMES, paths, annotations)
    if is_in_memory:  # As older versions allow. OpenCV's arrays are BGR.
        monkeypatch.setattr(theirs, "_get_image", lambda path: pixels(0)[..., ::-1])
    else:
        for path in paths:
            Image.fromarray(pixels(0)).save(path)
    first, second = Dataset.from_supervision(theirs)
    assert (first.path, first.names, second.names) == ("a.png", ["dog", "cat"], [])
    np.testing.assert_array_equal(first.image, pixels(0))
    np.testing.assert_array_equal(first.masks, two_masks())
    assert len(Dataset(theirs)) == 2


@pytest.fixture
def hugging_face(monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    return pytest.importorskip("datasets")


def hub_split(library, seed, *, is_list_of_dicts):
    box = library.List(library.Value("float32"))
    label = library.ClassLabel(names=["bird", *NAMES])
    feature = {"bbox": library.List(box), "category": library.List(label)}
    objects = [{"bbox": XYWH, "category": [1, 2]}, {"bbox": [], "category": []}]
    if is_list_of_dicts:
        feature = library.List({"bbox": box, "category": label})
        objects = [[{"bbox": XYWH[0], "category": 1}, {"bbox": XYWH[1], "category": 2}], []]
    images = [{"bytes": picture(f"{seed}{number}"), "path": None} for number in range(2)]
    features = library.Features({"image": library.Image(), "objects": feature})
    return library.Dataset.from_dict({"image": images, "objects": objects}, features)


@pytest.mark.parametrize("is_list_of_dicts", [False, True])
def test_hugging_face_gives_splits_names_and_the_files_own_bytes(
    hugging_face, is_list_of_dicts, tmp_path
):
    names = ("train", "validation")
    splits = {
        name: hub_split(hugging_face, name, is_list_of_dicts=is_list_of_dicts) for name in names
    }
    data = Dataset.from_hugging_face(hugging_face.DatasetDict(splits), box_format="xywh")
    assert (data.classes, data.splits) == (["bird", *NAMES], {"train": 2, "val": 2})
    assert [sample.names for sample in data] == [NAMES, []] * 2
    np.testing.assert_allclose(data[2].xyxy, XYXY)
    examples, _ = prepared(prepare_in(tmp_path, data), "eval")
    assert examples["000002.jpg"].encoded_image == picture("validation0")


def test_hugging_face_is_never_read_without_its_box_format(hugging_face):
    with pytest.raises(UserError, match="box_format"):
        Dataset(hub_split(hugging_face, 0, is_list_of_dicts=False))


def test_the_manuals_examples_print_what_it_says(hugging_face, shell, monkeypatch, capsys):
    pytest.importorskip("supervision")
    images = [f"photos/train/{number}" for number in range(160)]
    images += [f"photos/val/{number}" for number in range(160, 200)]
    files = {f"{image}.jpg": IMAGE for image in [*images, "street/0"]}
    files |= {f"{image}.xml": voc(CAT, DOG) for image in images}
    write_tree(shell.folder, files | {"street/0.xml": voc(("car", *CAT[1:]), DOG)})
    hub_split(hugging_face, 0, is_list_of_dicts=False).save_to_disk("saved")
    # Training needs TensorFlow. `tests/api/test_prepared_runs.py` trains on a `Dataset`.
    monkeypatch.setattr(object_detection, "fit", lambda *_, **__: None, raising=False)
    page = (Path(__file__).parents[2] / "docs" / "datasets.md").read_text(encoding="utf-8")
    program = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    names = {}
    exec(program, names)
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", program)
    assert names["data"][0].names == NAMES


@pytest.mark.parametrize(
    ("given", "written"),
    [([[0, 1], [1, 2]], [[0, 1], [1, 2]]), ([[0, 1], [1, 1]], [[0, 2], [2, 2]])],
    ids=["coco", "torchvision"],
)
def test_the_visibility_of_keypoints_is_converted(given, written, tmp_path):
    points = [[[[20, 30, first], [30, 40, second]]] for first, second in given]
    data = of_arrays(2, XYXY[:1], ["cat"], keypoints=points)
    object_detection.convert(data, "coco", tmp_path / "out")
    (path,) = (tmp_path / "out").rglob("*.json")
    annotations = json.loads(path.read_text())["annotations"]
    assert [annotation["keypoints"][2::3] for annotation in annotations] == written
