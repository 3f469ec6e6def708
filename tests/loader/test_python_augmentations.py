"""`fit(augmentations=...)`: functions on arrays, and Albumentations pipelines."""

import contextlib
import functools
import itertools
import os
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from object_detection import UserError
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.assembly.python_augmentations import (
    check_same_augmentations,
    record_augmentations,
)
from object_detection._src.base.findings import Findings
from object_detection._src.loader.array_sample import ArraySample
from object_detection._src.loader.custom.augmenter import Augmenter
from object_detection._src.loader.custom.functions import as_augmentations
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.structures.instances import Instances

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
import albumentations as A  # noqa: N812

SIZE = np.array([80, 120])
# In pixels, y first. The object of class n is bright in channel n - 1, and the crowd in channel 2.
BOXES = np.array([[10, 8, 40, 44], [44, 60, 76, 110]])
CROWD = np.array([4, 70, 30, 116])
CROWD_CLASSES = [True, False]
FLIP_ORDER = [1, 0]


def scene(count=2, details=True):
    """Rectangles with masks, and with a left and a right keypoint. The left one is on 200."""
    image = np.zeros((*SIZE, 3), np.uint8)
    masks = np.zeros((count, *SIZE), np.uint8)
    keypoints = np.zeros((count, 2, 2))
    for index, (top, left, bottom, right) in enumerate(BOXES[:count]):
        image[top:bottom, left:right, index] = 255
        image[top:bottom, left : (left + right) // 2, index] = 200
        masks[index, top:bottom, left:right] = 1
        keypoints[index] = [[top + 12, left + 8], [top + 12, right - 8]] / SIZE
    image[CROWD[0] : CROWD[2], CROWD[1] : CROWD[3], 2] = 255
    image.flags.writeable = False
    instances = Instances(BOXES[:count] / np.tile(SIZE, 2), np.arange(1, count + 1))
    if details:
        instances = replace(instances, masks=masks, keypoints=keypoints)
    regions = IgnoredRegions(CROWD[np.newaxis] / np.tile(SIZE, 2), np.array([CROWD_CLASSES]))
    return ArraySample(image, instances, regions)


def augmenter(given):
    return Augmenter(as_augmentations(given), FLIP_ORDER)


def extent(pixels):
    rows, columns = np.nonzero(pixels)
    return [rows.min(), columns.min(), rows.max() + 1, columns.max() + 1]


def assert_labels_fit(result):
    size = np.tile(result.image.shape[:2], 2)
    for index, label in enumerate(result.instances.classes):
        bright = result.image[..., label - 1] > 100
        assert result.instances.boxes[index] * size == pytest.approx(extent(bright), abs=1.01)
        if result.instances.masks is not None:
            assert extent(result.instances.masks[index]) == pytest.approx(extent(bright), abs=1)
    crowd = result.image[..., 2] > 100
    if crowd.any():
        assert result.ignored.boxes[0] * size == pytest.approx(extent(crowd), abs=1.01)
        assert result.ignored.classes.tolist() == [CROWD_CLASSES]


def under_keypoints(result):
    """Returns each object's own channel at its keypoints."""
    places = (result.instances.keypoints * result.image.shape[:2]).astype(int)
    channels = result.instances.classes[:, np.newaxis] - 1
    return result.image[places[..., 0], places[..., 1], channels].tolist()


def mirror(sample, rng):
    width = sample.image.shape[1]
    sample.image = sample.image[:, ::-1]
    sample.xyxy[:, [0, 2]] = width - sample.xyxy[:, [2, 0]]
    sample.masks = sample.masks[..., ::-1]
    sample.keypoints[..., 0] = width - sample.keypoints[..., 0]
    sample.keypoints = sample.keypoints[:, sample.keypoint_flip_order]
    return sample


def test_a_function_moves_boxes_masks_keypoints_and_ignored_regions():
    result = augmenter(mirror)(scene(), 0, 0)
    assert np.array_equal(result.image, scene().image[:, ::-1])
    assert result.instances.classes.tolist() == [1, 2]
    assert_labels_fit(result)
    assert under_keypoints(result) == [[255, 200]] * 2


def test_a_function_may_write_into_its_sample_and_drop_objects():
    def erase_first(sample, rng):
        sample.image[..., 0] = 0
        return sample[sample.classes != 1]

    original = scene()
    original = original._replace(instances=replace(original.instances, weights=np.array([1, 0.5])))
    result = augmenter(erase_first)(original, 0, 0)
    assert result.instances.classes.tolist() == [2]
    assert result.instances.weights.tolist() == [0.5]
    assert_labels_fit(result)


def test_what_a_crop_cuts_off_is_clipped_or_dropped():
    def crop(sample, rng):
        return replace(sample, image=sample.image[:, :30], masks=sample.masks[..., :30])

    result = augmenter(crop)(scene(), 0, 0)
    assert result.instances.classes.tolist() == [1]
    assert not len(result.ignored.boxes)
    assert np.isnan(result.instances.keypoints[0, :, 0]).tolist() == [False, True]
    assert_labels_fit(result)


def test_a_crop_along_an_objects_edge_leaves_no_sliver_of_it():
    def crop(sample, rng):
        return replace(sample, image=sample.image[:44])

    original = scene(details=False)
    stored = replace(original.instances, boxes=original.instances.boxes - 1e-7)  # As in float32.
    result = augmenter(crop)(original._replace(instances=stored), 0, 0)
    assert result.instances.classes.tolist() == [1]


def test_a_function_may_write_into_the_image_that_another_took_from_pil():
    def through_pil(sample, rng):
        return replace(sample, image=np.asarray(Image.fromarray(sample.image)))

    def erase(sample, rng):
        sample.image[:] = 0
        return sample

    assert not augmenter([through_pil, erase])(scene(), 0, 0).image.any()


def geometry():
    return [A.RandomCrop(70, 100), A.HorizontalFlip(), A.RandomRotate90(), A.Resize(90, 90)]


@pytest.mark.parametrize(
    "pipeline",
    [
        A.Compose(geometry()),
        A.Compose(geometry(), A.BboxParams("coco", label_fields=["category_ids"]), strict=True),
        A.Compose(geometry(), A.BboxParams("yolo", ["a", "b"]), A.KeypointParams("yx", ["c"])),
        A.Compose(geometry(), {"format": "albumentations"}),
        A.ReplayCompose(geometry()),
        geometry(),
        A.OneOf(geometry(), p=1),
    ],
    ids=["no bbox_params", "coco", "yolo", "dict", "replay", "list", "one of"],
)
@pytest.mark.parametrize("details", [False, True])
def test_labels_follow_the_pixels_through_albumentations(pipeline, details):
    augment = augmenter(pipeline)
    results = [augment(scene(details=details), 0, position) for position in range(8)]
    assert len({result.image.tobytes() for result in results}) > 2
    for result in results:
        assert result.instances.classes.tolist() == [1, 2]
        assert_labels_fit(result)


@pytest.mark.parametrize(
    ("transform", "is_mirrored"),
    [
        (A.HorizontalFlip(p=1), True),
        (A.Transpose(p=1), True),
        (A.Compose([A.HorizontalFlip(p=1), A.VerticalFlip(p=1)]), False),
        (A.Rotate((15, 15), p=1), False),
    ],
)
def test_left_and_right_keypoints_swap_when_albumentations_mirrors(transform, is_mirrored):
    expected = [255, 200] if is_mirrored else [200, 255]
    assert under_keypoints(augmenter(transform)(scene(), 0, 0)) == [expected] * 2


def test_a_pipelines_box_filter_drops_objects_but_no_ignored_region():
    crop = A.Crop(x_min=0, y_min=0, x_max=75, y_max=80)
    pipeline = A.Compose([crop], A.BboxParams("pascal_voc", min_visibility=0.5))
    result = augmenter(pipeline)(scene(), 0, 0)
    assert result.instances.classes.tolist() == [1]
    assert len(result.ignored.boxes) == 1
    assert_labels_fit(result)


@pytest.mark.parametrize("details", [False, True])
def test_an_image_without_objects_passes_through_albumentations(details):
    result = augmenter(A.Compose(geometry()))(scene(0, details), 0, 0)
    assert not len(result.instances)
    assert_labels_fit(result)


def test_each_reflection_of_an_object_gets_its_own_mask():
    pad = augmenter(A.Pad((60, 0, 0, 0), border_mode=2))
    original = scene(1)
    with pytest.raises(UserError, match="border_mode"):
        pad(original, 0, 0)
    result = pad(original._replace(instances=replace(original.instances, keypoints=None)), 0, 0)
    edges = result.instances.boxes * np.tile(result.image.shape[:2], 2)
    assert len(edges) == 2
    np.testing.assert_allclose(list(map(extent, result.instances.masks)), edges, atol=1)


def test_threads_get_the_results_of_one_thread_and_leave_the_pipeline_alone():
    pipeline = A.Compose([*geometry(), A.GaussNoise(p=1), A.RandomBrightnessContrast()], seed=1)
    state = pipeline.py_random.getstate()
    augment = augmenter(pipeline)

    def pixels_at(position):
        return augment(scene(), 7, position).image.tobytes()

    with ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(pixels_at, range(24)))
    assert threaded[::-1] == [pixels_at(position) for position in reversed(range(24))]
    assert len(set(threaded)) == 24
    assert pipeline.py_random.getstate() == state


def test_the_transforms_of_a_pipeline_draw_independently():
    augment = augmenter(A.Compose([A.HorizontalFlip(), A.VerticalFlip()]))
    assert len({augment(scene(), 0, position).image.tobytes() for position in range(30)}) == 4


def test_global_random_state_is_noticed():
    def seeded(sample, rng):
        return replace(sample, image=rng.integers(0, 255, sample.image.shape, np.uint8))

    def unseeded(sample, rng):
        return seeded(sample, np.random.default_rng())

    assert augmenter([seeded, unseeded, mirror]).unrepeatable(scene(), 0, 0) == ["unseeded"]


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda sample, rng: None, "None"),
        (lambda sample, rng: sample.image, "uint8 array"),
        (lambda sample, rng: replace(sample, image=sample.image / 255), "float64"),
        (lambda sample, rng: replace(sample, image=sample.image[..., 0]), r"\(80, 120\)"),
        (lambda sample, rng: replace(sample, image=sample.image[:40]), r"masks.*\(3, 40, 120\)"),
        (lambda sample, rng: replace(sample, xyxy=sample.xyxy[:1]), r"classes.*\(1,\)"),
        (lambda sample, rng: replace(sample, xyxy=120 - sample.xyxy), r"\[112.0, 110.0, 76.0"),
        (lambda sample, rng: replace(sample, xyxy=[[1, 2], [3]]), "xyxy"),
        (lambda sample, rng: replace(sample, classes=[0, 1, -1]), "class id 0"),
        (lambda sample, rng: replace(sample, classes=[1, 3, -1]), "class id 3"),
        (lambda sample, rng: replace(sample, keypoints=None), "keypoints"),
        (A.Compose([A.HorizontalFlip(), A.Normalize()]), "float32.*Normalize"),
    ],
)
def test_a_wrong_result_is_explained(function, named):
    with pytest.raises(UserError, match=named):
        augmenter(function)(scene(), 0, 0)


@pytest.mark.parametrize(
    ("given", "named"),
    [("flip", "'flip'"), (A.Blur, "Blur"), ([lambda image: image], "<lambda>")],
)
def test_what_is_no_augmentation_is_refused(given, named):
    with pytest.raises(UserError, match=named):
        as_augmentations(given)


def test_an_exception_keeps_the_users_traceback():
    def faulty(sample, rng):
        return 1 / 0

    with pytest.raises(UserError, match=r"faulty.*ZeroDivisionError") as raised:
        augmenter(faulty)(scene(), 0, 0)
    assert traceback.extract_tb(raised.value.__cause__.__traceback__)[-1].name == "faulty"


def input_with(project, augmentations, override=""):
    pipeline = read_pipeline(str(project.config), Findings(), override)
    job = Job(pipeline, evaluates=False, seed=1, augmentations=as_augmentations(augmentations))
    return assemble(job, Findings()).training.input


def test_batches_with_mosaics_resume_alike_and_keep_the_configs_augmentations(project):
    pipeline = A.Compose([A.RandomCrop(30, 30), A.GaussNoise(p=1)])
    mosaics = """train_config {
      data_augmentation_options { random_mosaic {} }
      data_augmentation_options { subtract_channel_mean { means: [300, 300, 300] } } }"""
    source = input_with(project, pipeline, mosaics)

    def images_from(first_batch, count):
        with contextlib.closing(source.open_batches(first_batch=first_batch)) as batches:
            return np.stack([next(batches).images for _ in range(count)])

    images = images_from(0, 5)
    np.testing.assert_array_equal(images_from(3, 2), images[3:])
    assert images.max() < 0
    assert np.abs(np.diff(images, axis=2)).mean() > 10  # The noise.


def test_a_failure_comes_before_training_or_else_from_the_loaders_thread(project):
    calls = itertools.count()

    def fails_after(limit, sample, rng):
        if next(calls) >= limit:
            raise KeyError("tired")
        return sample

    with pytest.raises(UserError, match="fails_after") as early:
        input_with(project, functools.partial(fails_after, 0))
    source = input_with(project, functools.partial(fails_after, 30))
    with (
        contextlib.closing(source.open_batches(first_batch=0)) as batches,
        pytest.raises(UserError) as late,
    ):
        list(itertools.islice(batches, 10))
    assert isinstance(early.value.__cause__, KeyError)
    assert isinstance(late.value.__cause__, KeyError)


@pytest.mark.parametrize(
    ("now", "errors", "warnings"),
    [(A.Blur(p=0.5), 0, 0), (A.Blur(p=0.9), 0, 1), (mirror, 0, 1), ([], 0, 1), (None, 1, 0)],
)
def test_resuming_notices_other_augmentations(tmp_path, now, errors, warnings):
    run = RunFolder(str(tmp_path))
    record_augmentations(run, as_augmentations(A.Blur(p=0.5)))
    findings = Findings()
    check_same_augmentations(run, as_augmentations(now), findings)
    assert (len(findings.errors), len(findings.warnings)) == (errors, warnings)
    assert all("Blur" in message for message in findings.errors + findings.warnings)
