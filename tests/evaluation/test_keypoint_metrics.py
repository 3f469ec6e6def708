import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.generated_data import write_figures
from object_detection._src.evaluation.keypoint_evaluation import CocoKeypointEvaluator
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.skeleton import Skeleton

STATS = {"mAP": 0, "mAP@.50IOU": 1, "mAP@.75IOU": 2, "mAP (medium)": 3, "mAP (large)": 4}


def instances(items):
    values = np.array([item["keypoints"] for item in items], float).reshape(len(items), -1, 3)
    x, y, width, height = np.array([item.get("bbox", [0, 0, 1, 1]) for item in items], float).T
    return Instances(
        boxes=np.column_stack([y, x, y + height, x + width]),
        classes=np.array([item["category_id"] for item in items]),
        scores=np.array([item.get("score", 1) for item in items], float),
        areas=np.array([item.get("area", 0) for item in items], float),
        keypoints=np.where(values[..., 2:] > 0, values[..., 1::-1], np.nan),
    )


def assert_equals_pycocotools(content):
    rng, (category,), results = np.random.default_rng(0), content["categories"], []
    for item in content["annotations"] * 2:
        points = np.reshape(item["keypoints"], (-1, 3)).astype(float)
        points[:, :2] += rng.normal(0, rng.uniform(0, 0.15) * item["area"] ** 0.5, (len(points), 2))
        points[:, 2] = 1
        about = {key: item[key] for key in ("image_id", "category_id")}
        results.append(about | {"keypoints": points.ravel().tolist(), "score": rng.random()})
    sigmas = Skeleton(tuple(category["keypoints"])).sigmas
    ours = CocoKeypointEvaluator([category], sigmas)
    for id_ in dict.fromkeys(item["image_id"] for item in results):
        sides = content["annotations"], results
        ours.add(id_, *(instances([x for x in side if x["image_id"] == id_]) for side in sides))
    truth = COCO()
    truth.dataset = {"info": {}} | content
    truth.createIndex()
    theirs = COCOeval(truth, truth.loadRes(results), "keypoints")
    theirs.params.kpt_oks_sigmas = np.array(sigmas)
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    values = ours.evaluate()
    assert 0.1 < theirs.stats[0] < 0.9
    for name, index in STATS.items():
        assert values[f"Keypoints_Precision/{name}"] == pytest.approx(theirs.stats[index], abs=1e-9)
    assert values["Keypoints_Recall/AR@20"] == pytest.approx(theirs.stats[5], abs=1e-9)


def test_oks_equals_pycocotools_on_a_real_file(shared):
    path = shared / "corpus/annotations/coco_annotator_keypoints/validation_data.json"
    assert_equals_pycocotools(json.loads(path.read_text()))


def test_oks_equals_pycocotools_where_keypoints_are_not_labelled(tmp_path):
    content = json.loads((write_figures(tmp_path, (40, 1)) / "train/annotations.json").read_text())
    for number, item in enumerate(content["annotations"]):
        hidden = number % 8
        item["keypoints"][2 : 3 * hidden : 3] = [0] * hidden
        item |= {
            "area": item["bbox"][2] * item["bbox"][3] / 2,
            "iscrowd": 0,
            "num_keypoints": 7 - hidden,
        }
    assert_equals_pycocotools(content)
