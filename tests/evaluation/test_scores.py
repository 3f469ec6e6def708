"""Records are scored as pycocotools scores the annotations that they came from."""

import json

import numpy as np
import pytest
from pycocotools import coco
from pycocotools.cocoeval import COCOeval

from object_detection._src.assembly.scoring import resolve_scoring
from object_detection._src.data.records.examples import LABELLED_CLASSES, ExampleParser
from object_detection._src.data.records.record_files import RecordIndex
from object_detection._src.data.records.source import RecordSource
from object_detection._src.evaluation.analysis import BACKGROUND
from object_detection._src.evaluation.evaluator_builder import COCO, PASCAL
from object_detection._src.evaluation.predictions import Prediction
from object_detection._src.evaluation.scores import Scores
from object_detection._src.structures.instances import Instances
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from tests.support import records
from tests.support.components import message

SIZE = (300, 400)


def empty_scores(eval_config=None):
    config = TrainEvalPipelineConfig(eval_config=eval_config)
    return Scores(resolve_scoring(config, {1: "cat", 2: "dog"}))


def score(items, folder, rng, settings):
    """Scores noisy copies of the true boxes. Returns the scores and the pictures."""
    index = RecordIndex([records.write(folder / "eval.record", items)], int)
    source = RecordSource(index, ExampleParser(mask_type="PNG_MASKS"), range(len(items)))
    config = message("EvalConfig", f'export_path: "{folder}/found.json" {settings}')
    scores = empty_scores(config)
    pictures = [source.load(number) for number in source.numbers]
    disc = (np.hypot(*np.mgrid[-1:1:15j, -1:1:15j]) < 1).astype(np.float32)
    for picture in pictures:
        objects, count = picture.instances, len(picture.instances)
        boxes = objects.boxes + rng.normal(0, 0.008, (count, 4)).astype(np.float32)
        row = Instances(
            boxes, objects.classes, rng.random(count), box_masks=np.stack([disc] * count)
        )
        scores.add(Prediction(picture, row))
    scores.export()
    return scores, pictures


def example(number, rng, **features):
    corners, sides = rng.uniform(0.05, 0.4, (6, 2)), rng.uniform(0.08, 0.55, (6, 1))
    boxes = np.hstack([corners, corners + sides]).tolist()
    return records.with_masks(records.example(number, boxes, SIZE, **features))


def test_objects_are_small_medium_or_large_by_their_stored_area(tmp_path):
    rng = np.random.default_rng(0)
    areas = rng.choice([300.0, 4000.0, 20_000.0], (8, 6))  # Unrelated to the boxes' own.
    crowds = (rng.random((8, 6)) < 0.1).astype(int)
    items = [
        example(
            n,
            rng,
            source_id=[str(n)],
            object_area=areas[n].tolist(),
            object_is_crowd=crowd.tolist(),
        )
        for n, crowd in enumerate(crowds)
    ]
    settings = 'metrics_set: ["coco_detection_metrics", "coco_mask_metrics"] num_visualizations: 0'
    scores, pictures = score(items, tmp_path, rng, settings)
    annotations = [
        {
            "id": 6 * n + row + 1,
            "image_id": n,
            "category_id": row % 2 + 1,
            "bbox": [left, top, right - left, bottom - top],
            "segmentation": picture.instances.masks[row].to_rle(),
            "area": areas[n, row],
            "iscrowd": crowds[n, row],
        }
        for n, picture in enumerate(pictures)
        for row, (top, left, bottom, right) in enumerate(picture.instances.boxes * (SIZE * 2))
    ]
    truth = coco.COCO()
    images = [{"id": n, "height": SIZE[0], "width": SIZE[1]} for n in range(8)]
    categories = [{"id": 1}, {"id": 2}]
    truth.dataset = {"images": images, "categories": categories, "annotations": annotations}
    truth.createIndex()
    metrics = scores.metrics()
    for kind, name, prefix in (("bbox", "found", "Boxes"), ("segm", "found-masks", "Masks")):
        scorer = COCOeval(truth, truth.loadRes(str(tmp_path / f"{name}.json")), kind)
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
        tags = (f"Detection{prefix}_Precision/", f"Detection{prefix}_Recall/")
        ours = [value for tag, value in metrics.items() if tag.startswith(tags)]
        assert min(scorer.stats) > 0
        assert ours == pytest.approx(scorer.stats, abs=1e-6)


def test_records_that_share_an_id_are_counted_exported_and_drawn_apart(tmp_path):
    rng = np.random.default_rng(0)
    ids = ["7", "7", "007", "a/b", "a_b", "A_B", "a/b#7", "a/b", "", ""]
    items = [example(0, rng, source_id=[id_], filename=[""]) for id_ in ids]
    settings = f"""visualization_export_dir: "{tmp_path}/pictures" num_visualizations: 10
        keep_image_id_for_visualization_export: true"""
    scores, _ = score(items, tmp_path, rng, settings)
    exported = {row["image_id"] for row in json.loads((tmp_path / "found.json").read_text())}
    assert len(scores) == len(exported) == len(ids) and {7, "a/b"} <= exported
    assert len({path.name.lower() for path in tmp_path.glob("pictures/*.png")}) == len(ids)


@pytest.mark.parametrize(("labelled", "precision"), [([], 0.5), ([1], 1.0)])
def test_a_class_is_not_judged_where_it_was_not_labelled(labelled, precision, tmp_path):
    items = [records.example(0), records.example(1, records.BOXES[:1])]  # The second has no dog.
    items[1].features.feature[LABELLED_CLASSES].int64_list.value.extend(labelled)
    index = RecordIndex([records.write(tmp_path / "eval.record", items)], int)
    source = RecordSource(index, ExampleParser(), range(2))
    config = message("EvalConfig", f'metrics_set: ["{COCO}", "{PASCAL}"]')
    scores = empty_scores(config)
    for number, score in enumerate([0.8, 0.9]):
        found = Instances(np.array(records.BOXES), np.array([1, 2]), np.full(2, score))
        scores.add(Prediction(source.load(number), found))
    metrics = scores.metrics()
    assert metrics["DetectionBoxes_PerformanceByCategory/mAP/dog"] == pytest.approx(precision)
    assert metrics["PascalBoxes_PerformanceByCategory/AP@0.5IOU/dog"] == precision
    assert metrics["BestF1/precision"] == (1 if labelled else 0.75)
    assert scores.analysis.confusion[BACKGROUND, 2] == (0 if labelled else 1)


def test_an_image_without_objects_does_not_inflate_the_loss(tmp_path):
    index = RecordIndex([records.write(tmp_path / "eval.record", records.examples(2))], int)
    source = RecordSource(index, ExampleParser(), range(2))
    scores = empty_scores()
    nothing = Instances(np.zeros((0, 4)), np.zeros(0, int))
    scores.add(Prediction(source.load(0), nothing, {"loss": 9.0}, 10))
    scores.add(Prediction(source.load(1), nothing, {"loss": 3.0}, 0))
    assert scores.mean_losses() == {"loss": 1.2}


def test_crowds_are_trained_on_as_upstream_does_and_named_unless_they_weigh_nothing(project):
    project.write("train", [records.example(n, object_is_crowd=[1, 0]) for n in range(4)])
    project.check().succeeds("is_crowd (4 found)", "image/object/weight of 0")
    ignored = {"object_is_crowd": [1, 0], "object_weight": [0.0, 1.0]}
    project.write("train", [records.example(n, **ignored) for n in range(4)])
    assert "is_crowd" not in project.check().succeeds().err
