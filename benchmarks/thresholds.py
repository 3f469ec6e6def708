"""Measures how NMS across classes, and per-class score thresholds, change a model's F1.

python -m benchmarks.thresholds runs/first photos/ --split val --test_split test
"""

import argparse
from collections.abc import Sequence
from unittest import mock

import numpy as np

import object_detection
from object_detection._src.api.predicting.selection import MinScores, Selection
from object_detection._src.config.thresholds import SAME_BOX_IOU
from object_detection._src.evaluation import analysis, operating_point, scores
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.operating_point import OperatingPoint

NUM_SPLITS = 30


def results_of(
    detector: object_detection.Detector, data: str, split: str | None
) -> list[ImageResult]:
    """Returns each image's ground truth and detections, as `evaluate` scores them."""
    with mock.patch.object(scores, "analyse", wraps=analysis.analyse) as analyse:
        detector.evaluate(data, eval_split=split, verbose=False)
    return list(analyse.call_args.args[0].values())


def best_of(images: Sequence[ImageResult]) -> OperatingPoint:
    return analysis.analyse(dict(enumerate(images))).best


def counts_of(images: Sequence[ImageResult], selection: Selection) -> tuple[int, int, float]:
    """Returns the number of selected detections, the number of true positives, and the F1."""
    pairs = []
    for truth, found in images:
        selected = ImageResult(truth, selection(found))
        pairs += analysis.judge(selected, 0, is_multi_label=True).pairs
    true_classes, found_classes = np.array(pairs).T
    num_hits = int((true_classes == found_classes).sum())
    num_found = int((found_classes != analysis.BACKGROUND).sum())
    num_objects = int((true_classes != analysis.BACKGROUND).sum())
    return num_found, num_hits, 2 * num_hits / (num_found + num_objects)


def gain_by_class(fitted: Sequence[ImageResult], held_out: Sequence[ImageResult]) -> float:
    """Returns how much higher F1 is with per-class score thresholds than with a single one.

    The thresholds are chosen on the images `fitted`, and F1 is measured on the images `held_out`.
    """
    best = best_of(fitted)
    f1 = []
    for by_class in (best.class_thresholds, {}):
        selection = Selection(MinScores(best.threshold, by_class), other_class_iou=SAME_BOX_IOU)
        f1.append(counts_of(held_out, selection)[2])
    return f1[0] - f1[1]


def mean_gain_by_class(images: Sequence[ImageResult]) -> float:
    """Returns the mean F1 gain of per-class thresholds, over random 2:1 splits of the images."""
    rng = np.random.default_rng(0)
    num_held_out = len(images) // 3
    gains = []
    for _ in range(NUM_SPLITS):
        shuffled = [images[index] for index in rng.permutation(len(images))]
        gains.append(gain_by_class(shuffled[num_held_out:], shuffled[:num_held_out]))
    return float(np.mean(gains))


def report(images: list[ImageResult], test_images: list[ImageResult], min_score: float) -> None:
    """Prints the effects of NMS across classes (at `min_score`) and of per-class thresholds."""
    for iou in (1, 0.9, SAME_BOX_IOU, 0.6):
        selection = Selection(MinScores(min_score), other_class_iou=iou)
        num_found, num_hits, f1 = counts_of(images + test_images, selection)
        print(
            f"IoU {iou} across classes: {num_found} detections, {num_hits} true positives, "
            f"F1 {f1:.3f}"
        )
    print(f"Thresholds by class: {best_of(images).class_thresholds}")
    print(f"Change of F1 over random splits: {mean_gain_by_class(images):+.3f}")
    with mock.patch.multiple(operating_point, _MIN_CLASS_OBJECTS=10, _SHRINKAGE=0):
        print(f"Ablation (10 objects, no shrinkage): {mean_gain_by_class(images):+.3f}")
    if test_images:
        print(f"Change of F1 on the test split: {gain_by_class(images, test_images):+.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    parser.add_argument("--split", help="the images to fit the thresholds on")
    parser.add_argument("--test_split", help="a held-out split, used only for scoring")
    arguments = parser.parse_args()
    detector = object_detection.load(arguments.model)
    images = results_of(detector, arguments.data, arguments.split)
    test_images = []
    if arguments.test_split:
        test_images = results_of(detector, arguments.data, arguments.test_split)
    report(images, test_images, detector.default_threshold)


if __name__ == "__main__":
    main()
