"""The ranking of label errors, with a detector that finds rectangles of pure red, green or blue."""

import tracemalloc

import numpy as np
import pytest

from object_detection import Dataset, Detector, UserError
from object_detection._src.api.label_review import rank_unlabelled, review_labels
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.data.images.codec import encode_image
from object_detection._src.inference.runner import Runner
from object_detection._src.inspection.label_errors.distributions import fit_logistic, sigmoid
from object_detection._src.inspection.label_errors.views import overlapping_pairs
from object_detection._src.structures.boxes import intersection
from object_detection._src.structures.instances import Instances

NAMES = {1: "red", 2: "green", 3: "blue"}
SIDE = 96


class RectangleFinder(Runner):
    """Scores each colour's rectangle by its brightness. `memory` overrides whole images."""

    def __init__(self, names=NAMES, memory=None):
        self.card = ModelCard(None, names)
        self.memory = memory or {}

    def _detect(self, image):
        if image.tobytes() in self.memory:
            return self.memory[image.tobytes()]
        boxes, classes, scores = [], [], []
        for channel in range(3):
            points = np.argwhere(image[..., channel] > 40)
            if len(points):
                corners = np.concatenate([points.min(axis=0), points.max(axis=0) + 1])
                boxes.append(corners / np.tile(image.shape[:2], 2))
                classes.append(channel + 1)
                scores.append(image[..., channel].max() / 255)
        return Instances(np.reshape(boxes, (-1, 4)), np.array(classes), scores=np.array(scores))


def scenes(count):
    """Returns images with one rectangle on the left and one on the right, and their labels."""
    random = np.random.default_rng(0)
    images, boxes, names = [], [], []
    for _ in range(count):
        images.append(random.integers(0, 30, (SIDE, SIDE, 3), np.uint8))
        boxes.append([])
        names.append([])
        for start, channel in zip((2, 50), random.permutation(3), strict=False):
            top, left = random.integers(2, 20), start + random.integers(0, 15)
            bottom, right = np.array([top, left]) + random.integers(18, 28, 2)
            images[-1][top:bottom, left:right, channel] = random.integers(200, 245)
            boxes[-1].append(random.normal([top, left, bottom, right], 0.4))
            names[-1].append(NAMES[channel + 1])
    return images, boxes, names


def labelled(images, boxes, names):
    return Dataset.from_arrays(images, boxes, names, box_format="yxyx")


def review(data, runner=None, **reading):
    return review_labels(Detector(runner or RectangleFinder(), "finder"), data._labelled, reading)


def another(names):
    return next(name for name in NAMES.values() if name not in names)


@pytest.mark.parametrize("count", [12, 110])
def test_each_kind_of_error_comes_first_with_its_correction(count):
    images, boxes, names = scenes(count)
    right = [(boxes[index][0] / SIDE, names[index][0]) for index in range(3)]
    del boxes[0][0], names[0][0]
    names[1][0] = another(names[1])
    boxes[2][0] = boxes[2][0] + [0, 0, 14, 12]
    boxes[3].append([65, 30, 88, 52])
    names[3].append("red")

    suspects = review(labelled(images, boxes, names))

    first = sorted(suspects[:4], key=lambda suspect: suspect.sample_index)
    kinds = [(suspect.sample_index, suspect.kind) for suspect in first]
    assert kinds == list(enumerate(["missing box", "wrong class", "loose box", "spurious box"]))
    for suspect, (box, name) in zip(first, right, strict=False):
        assert suspect.proposal.name == name
        np.testing.assert_allclose(suspect.proposal.box, box, atol=0.03)
    assert first[0].label is None and first[3].proposal is None
    assert first[1].label.name == names[1][0]


def test_right_labels_are_not_suspected():
    assert [suspect for suspect in review(labelled(*scenes(30))) if suspect.score > 0.05] == []


def test_a_close_up_exposes_an_error_that_the_model_half_memorized():
    images, boxes, names = scenes(40)
    boxes[0].append([65, 30, 88, 52])
    names[0].append("red")
    data = labelled(images, boxes, names)
    ids = [list(NAMES.values()).index(name) + 1 for name in names[0]]
    recalled = np.array(boxes[0]) / SIDE
    recalled[2] += 0.04
    memory = {images[0].tobytes(): Instances(recalled, np.array(ids), np.array([0.9, 0.9, 0.3]))}

    first = review(data, RectangleFinder(memory=memory))[0]

    assert (first.sample_index, first.kind) == (0, "spurious box")
    assert first.score > 0.1


def test_a_missing_object_that_two_detections_cover_is_listed_once():
    images, boxes, names = scenes(30)
    del boxes[0][0], names[0][0]
    found = RectangleFinder()._detect(images[0])
    twice = Instances.concatenate([found, found.rescaled(np.ones(2), 0.02)])
    finder = RectangleFinder(memory={images[0].tobytes(): twice})

    suspects = review(labelled(images, boxes, names), finder)

    assert [suspect.kind for suspect in suspects if suspect.sample_index == 0] == ["missing box"]


def test_a_label_inside_a_box_that_is_not_reviewed_keeps_its_detection():
    images, boxes, names = scenes(30)
    boxes[0].append([0, 0, SIDE, SIDE])
    names[0].append("table")

    suspects = review(labelled(images, boxes, names))

    assert [suspect for suspect in suspects if suspect.score > 0.05] == []


def test_only_the_classes_that_the_model_was_loaded_with_are_reviewed():
    images, boxes, names = scenes(30)
    only_red = Detector(RectangleFinder(), "finder", class_ids=[1])

    suspects = review_labels(only_red, labelled(images, boxes, names)._labelled, {})

    assert {suspect.label.name for suspect in suspects if suspect.label} <= {"red"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("brightness", [0, 1], ids=["no detections", "detections"])
def test_one_class_a_tiny_box_and_an_image_without_labels_get_finite_scores(brightness):
    images, boxes, names = scenes(6)
    boxes[0] = np.zeros((0, 4))
    boxes[1].append([90, 90, 91, 91])
    names = [["red"] * len(each) for each in boxes]
    data = labelled([image * brightness for image in images], boxes, names)

    suspects = review(data, RectangleFinder({1: "red"}))

    assert suspects
    assert all(0 < suspect.score <= 1 for suspect in suspects)
    assert "wrong class" not in {suspect.kind for suspect in suspects}


def test_a_source_is_not_blamed_for_a_class_that_it_does_not_label():
    images, boxes, names = scenes(30)
    red_boxes = [np.array(boxes[i])[np.array(names[i]) == "red"] for i in range(30)]
    only_red = labelled(images[20:], red_boxes[20:], [["red"] * len(b) for b in red_boxes[20:]])
    both = Dataset([labelled(images[:20], boxes[:20], names[:20]), only_red])

    assert [suspect for suspect in review(both) if suspect.score > 0.05] == []


def test_the_models_classes_are_renamed_as_the_datas_are():
    images, boxes, names = scenes(20)
    removed = names[0].pop()
    del boxes[0][-1]
    renames = {removed: "merged"}
    data = Dataset(labelled(images, boxes, names), rename_classes=renames)

    first = review(data, rename_classes=renames)[0]

    assert (first.sample_index, first.kind, first.proposal.name) == (0, "missing box", "merged")


def test_labels_of_a_class_that_the_model_lacks_are_not_suspects(caplog):
    suspects = review(labelled(*scenes(20)), RectangleFinder({1: "red", 2: "green", 3: "sky"}))

    assert [suspect for suspect in suspects if suspect.score > 0.05] == []
    assert "'blue'" in caplog.text


def test_a_model_with_none_of_the_classes_is_refused():
    with pytest.raises(UserError, match=r"'blue'.*'cat'.*rename_classes"):
        review(labelled(*scenes(6)), RectangleFinder({1: "cat", 2: "dog", 3: "cow"}))


def test_the_images_nearest_the_threshold_are_to_be_labelled_first():
    images = {"damaged.png": lambda: b"no image"}
    for name, level in {"sure": 250, "unsure": 80, "fairly sure": 150, "empty": 0}.items():
        pixels = np.zeros((SIDE, SIDE, 3), np.uint8)
        pixels[10:40, 10:40, 0] = level
        images[name] = lambda pixels=pixels: encode_image(pixels, "png")

    ranked = rank_unlabelled(Detector(RectangleFinder(), "finder"), images)

    assert [image.image for image in ranked] == ["unsure", "fairly sure", "sure", "empty"]
    assert [proposal.name for proposal in ranked[0].proposals] == ["red"]


def test_pairs_are_found_in_crowded_images():
    corners = np.random.default_rng(0).random((600, 2))
    boxes = np.hstack([corners, corners + 0.05])

    pairs = overlapping_pairs(boxes, boxes[:50])

    np.testing.assert_array_equal(pairs, np.nonzero(intersection(boxes, boxes[:50])))


def test_the_class_biases_are_those_of_one_hot_features_without_their_memory():
    random = np.random.default_rng(0)
    features = random.normal(size=(5000, 3))
    classes = random.integers(0, 1000, 5000)
    targets = random.uniform(size=5000)
    prior = np.array([1.0, 0, 0])
    tracemalloc.start()
    weights, biases = fit_logistic(
        features, targets, prior=prior, classes=classes, num_classes=1000
    )
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 5000 * 1000
    # The gradient of the penalized likelihood is zero at its maximum.
    residuals = targets - sigmoid(features @ weights + biases[classes])
    np.testing.assert_allclose(features.T @ residuals, weights - prior, atol=1e-9)
    np.testing.assert_allclose(np.bincount(classes, residuals, 1000), biases, atol=1e-9)
