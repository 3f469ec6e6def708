"""`predict` and `stream` take images in every form that programs hold them in."""

import io
import itertools
import weakref
from concurrent.futures import ThreadPoolExecutor

import av
import cv2
import numpy as np
import pytest
from PIL import Image

import object_detection
from object_detection import UserError
from object_detection._src.data import shapes
from object_detection._src.data.images.codec import decode_image
from tests.support.videos import write_video

SCENES = [shapes.draw_shapes("", np.random.default_rng(seed)) for seed in range(7, 13)]
PIXELS = [decode_image(scene.encoded) for scene in SCENES]


@pytest.fixture(scope="module")
def detector(demo_file):
    return object_detection.load(demo_file("float32.onnx"))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "in [1]").mkdir()
    for number, scene in enumerate(SCENES[:2]):
        (folder / f"{number}.jpg").write_bytes(scene.encoded)
    size = PIXELS[0].shape[1::-1]
    write_video(folder / "clip.avi", [cv2.resize(pixels, size) for pixels in PIXELS[2:5]], "ffv1")
    return folder


def test_bytes_files_and_opencvs_frames_give_the_same(detector, folder):
    encoded, bgr = SCENES[0].encoded, PIXELS[0][..., ::-1]
    with open(folder / "0.jpg", "rb") as file:
        results = detector.predict([encoded, bytearray(encoded), io.BytesIO(encoded), file])
    results += detector.predict([bgr, cv2.cvtColor(bgr.copy(), cv2.COLOR_BGR2BGRA)], channels="bgr")
    expected = detector.predict(PIXELS[0])
    for found in results:
        assert (
            np.array_equal(found.image, PIXELS[0]) and found.to_json() == expected.to_json() != "[]"
        )


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (io.StringIO("text"), {}, "'rb'"),
        (io.BytesIO(), {}, r"seek\(0\)"),
        ("clip.mp4", {}, "stream"),
        (b"no image", {}, "not an image"),
        (PIXELS[0], {"channels": "BRG"}, "must be 'rgb'"),
        (SCENES[0].encoded, {"channels": "bgr"}, "channels='bgr'.* arrays"),
        (Image.fromarray(PIXELS[0]), {"channels": "bgr"}, "channels='bgr'.* arrays"),
        (PIXELS[0], {"classes": "circel"}, "Did you mean 'circle'"),
        (PIXELS[0], {"classes": [0]}, "no class 0"),
        (PIXELS[0], {"classes": []}, "empty"),
    ],
    ids=itertools.count(),
)
def test_a_mistake_is_explained(image, options, message, detector):
    with pytest.raises(UserError, match=message):
        detector.predict(image, **options)


@pytest.mark.parametrize("classes", ["Circle", ["circle"], 1, np.array([1]), {1, "circle"}])
def test_classes_are_chosen_by_name_or_id(classes, detector):
    assert detector.names == {1: "circle", 2: "square", 3: "triangle"}
    assert detector.predict(PIXELS[0], classes=classes).names == ["circle", "circle"]
    assert "triangle" in detector.predict(PIXELS[0]).names


def test_a_folder_streams_its_images_and_frames_and_names_the_rest(detector, folder, capsys):
    (folder / "notes.txt").write_text("")
    (folder / "0 cut.jpg").write_bytes(SCENES[0].encoded[:300])
    results = list(detector.stream(folder))
    places = [("0.jpg", None), ("1.jpg", None), *(("clip.avi", frame) for frame in range(3))]
    assert [(each.path, each.frame) for each in results] == [
        (str(folder / a), b) for a, b in places
    ]
    for found, scene in zip(results, SCENES, strict=False):
        assert sorted(found[found.scores > 0.5].names) == sorted(scene.instances.names)
    assert np.array_equal(results[2].image, cv2.resize(PIXELS[2], PIXELS[0].shape[1::-1]))
    warnings = capsys.readouterr().err
    assert "notes.txt" in warnings and "0 cut.jpg" in warnings


def test_patterns_iterables_and_single_images_stream(detector, folder):
    def count(source):
        return sum(1 for _ in detector.stream(source))

    assert count(folder / "*.jpg") == count(folder.glob("*.jpg")) == 2
    assert count([PIXELS[0], folder / "clip.avi"]) == count(np.stack([PIXELS[0]] * 4)) == 4
    assert count(PIXELS[0]) == count(SCENES[0].encoded) == count(io.BytesIO(SCENES[0].encoded)) == 1


def test_an_endless_source_is_held_one_image_at_a_time(detector):
    stream = detector.stream(itertools.cycle(PIXELS))
    seen = [weakref.ref(found.image) for found in itertools.islice(stream, 20)]
    assert sum(image() is not None for image in seen) <= 1


def test_a_camera_is_opened_by_number_and_released(detector, folder, monkeypatch):
    opened, real = [], av.open

    def camera(device, **options):
        opened.append(real(str(folder / ("clip.avi" if "0" in device else "none.avi"))))
        return opened[-1]

    monkeypatch.setattr(av, "open", camera)
    for found in detector.stream(0):
        assert len(opened[0].streams) == 1 and (found.path, found.frame) == (None, 0)
        break
    assert len(opened[0].streams) == 0  # As in a closed container.
    with pytest.raises(UserError, match="Camera 1 cannot be opened"):
        next(detector.stream(1))


def test_a_wrong_source_is_refused_before_the_first_frame(detector, folder):
    (folder / "empty").mkdir()
    for source, message in (("empty", "no images"), ("*.png", "matches no file")):
        with pytest.raises(UserError, match=message):
            detector.stream(folder / source)
    with pytest.raises(UserError, match=r"channels='bgr'.* arrays"):
        detector.stream(folder, channels="bgr")
    with pytest.raises(UserError, match="type float"):
        detector.stream(0.5)


@pytest.mark.parametrize("name", ["float32.tflite", "float32.onnx", "raw.onnx", "checkpoint"])
def test_threads_get_their_own_results(name, demo, demo_file):
    detector = object_detection.load(demo if name == "checkpoint" else demo_file(name))
    with ThreadPoolExecutor(4) as pool:
        results = [found.to_json() for found in pool.map(detector.predict, PIXELS * 8)]
    assert results == [found.to_json() for found in detector.predict(PIXELS)] * 8
