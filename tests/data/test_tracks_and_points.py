"""CVAT's video tracks, and Label Studio's keypoints."""

import pytest

from object_detection import UserError
from tests.support.datasets import IMAGE, read, write_tree

SIZE = "<original_size><width>100</width><height>80</height></original_size>"


def box(frame, x, *, outside=0, occluded=0, keyframe=1):
    return (
        f'<box frame="{frame}" outside="{outside}" occluded="{occluded}" keyframe="{keyframe}" '
        f'xtl="{x}" ytl="10" xbr="{x + 20}" ybr="30"/>'
    )


def video(*tracks, task="<size>6</size>"):
    body = "".join(f'<track id="{n}" label="cat">{each}</track>' for n, each in enumerate(tracks))
    return {"x.xml": f"<annotations><meta><job>{task}</job>{SIZE}</meta>{body}</annotations>"}


def frames(numbers, name="images/frame_{:06d}.PNG"):
    return {name.format(number): IMAGE for number in numbers}


@pytest.fixture
def read_files(tmp_path):
    def run(contents):
        return read(write_tree(tmp_path, contents), for_training=False, with_keypoints=True)

    return run


def left_edges(result):
    return [[each[1] for each in objects] for _, objects in sorted(result.objects.items())]


@pytest.mark.parametrize(
    "images", [frames(range(6)), frames(range(1, 7)), frames(range(1, 7), "clip/{}.jpg")]
)
def test_a_track_moves_between_keyframes_and_leaves_where_it_is_outside(images, read_files):
    track = box(0, 10) + box(2, 30, occluded=1) + box(3, 30, outside=1) + box(4, 70)
    assert left_edges(read_files(video(track) | images)) == [[10], [20], [30], [], [70], [70]]


def test_a_track_with_every_frame_ends_at_its_last_shape(read_files):
    result = read_files(video(box(1, 10) + box(2, 12, keyframe=0)) | frames(range(6)))
    assert left_edges(result) == [[], [10], [12], [], [], []]


def test_frames_that_were_not_in_the_task_are_not_labelled(read_files):
    task = (
        "<start_frame>2</start_frame><stop_frame>6</stop_frame><frame_filter>step=2</frame_filter>"
    )
    result = read_files(video(box(2, 10) + box(6, 50), task=task) | frames(range(9)))
    assert list(result.objects) == list(frames([2, 4, 6]))
    assert left_edges(result) == [[10], [30], [50]]


def test_polygons_move_unless_their_points_do_not_correspond(read_files):
    track = (
        '<polygon frame="0" points="10,10;30,10;20,30"/><polygon frame="2" points="30,10;50,10;'
        '40,30"/><polygon frame="4" points="60,10;80,10;80,30;60,30"/>'
    )
    result = read_files(video(track) | frames(range(5)))
    assert list(result.objects) == list(frames([0, 1, 2, 4]))
    assert left_edges(result) == [[10], [20], [30], [60]]
    assert "x.xml" in result.warnings


def test_a_skeletons_keypoints_move(read_files):
    skeleton = (
        '<skeleton frame="{}"><points label="nose" points="{},10"/>'
        '<points label="tail" occluded="1" points="50,40"/></skeleton>'
    )
    track = skeleton.format(0, 10) + skeleton.format(2, 30)
    (shape,) = read_files(video(track) | frames([1])).data_set.samples[0].shapes
    assert shape.keypoints == (("nose", 10, 20), ("tail", 40, 50))
    assert shape.occluded_keypoints == {"tail"}


def test_a_skeletons_keypoints_may_be_tracks_of_their_own(read_files):
    track = (
        '<skeleton frame="0"/><track label="nose"><points frame="0" points="10,10"/></track>'
        '<track label="tail"><points frame="0" points="50,40"/></track>'
    )
    (shape,) = read_files(video(track) | frames([0])).data_set.samples[0].shapes
    assert shape.keypoints == (("nose", 10, 10), ("tail", 40, 50))


def test_a_video_without_frames_says_how_to_extract_them(read_files):
    with pytest.raises(UserError, match="ffmpeg"):
        read_files(video(box(0, 10)) | {"clip.mp4": b""})


def point(id_, name, x):
    return {"id": id_, "value": {"x": x, "y": 50, "width": 0.5, "keypointlabels": [name]}}


def rectangle(id_, x):
    value = {"x": x, "y": 10, "width": 60, "height": 80, "rectanglelabels": ["cat"]}
    return {"id": id_, "value": value}


def relation(start, end):
    return {"type": "relation", "from_id": start, "to_id": end, "direction": "right"}


POINTS = [point("n", "nose", 40), point("t", "tail", 50)]
MORE_POINTS = [point("n2", "nose", 70), point("t2", "tail", 90)]
NEAR = [("nose", 0.4), ("tail", 0.5)]


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([rectangle("a", 0), relation("n", "t")], [NEAR]),
        (
            [rectangle("a", 0), rectangle("b", 30), relation("b", "n"), relation("t", "n")],
            [[], NEAR],
        ),
        ([], [NEAR]),
        (
            [*MORE_POINTS, relation("n", "t"), relation("t2", "n2")],
            [NEAR, [("nose", 0.7), ("tail", 0.9)]],
        ),
    ],
    ids=["in a box", "related to one of two boxes", "no box", "no box, two skeletons"],
)
def test_label_studios_points_find_their_objects(results, expected, read_files):
    task = {"data": {"image": "a.jpg"}, "annotations": [{"result": POINTS + results}]}
    (sample,) = read_files({"a.jpg": IMAGE, "x.json": [task]}).data_set.samples
    assert [[(name, x) for name, _, x in shape.keypoints] for shape in sample.shapes] == expected
