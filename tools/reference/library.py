"""Calls `object_detection`'s utility modules on fixed inputs, to compare ours with upstream's.

The same calls work with either package. Run in upstream's Python environment, this module saves
upstream's results to tests/reference/library.npz:

    TF_ENABLE_ONEDNN_OPTS=0 build/environments/tf2/bin/python -m tools.reference.library

Run that command from a folder that has only `tools` and `tests`, so that Python does not import our
package instead. A test makes the same calls with our package, and compares the results.
"""

from __future__ import annotations

import importlib
import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from PIL import Image

PATH = Path(__file__).parents[2] / "tests" / "reference" / "library.npz"
_CATEGORIES = [{"id": id_, "name": name} for id_, name in enumerate(("cat", "dog", "rare"), 1)]
_SIZE = 48, 64
Results = Iterator[tuple[str, Any]]


def _module(name: str) -> Any:
    return importlib.import_module(f"object_detection.{name}")


def _boxes(rng: np.random.RandomState, count: int) -> Any:
    corners = rng.uniform(0, 24, (count, 2))
    return np.hstack([corners, corners + rng.uniform(8, 24, (count, 2))]).astype(np.float32)


def _masks(boxes: Any) -> Any:
    y, x = np.mgrid[:48, :64]
    top, left, bottom, right = boxes.T[..., None, None]
    return ((y > top) & (y < bottom) & (x > left) & (x - left < (right - left) * y / 48)).astype(
        np.uint8
    )


def box_utilities(folder: Path) -> Results:
    rng = np.random.RandomState(0)
    ops = _module("utils.np_box_list_ops")
    first, second = (_module("utils.np_box_list").BoxList(_boxes(rng, n)) for n in (20, 3))
    first.add_field("scores", rng.rand(20))
    second.add_field("scores", rng.rand(3, 2))
    for name in ("area", "intersection", "iou", "ioa"):
        lists = (first, second)[: 1 if name == "area" else 2]
        yield f"list {name}", getattr(ops, name)(*lists)
        yield f"box {name}", getattr(_module("utils.np_box_ops"), name)(*(x.get() for x in lists))
        masks = (_masks(each.get()) for each in lists)
        yield f"mask {name}", getattr(_module("utils.np_mask_ops"), name)(*masks)
    window = np.array([4.0, 2.0, 30.0, 40.0])
    inside, indices = ops.prune_outside_window(first, window)
    yield "indices", indices
    results = (
        *(inside, ops.gather(first, np.array([3, 0])), ops.sort_by_field(first, "scores", 1)),
        *(ops.non_max_suppression(first, 5, 0.3, 0.1), ops.scale(first, 2, 3)),
        *(
            ops.multi_class_non_max_suppression(second, 0.2, 0.1, 2),
            ops.concatenate([first, first]),
        ),
        *(ops.clip_to_window(first, window / 2), ops.change_coordinate_frame(first, window)),
        *(
            ops.prune_non_overlapping_boxes(first, second, 0.4),
            ops.filter_scores_greater_than(first, 0.5),
        ),
    )
    yield "lists", [each.data for each in results]


def pascal_metrics(folder: Path) -> Results:
    rng = np.random.RandomState(1)
    module = _module("utils.object_detection_evaluation")
    evaluators = [
        module.PascalDetectionEvaluator(_CATEGORIES),
        module.PascalDetectionEvaluator(_CATEGORIES, 0.7),
        module.WeightedPascalDetectionEvaluator(_CATEGORIES, 0.3),
        module.PascalInstanceSegmentationEvaluator(_CATEGORIES),
        module.WeightedPascalInstanceSegmentationEvaluator(_CATEGORIES),
        module.ObjectDetectionEvaluator(
            _CATEGORIES, evaluate_corlocs=True, evaluate_precision_recall=True
        ),
    ]
    config = _module("protos.eval_pb2").EvalConfig(metrics_set=["pascal_voc_detection_metrics"])
    evaluators += _module("eval_util").get_evaluators(config, _CATEGORIES)
    plain = module.ObjectDetectionEvaluation(3)
    for image in range(12):
        boxes = _boxes(rng, 3)
        classes = rng.randint(1, 3, 3)
        hard = rng.rand(3) < 0.2
        found = np.vstack([boxes + rng.normal(0, 1.5, (3, 4)), _boxes(rng, 3)]).astype(np.float32)
        scores = rng.rand(6)
        labels = np.append(classes, rng.randint(1, 4, 3))
        truth = {
            "boxes": boxes,
            "classes": classes,
            "difficult": hard,
            "instance_masks": _masks(boxes),
        }
        detected = {"boxes": found, "scores": scores, "classes": labels, "masks": _masks(found)}
        for each in evaluators:
            each.add_single_ground_truth_image_info(
                image, {f"groundtruth_{k}": x for k, x in truth.items()}
            )
            each.add_single_detected_image_info(
                image, {f"detection_{k}": x for k, x in detected.items()}
            )
        plain.add_single_ground_truth_image_info(image, boxes, classes - 1, hard)
        plain.add_single_detected_image_info(image, found, scores, labels - 1)
    yield "evaluators", [each.evaluate() for each in evaluators]
    yield "plain", plain.evaluate()._asdict()


def _examples(folder: Path) -> tuple[Any, Any, Any]:
    """Converts one test image with the PASCAL VOC and the COCO converter of `dataset_tools`.

    Returns the VOC `tf.train.Example`, the COCO `tf.train.Example`, and a list of the annotation
    counts that the COCO converter also returns.
    """
    (folder / "VOC" / "JPEGImages").mkdir(parents=True, exist_ok=True)
    # A flat picture, which every JPEG library writes and reads alike.
    Image.new("RGB", _SIZE[::-1], (128, 128, 128)).save(folder / "VOC" / "JPEGImages" / "a.jpg")
    edges = {"xmin": "4", "ymin": "6", "xmax": "40", "ymax": "30"}
    objects = [
        {"name": name, "pose": "Left", "truncated": "1", "difficult": hard, "bndbox": edges}
        for name, hard in (("dog", "0"), ("cat", "1"))
    ]
    voc = {
        "folder": "VOC",
        "filename": "a.jpg",
        "size": {"height": "48", "width": "64"},
        "object": objects,
    }
    pascal = _module("dataset_tools.create_pascal_tf_record").dict_to_tf_example(
        voc, str(folder), {"cat": 1, "dog": 2}
    )
    common = {
        "iscrowd": 0,
        "area": 7.5,
        "segmentation": [[4, 6, 40, 6, 4, 30], [50, 2, 60, 2, 60, 9]],
    }
    items = [
        {"id": id_, "category_id": label, "bbox": box, **common}
        for id_, label, box in (
            (1, 2, [4, 6, 36, 24]),
            (2, 1, [1, 2, 30, 40]),
            (3, 1, [60, 6, 9, 9]),
        )
    ]
    points = {1: {"id": 1, "num_keypoints": 16, "keypoints": [0, 0, 0] + [8, 12, 2] * 16}}
    image = {"id": 7, "file_name": "a.jpg", "height": 48, "width": 64}
    index = {each["id"]: each for each in _CATEGORIES}
    _, coco, *counts = _module("dataset_tools.create_coco_tf_record").create_tf_example(
        image, items, str(folder / "VOC" / "JPEGImages"), index, True, points
    )
    return pascal, coco, counts


def _features(example: Any) -> dict[str, Any]:
    """Returns a `tf.train.Example`'s features as arrays, by key.

    Images and masks are decoded, because different libraries encode the same pixels differently.
    """
    values = {
        key: list(getattr(x, x.WhichOneof("kind")).value)
        for key, x in example.features.feature.items()
    }
    for key in {"image/encoded", "image/object/mask"} & set(values):
        values[key] = [np.array(Image.open(io.BytesIO(each))) for each in values[key]]
    return {key: np.array(x) for key, x in values.items() if key != "image/key/sha256"}


def _label_map(folder: Path) -> str:
    (folder / "labels.pbtxt").write_text('item { id: 1 name: "cat" } item { id: 2 name: "dog" }')
    return str(folder / "labels.pbtxt")


def records(folder: Path) -> Results:
    pascal, coco, counts = _examples(folder)
    yield "converted", [_features(pascal), _features(coco), counts]
    decoder = _module("data_decoders.tf_example_decoder").TfExampleDecoder
    full = decoder(True, 2, _label_map(folder), num_keypoints=17)
    for name, example, each in (("pascal", pascal, decoder()), ("coco", coco, full)):
        tensors = each.decode(tf.constant(example.SerializeToString()))
        yield f"decoded {name}", {key: x for key, x in tensors.items() if key != "key"}
    parser = _module("metrics.tf_example_parser").TfExampleDetectionAndGTParser()
    yield "without detections", parser.parse(pascal) is None
    for name, value in (("ymin", 0.1), ("xmin", 0.2), ("ymax", 0.3), ("xmax", 0.4)):
        pascal.features.feature[f"image/detection/bbox/{name}"].float_list.value.append(value)
    pascal.features.feature["image/detection/score"].float_list.value.append(0.5)
    pascal.features.feature["image/detection/label"].int64_list.value.append(2)
    yield "parsed", {key: "None" if x is None else x for key, x in parser.parse(pascal).items()}
    names = vars(_module("core.standard_fields").TfExampleFields)
    yield "fields", {name: value for name, value in names.items() if name[0] != "_"}


def model_and_inputs(folder: Path) -> Results:
    config = _module("protos.pipeline_pb2").TrainEvalPipelineConfig()
    text = (PATH.parent / "tf2_efficientdet_d0" / "pipeline.config").read_text()
    other = (PATH.parent / "tf2_ssd_mobilenet_v2" / "pipeline.config").read_text()
    text_format.Merge(other, config)
    config.model.ssd.image_resizer.CopyFrom(
        text_format.Parse(text, type(config)()).model.ssd.image_resizer
    )
    with tf.io.TFRecordWriter(str(folder / "a.record")) as writer:
        writer.write(_examples(folder)[0].SerializeToString())
    reader = config.train_input_reader
    reader.label_map_path = _label_map(folder)
    reader.max_number_of_boxes = 4
    reader.tf_record_input_reader.input_path.append(str(folder / "a.record"))
    config.train_config.batch_size = 2
    inputs = _module("inputs")
    for name, dataset in (
        ("train", inputs.train_input(config.train_config, reader, config.model)),
        ("eval", inputs.create_eval_input_fn(config.eval_config, reader, config.model)()),
    ):
        features, labels = next(iter(dataset))
        yield (
            name,
            [
                features["image"][:, ::16, ::16],
                features["true_image_shape"],
                labels["num_groundtruth_boxes"],
            ],
        )
        yield (
            f"{name} labels",
            [labels[f"groundtruth_{x}"] for x in ("boxes", "classes", "weights")],
        )
    model = _module("builders.model_builder").build(config.model, False)
    maps = model.feature_extractor(model.feature_extractor.preprocess(tf.zeros([1, 96, 96, 3])))
    yield "feature maps", np.array([x.shape for x in maps])
    for kind in ("classification", "detection"):
        prefix = tf.train.Checkpoint(**model.restore_from_objects(kind)).write(str(folder / kind))
        yield kind, np.array(sorted(tf.train.load_checkpoint(prefix).get_variable_to_shape_map()))


def helpers(folder: Path) -> Results:
    boxes = tf.constant([[[0.1, 0.2, 0.6, 0.9], [0.3, 0.1, 0.8, 0.4]]])
    found = {
        "boxes": boxes,
        "scores": [[0.9, 0.4]],
        "classes": [[1.0, 0.0]],
        "masks": np.ones((1, 2, 4, 4), "f"),
    }
    detections = {f"detection_{key}": tf.constant(x) for key, x in found.items()}
    truth = {"groundtruth_boxes": boxes[0], "groundtruth_classes": tf.constant([2, 1], tf.int64)}
    result = _module("eval_util").result_dict_for_single_example(
        tf.zeros([1, *_SIZE, 3], tf.uint8),
        tf.constant("a"),
        {**detections, "num_detections": tf.constant([2.0])},
        dict(truth),
        scale_to_absolute=True,
    )
    yield "result", {key: result[key] for key in (*detections, *truth, "key", "original_image")}
    shapes, names, types = _module("exporter").parse_side_inputs("1,-1/1", "a,b", "float,int")
    yield "side inputs", repr((shapes, names, [each.name for each in types]))
    (folder / "train.config").write_text("batch_size: 3")
    (folder / "eval.config").write_text("num_epochs: 2")
    parts = _module("utils.config_util").get_configs_from_multiple_files(
        train_config_path=str(folder / "train.config"),
        eval_input_config_path=str(folder / "eval.config"),
    )
    yield (
        "parts",
        [
            sorted(parts),
            parts["train_config"].batch_size,
            parts["eval_input_configs"][0].num_epochs,
        ],
    )
    rate = "learning_rate { cosine_decay_learning_rate { total_steps: 9 warmup_steps: 2 } }"
    for kind in ("momentum", "adam"):
        config = _module("protos.optimizer_pb2").Optimizer(use_moving_average=False)
        text_format.Merge(f"{kind}_optimizer {{ {rate} }}", config)
        step = tf.Variable(0, dtype=tf.int64)
        weight = tf.Variable([1.0, -2.0])
        optimizer, (learning_rate,) = _module("builders.optimizer_builder").build(config, step)
        for _ in range(5):
            optimizer.apply_gradients([(weight * 30, weight)])
            step.assign_add(1)
        yield kind, [weight, learning_rate()]


GROUPS = (box_utilities, pascal_metrics, records, model_and_inputs, helpers)


def flattened(name: str, value: Any) -> Results:
    """Yields a (path, array) pair for each array in nested lists and dicts."""
    if isinstance(value, (list, dict)):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from flattened(f"{name}: {key}", each)
    else:
        yield name, np.asarray(value.numpy() if tf.is_tensor(value) else value)


def results_of(group: Any, folder: Path) -> dict[str, Any]:
    return dict(flattened(group.__name__, dict(group(folder))))


if __name__ == "__main__":
    np.float, np.bool = float, bool  # type: ignore[attr-defined,misc,assignment]
    with tempfile.TemporaryDirectory() as scratch:
        results = {k: x for group in GROUPS for k, x in results_of(group, Path(scratch)).items()}
    np.savez_compressed(PATH, **results)
