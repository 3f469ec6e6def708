"""No training image, and no copy or neighbouring frame of one, is chosen for evaluation."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from object_detection import UserError, convert
from object_detection._src.artifacts.training_images import TrainingImages
from object_detection._src.data.splits import near_copies
from object_detection._src.data.splits.choice import SeenImages, as_training_images, key_of
from tests.support.datasets import CAT, DOG, IMAGE, picture, read, table, write_tree


def encoded(image, **options):
    image.save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def scene(seed, size=(100, 80)):
    return Image.open(io.BytesIO(picture(seed, size)))


def panning(seed, count, step):
    """Returns the frames of a camera that moves `step` pixels between two of them."""
    cells = np.random.default_rng(seed).integers(0, 256, (3, 3 + count * step // 30, 3), np.uint8)
    panorama = Image.fromarray(cells).resize((100 + count * step, 80))
    return [encoded(panorama.crop((n * step, 0, n * step + 100, 80))) for n in range(count)]


def folder_of(path, images, labels=None):
    labels = dict.fromkeys(images, (CAT,)) | (labels or {})
    return write_tree(path, images | {"labels.csv": table(labels)})


def training_of(result):
    return {sample.path for sample in result.data_set.training}


def test_copies_of_training_images_are_left_out_of_the_users_validation_split(tmp_path):
    images = {f"train/{n}.jpg": picture(n, (400, 320)) for n in range(3)}
    images["val/same.jpg"] = images["train/0.jpg"]
    images["val/saved_again.jpg"] = encoded(scene(1, (400, 320)).resize((200, 160)), quality=50)
    images["val/other.jpg"] = IMAGE
    halved = {"val/saved_again.jpg": [("cat", 5, 10, 25, 30)]}
    result = read(folder_of(tmp_path, images, halved))
    assert result.evaluation == {"val/other.jpg"}
    assert len(training_of(result)) == 3
    assert "val/same.jpg" in result.warnings


def test_a_fixed_cameras_pictures_with_objects_elsewhere_are_no_copies(tmp_path):
    images, labels = {}, {}
    for number, split in enumerate(["train", "train", "val"]):
        image, box = scene("yard", (800, 640)), (100 + 200 * number, 300, 108 + 200 * number, 308)
        ImageDraw.Draw(image).rectangle(box, "white")
        images[f"{split}/{number}.jpg"] = encoded(image)
        labels[f"{split}/{number}.jpg"] = [("bird", *box)]
    assert read(folder_of(tmp_path, images, labels)).evaluation == {"val/2.jpg"}


def test_a_validation_split_that_is_the_training_split_gives_way_to_a_drawn_one(tmp_path):
    images = {f"{split}/{n}.jpg": picture(n) for split in ("train", "val") for n in range(10)}
    result = read(folder_of(tmp_path, images))
    assert len(result.evaluation) == 2
    assert result.evaluation | training_of(result) == {f"train/{n}.jpg" for n in range(10)}
    with pytest.raises(UserError, match="--eval_split"):
        read(tmp_path, eval_split="val")


@pytest.mark.parametrize(
    ("name", "step"),
    [("{clip}_{lot}.jpg", 1), ("{clip}_IMG_{n}.jpg", 6), ("{clip}_frame_{n:04d}.jpg", 60)],
    ids=["alike in any order", "alike and consecutive", "by name alone"],
)
def test_a_clips_frames_stay_on_one_side(name, step, tmp_path):
    images = {}
    for seed, clip in enumerate("abcde"):
        for n, frame in enumerate(panning(seed, 8, step)):
            images[name.format(clip=clip, n=n, lot="qxtmzkrw"[n])] = frame
    result = read(folder_of(tmp_path, images))
    (held_out,) = {path[0] for path in result.evaluation}
    assert result.evaluation == {path for path in images if path[0] == held_out}


def test_one_long_clip_is_cut_by_time_with_a_gap(tmp_path):
    images = {f"frame{n}.jpg": frame for n, frame in enumerate(panning(0, 100, 2))}
    result = read(folder_of(tmp_path, images))
    held_out, trained = (
        np.array([int(path[5:-4]) for path in side])
        for side in (result.evaluation, training_of(result))
    )
    assert len(trained) == 80 and 10 <= len(held_out) < 20
    assert np.ptp(held_out) < 20
    assert np.abs(held_out[:, None] - trained).min() > 1


@pytest.mark.parametrize("seed", range(5))
def test_a_drawn_split_has_every_class_that_can_be_spared(seed, tmp_path):
    images = {f"{n}.jpg": picture(f"{seed} {n}") for n in range(20)}
    labels = dict.fromkeys(images, ()) | {"0.jpg": [CAT], "1.jpg": [CAT], "2.jpg": [DOG]}
    result = read(folder_of(tmp_path, images, labels))
    assert [result.objects[path] for path in result.evaluation if result.objects[path]] == [[CAT]]


def test_a_draw_from_more_photos_keeps_the_earlier_sides(tmp_path):
    first = read(folder_of(tmp_path / "few", {f"{n}.jpg": picture(n) for n in range(20)}))
    seen = SeenImages(
        as_training_images(first.data_set.training),
        frozenset(map(key_of, first.data_set.evaluation)),
    )
    more = folder_of(tmp_path / "more", {f"{n}.jpg": picture(n) for n in range(40)})
    second = read(more, seen=seen)
    assert len(second.evaluation) == 8
    assert first.evaluation < second.evaluation
    assert training_of(first) < training_of(second)


def test_a_finished_model_is_scored_on_its_training_images_only_on_request(tmp_path):
    first = read(folder_of(tmp_path, {f"{n}.jpg": IMAGE for n in range(10)}))
    as_exported = TrainingImages.from_keys_text(
        as_training_images(first.data_set.training).keys_as_text()
    )
    scoring = {"for_training": False, "seen": SeenImages(as_exported)}
    assert read(tmp_path, **scoring).evaluation == first.evaluation
    assert len(read(tmp_path, eval_split="all", **scoring).evaluation) == 10
    for path in first.evaluation:
        (tmp_path / path).unlink()
    with pytest.raises(UserError, match="--eval_split all"):
        read(tmp_path, **scoring)


def test_copies_are_found_among_more_images_than_are_compared_in_pairs():
    generator = np.random.default_rng(0)
    originals = generator.integers(8, 248, (3000, 4, 4, 4)).repeat(4, axis=1).repeat(4, axis=2)
    originals[..., 3] = 1
    copies = originals[::10].copy()
    copies[..., :3] += generator.integers(-8, 9, copies[..., :3].shape)
    queries = np.concatenate([copies[:100], originals[2900:]]).astype(np.uint8)
    found = near_copies.has_match(queries, originals[:2900].astype(np.uint8), near_copies.COPY)
    assert found.tolist() == [True] * 100 + [False] * 100


def test_a_clip_that_is_converted_to_yolo_keeps_the_gap_around_its_drawn_frames(tmp_path):
    images = {f"frame{n}.jpg": frame for n, frame in enumerate(panning(0, 100, 2))}
    data = folder_of(tmp_path / "clip", images)
    convert(data, "yolo", tmp_path / "out")
    written = {path.name for path in (tmp_path / "out/images/train").iterdir()}
    assert written == training_of(read(data))
