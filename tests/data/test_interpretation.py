"""Data with one reading is read so. Data with two is refused, and the named flag settles it."""

import json

import pytest

from object_detection._src.base.errors import UserError
from object_detection._src.config.label_map import label_map_text, parse_label_map
from object_detection._src.data.ingest.reading_options import ReadingOptions
from tests.support.datasets import CAT, DOG, IMAGE, coco, labelme, read, voc, write_tree, yolo

NAMES = {"classes.txt": "cat\ndog"}
RLE = {"size": [80, 100], "counts": [820, *[40] * 79, 4020]}  # Fills the box of CAT.
OTHER_CAT = ("cat", *DOG[1:])


@pytest.fixture
def read_files(tmp_path):
    def run(contents, *, with_keypoints=False, earlier_classes=None, **options):
        write_tree(tmp_path, {"a.jpg": IMAGE} | contents)
        return read(
            tmp_path,
            for_training=False,
            with_keypoints=with_keypoints,
            earlier_classes=earlier_classes,
            reading=ReadingOptions(**options),
        )

    return run


def coco_with(*annotations):
    """Takes pairs of an object and further fields of its annotation."""
    content = coco({"a.jpg": [each for each, _ in annotations]})
    for item, (_, fields) in zip(content["annotations"], annotations, strict=True):
        item.update(fields)
    return content


def sized(size, *objects):
    declared = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return {"a.xml": voc(*objects).replace("<filename>", f"{declared}<filename>")}


def named(*classes):
    return {"a.xml": voc(*((name, 10 * i, 0, 10 * i + 9, 9) for i, name in enumerate(classes)))}


def crowds_of(result):
    return [(s.name, s.is_crowd) for s in result.data_set.evaluation[0].shapes]


PAINTED = {"iscrowd": 1, "segmentation": RLE}
CVAT = {"attributes": {"occluded": False}}
CROWDS = {
    "beside single objects": (PAINTED, OTHER_CAT, True),
    "painted in cvat": (PAINTED | CVAT, OTHER_CAT, False),
    "marked in cvat": (
        PAINTED | {"attributes": {"occluded": 0, "is_crowd": True}},
        OTHER_CAT,
        True,
    ),
    "all of a class is painted": (PAINTED, DOG, False),
    "only a box": ({"iscrowd": 1}, DOG, True),
    "ignore": ({"ignore": 1}, OTHER_CAT, True),
    "ignore, painted in cvat": (PAINTED | CVAT | {"ignore": True}, DOG, True),
}


@pytest.mark.parametrize("case", CROWDS)
def test_a_crowd_is_told_from_a_painted_object(case, read_files):
    fields, other, is_crowd = CROWDS[case]
    result = read_files({"x.json": coco_with((CAT, fields), (other, {}))})
    assert crowds_of(result) == [("cat", is_crowd), (other[0], False)]
    assert f"Objects: 2 found, {2 - is_crowd} used" in result.notes


def test_mostly_crowds_need_the_flag(read_files):
    second = ("cat", 0, 0, 9, 9)
    contents = {"x.json": coco_with((CAT, PAINTED), (second, PAINTED), (OTHER_CAT, {}))}
    with pytest.raises(UserError, match="--crowds"):
        read_files(contents)
    assert [c for _, c in crowds_of(read_files(contents, crowds="objects"))] == [False] * 3
    assert [c for _, c in crowds_of(read_files(contents, crowds="ignore"))] == [True, True, False]


def test_data_with_nothing_to_learn_is_refused(read_files):
    with pytest.raises(UserError, match="--crowds objects"):
        read_files({"x.json": coco_with((CAT, {"iscrowd": 1}))})


def test_an_ignore_region_holds_for_every_class_and_is_none(read_files):
    result = read_files({"a.json": labelme(CAT, DOG, ("__ignore__", 0, 0, 9, 9))})
    assert result.data_set.names == {1: "cat", 2: "dog"}
    assert crowds_of(result) == [("cat", False), ("dog", False), ("cat", True), ("dog", True)]
    assert result.objects["a.jpg"] == [("cat", 0, 0, 9, 9), CAT, ("dog", 0, 0, 9, 9), DOG]
    assert "Objects: 3 found, 2 used" in result.notes


def test_reserved_labels_in_a_class_list_keep_the_numbers_of_the_rest(read_files):
    classes = ("__ignore__", "_background_", "cat")
    result = read_files({"classes.txt": "\n".join(classes), "a.txt": yolo(CAT, classes=classes)})
    assert result.data_set.names == {1: "cat"} and result.objects == {"a.jpg": [CAT]}


ONE_READING = {
    "made smaller": (sized((200, 160), ("cat", 20, 40, 100, 120)), [CAT]),
    "made larger": (sized((50, 40), ("cat", 5, 10, 25, 30)), [CAT]),
    "a false size": (sized((32, 32), CAT), [CAT]),
    "swapped sides": (sized((80, 100), DOG), [DOG]),
    "corners without a header": ({"x.csv": "a.jpg,60,10,90,40,dog"}, [DOG]),
    "sizes without a header": ({"x.csv": "a.jpg,10,20,8,50,cat"}, [("cat", 10, 20, 18, 70)]),
    "corners by the polygon": (
        {"x.json": coco_with((DOG, {"bbox": DOG[1:], "segmentation": [[60, 10, 90, 10, 90, 40]]}))},
        [DOG],
    ),
    "a doubled box": (NAMES | {"a.txt": yolo(CAT, DOG, ("cat", 10.1, 20, 50, 60))}, [CAT, DOG]),
    "two specks that round to one box": (
        {"a.xml": voc(("cat", 9.6, 20, 11, 22), ("cat", 10.4, 20, 11.4, 22))},
        [("cat", 9.6, 20, 11, 22), ("cat", 10.4, 20, 11.4, 22)],
    ),
    "a doubled box in two spellings": ({"a.xml": voc(CAT, ("Cat", *CAT[1:]))}, [CAT]),
    "two outlines in one box": (
        NAMES | {"a.txt": "0 .1 .25 .5 .25 .5 .75\n0 .1 .25 .1 .75 .5 .75"},
        [CAT, CAT],
    ),
    "polygons by the yaml file": (
        {"d.yaml": "names: [cat]", "a.txt": "0 .5 .4 .6 .6 .4 .6"},
        [("cat", 40, 32, 60, 48)],
    ),
}


@pytest.mark.parametrize("case", ONE_READING)
def test_one_reading_is_taken(case, read_files):
    contents, objects = ONE_READING[case]
    assert read_files(contents).objects == {"a.jpg": objects}


TWO_READINGS = {
    "boxes that fit both sizes": (
        sized((200, 160), CAT),
        "resized_images",
        {"scale": [("cat", 5, 10, 25, 30)], "keep": [CAT]},
    ),
    "stretched or cropped": (
        sized((400, 160), ("cat", 40, 40, 200, 120)),
        "resized_images",
        {"scale": [CAT]},
    ),
    "no header": (
        {"x.csv": "a.jpg,10,20,50,60,cat"},
        "box_format",
        {"xyxy": [CAT], "xywh": [("cat", 10, 20, 60, 80)]},
    ),
    "x and y": (
        {"x.csv": "file,class,x,y,w,h\na.jpg,cat,30,40,40,40"},
        "box_format",
        {"cxcywh": [CAT], "xywh": [("cat", 30, 40, 70, 80)]},
    ),
    "a corrected file": (
        NAMES | {"a.xml": voc(CAT, DOG), "a.txt": yolo(CAT)},
        "format",
        {"voc": [CAT, DOG], "yolo": [CAT]},
    ),
    "a polygon or a pose": (
        NAMES | {"a.txt": "0 .5 .4 .6 .6 .4 .6"},
        "format",
        {"yolo_segment": [("cat", 40, 32, 60, 48)], "yolo_pose": [("cat", 20, 8, 80, 56)]},
    ),
    "symbols": (
        named("Co", "CO"),
        "similar_classes",
        {
            "merge": [("CO", 0, 0, 9, 9), ("CO", 10, 0, 19, 9)],
            "keep": [("CO", 10, 0, 19, 9), ("Co", 0, 0, 9, 9)],
        },
    ),
}


@pytest.mark.parametrize("case", TWO_READINGS)
def test_two_readings_are_settled_by_the_flag_that_is_named(case, read_files):
    contents, option, readings = TWO_READINGS[case]
    with pytest.raises(UserError) as refusal:
        read_files(contents)
    for value, objects in readings.items():
        assert f"--{option} {value}" in str(refusal.value)
        assert read_files(contents, **{option: value}).objects == {"a.jpg": objects}


def test_polygons_keypoints_and_areas_follow_a_resized_image(read_files):
    fields = {"segmentation": [[20, 40, 100, 40, 100, 120]], "keypoints": [40, 60, 2], "area": 400}
    content = coco_with((("cat", 20, 40, 100, 120), fields))
    content["images"][0] |= {"width": 200, "height": 160}
    (shape,) = read_files({"x.json": content}, with_keypoints=True).data_set.evaluation[0].shapes
    assert shape.outline == [[10, 20, 50, 20, 50, 60]]
    assert (shape.keypoints, shape.area) == ((("1", 30, 20),), 100)


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        (["Cat", "cat", "cat", "c\u0430t"], ["cat"]),
        (["Traffic_Light", "traffic\xa0light", "traffic light"], ["traffic light"]),
        (["traffic\xa0light"], ["traffic light"]),
        (["p", "P"], ["P", "p"]),
    ],
)
def test_spellings_of_one_class_are_merged(spellings, classes, read_files):
    assert list(read_files(named(*spellings)).data_set.names.values()) == classes


@pytest.mark.parametrize(
    ("earlier", "spellings", "ids"),
    [
        (["dog", "cat"], ["Cat"], {"Cat": 2}),
        (["p"], ["P"], {"P": 2}),
        (["cat", "Cat"], ["cat", "Cat"], {"cat": 1, "Cat": 2}),
    ],
)
def test_spellings_meet_an_earlier_run(earlier, spellings, ids, read_files):
    label_map = parse_label_map(label_map_text(dict(enumerate(earlier, 1))), "run")
    assert read_files(named(*spellings), earlier_classes=label_map).data_set.ids == ids


@pytest.mark.parametrize(
    ("labelled", "empty_files", "choice", "backgrounds"),
    [
        (9, 0, None, 1),
        (5, 0, None, 0),
        (9, 1, None, 1),
        (5, 0, "background", 5),
        (9, 1, "skip", 0),
    ],
)
def test_only_a_few_missing_yolo_files_mean_background(
    labelled, empty_files, choice, backgrounds, read_files
):
    stems = "abcdefghij"
    contents = NAMES | {f"{stem}.jpg": IMAGE for stem in stems}
    contents |= {f"{stem}.txt": yolo(CAT) for stem in stems[:labelled]}
    contents |= {f"{stem}.txt": "" for stem in stems[:empty_files]}
    result = read_files(contents, unlabelled_images=choice)
    assert list(result.objects.values()).count([]) == backgrounds


@pytest.mark.parametrize("with_keypoints", [False, True])
def test_a_keypoints_file_adds_to_its_instances_file(with_keypoints, read_files):
    keypoints = coco_with((CAT, {"keypoints": [30, 40, 2]}))
    keypoints["categories"] = [{"id": 1, "name": "cat", "keypoints": ["nose"]}]
    contents = {"instances.json": coco({"a.jpg": [CAT, DOG]}), "keypoints.json": keypoints}
    result = read_files(contents, with_keypoints=with_keypoints)
    assert result.objects == {"a.jpg": [CAT, DOG]}
    points = {shape.name: shape.keypoints for shape in result.data_set.evaluation[0].shapes}
    assert points == {"cat": (("nose", 40, 30),) if with_keypoints else (), "dog": ()}
    assert "Objects: 3 found, 2 used" in result.notes


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("68,8,27,11,1,4,0,0", "VisDrone"),
        ("Cat 10.5 20.5 50.0 60.0", "no known format"),
    ],
)
def test_another_format_is_not_blamed_as_yolo(row, words, read_files):
    with pytest.raises(UserError, match=words):
        read_files({"labels/a.txt": row})


def test_category_ids_are_the_users_own(read_files):
    content = json.dumps(coco({"a.jpg": [CAT]})).replace('"id": 2', '"id": 7')
    assert read_files({"x.json": content}).data_set.category_ids == {1: 1, 2: 7}
    swapped = {"b.jpg": IMAGE, "y.json": coco({"b.jpg": [DOG]}, ("dog", "cat"))}
    assert read_files(swapped).data_set.category_ids == {}


def test_a_format_that_is_not_there_is_named(read_files):
    with pytest.raises(UserError, match="--format coco"):
        read_files({"a.xml": voc(CAT)}, format="coco")
