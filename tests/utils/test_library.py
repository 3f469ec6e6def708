"""Upstream's import paths: each gives upstream's results, or says what to use."""

import csv
import functools
import importlib
import json
import unittest

import numpy as np
import pytest
import tensorflow as tf

from object_detection import UserError, evaluator, export_tflite_ssd_graph_lib, exporter, trainer
from object_detection.builders import dataset_builder, graph_rewriter_builder, model_builder
from object_detection.dataset_tools import create_coco_tf_record, create_pascal_tf_record
from object_detection.inference import infer_detections
from object_detection.metrics.tf_example_parser import TfExampleDetectionAndGTParser
from object_detection.utils import config_util
from tests.support import records
from tools.reference import library


@pytest.mark.parametrize("group", library.GROUPS)
def test_gives_upstreams_results(group, tmp_path):
    ours, stored = library.results_of(group, tmp_path), np.load(library.PATH)
    theirs = {key: stored[key] for key in stored if key.startswith(group.__name__)}
    assert set(ours) == set(theirs)
    for key, expected in theirs.items():
        assert ours[key].shape == expected.shape, key
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(ours[key], expected, 1e-5, 1e-6, err_msg=key)
        else:
            np.testing.assert_array_equal(ours[key], expected, key)


def test_each_import_of_public_scripts_works(shared):
    with open(shared / "corpus" / "imports.tsv", newline="") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            module, _, last = row["module"].rpartition(".")
            if last[0].isupper():
                getattr(getattr(importlib.import_module(module), last), row["name"])
            elif row["name"] != "parse":  # A method, which the table lists under its module.
                exec(f"from {row['module']} import {row['name']}", {})


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("from object_detection.core import batcher", "inputs.train_input"),
        ("import object_detection.models.keras_models.resnet_v1", "model_builder.build"),
        ("from object_detection.dataset_tools.create_pet_tf_record import main", "prepare"),
        ("from object_detection import nonsense", "cannot import name 'nonsense'"),
    ],
)
def test_another_path_says_what_to_use(statement, words):
    with pytest.raises(ImportError, match=words):
        exec(statement, {})


def test_the_installation_check_has_its_tf1_name():
    name = "object_detection.builders.model_builder_test"
    assert unittest.defaultTestLoader.loadTestsFromName(name).countTestCases() == 3


@pytest.mark.end_to_end
def test_copies_of_the_tf1_scripts_train_evaluate_and_export(project):
    project.set("graph_rewriter { quantization { delay: 0 } } eval_config { max_evals: 1 }")
    configs = config_util.get_configs_from_pipeline_file(project.config)
    hook = graph_rewriter_builder.build(configs["graph_rewriter_config"], is_training=True)
    model = functools.partial(model_builder.build, model_config=configs["model"], is_training=True)

    def get_next(config):
        return dataset_builder.make_initializable_iterator(dataset_builder.build(config)).get_next()

    def train(inputs):
        arguments = "", 0, 1, 1, False, 0, "lonely_worker", True, "run"
        trainer.train(inputs, model, configs["train_config"], *arguments, graph_hook_fn=hook)

    inputs = functools.partial(get_next, configs["train_input_config"])
    assert inputs()["image"].shape == (48, 64, 3)
    with pytest.raises(UserError, match=r"-m object_detection\.legacy\.train"):
        train(lambda: None)
    with tf.Graph().as_default(), pytest.raises(UserError, match="disable_eager_execution"):
        train(inputs)
    train(inputs)
    assert any("act_quant" in key for key in project.stored())
    inputs = functools.partial(get_next, configs["eval_input_config"])
    metrics = evaluator.evaluate(inputs, model, configs["eval_config"], [], "run", "eval", hook)
    assert 0 <= metrics["PascalBoxes_Precision/mAP@0.5IOU"] <= 1

    config = config_util.create_pipeline_proto_from_configs(configs)
    export_tflite_ssd_graph_lib.export_tflite_graph(config, "run/model.ckpt-3", "lite", True, 10, 1)
    assert "FakeQuant" in (project.folder / "lite" / "tflite_graph.pbtxt").read_text()
    exporter.export_inference_graph("image_tensor", config, "run/model.ckpt-3", "out")
    flags = "--input_tfrecord_paths=eval.record", "--inference_graph=out/frozen_inference_graph.pb"
    project.run(infer_detections.main, *flags, "--output_tfrecord_path=eval.record").ends(
        2, "one of the inputs"
    )
    project.run(infer_detections.main, *flags, "--output_tfrecord_path=found.record").succeeds()
    found = [
        TfExampleDetectionAndGTParser().parse(tf.train.Example.FromString(each.numpy()))
        for each in tf.data.TFRecordDataset("found.record")
    ]
    assert [each["key"] for each in found] == [b"%d.jpg" % n for n in range(1000, 1005)]
    assert found[0]["detection_boxes"].shape == (len(found[0]["detection_scores"]), 4)


def test_the_converters_write_records_that_the_trainer_takes(project):
    root = project.folder / "VOC2007"
    for name in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (root / name).mkdir(parents=True)
    (root / "JPEGImages/a.jpg").write_bytes(records.encoded())
    (root / "ImageSets/Main/train.txt").write_text("a\n")
    (root / "Annotations/a.xml").write_text(
        "<annotation><folder>VOC2007</folder><filename>a.jpg</filename><size><width>64</width>"
        "<height>48</height></size><object><name>dog</name><bndbox><xmin>4</xmin><ymin>6</ymin>"
        "<xmax>40</xmax><ymax>30</ymax></bndbox></object></annotation>"
    )
    flags = "--data_dir=.", "--output_path=train.record", "--label_map_path=labels.pbtxt"
    project.run(create_pascal_tf_record.main, *flags).succeeds()
    boxes = [[4, 6, 9, 9], [8, 8, 30, 30], [60, 6, 9, 9]]
    content = {
        "images": [{"id": 7, "file_name": "a.jpg", "height": 48, "width": 64}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [{"image_id": 7, "category_id": 1, "bbox": box} for box in boxes],
    }
    (project.folder / "val.json").write_text(json.dumps(content))
    flags = (
        "--val_annotations_file=val.json",
        f"--val_image_dir={root}/JPEGImages",
        "--output_dir=.",
    )
    project.run(create_coco_tf_record.main, *flags).succeeds("val.json", "1 box.")
    project.edit("eval.record", "coco_val.record-?????-of-00050")
    project.check().succeeds("Training data: 1 image, 1 box", "Evaluation data: 1 image, 2 boxes")


def test_a_users_tf_function_rewrites_nothing_of_the_model(project, monkeypatch):
    """AutoGraph warned of each function that it failed on."""
    model = model_builder.build(
        config_util.get_configs_from_pipeline_file(project.config)["model"], True
    )

    @tf.function
    def losses(image):
        model.provide_groundtruth([tf.constant(records.BOXES)], [tf.eye(2)])
        images, shapes = model.preprocess(image)
        return model.loss(model.predict(images, shapes), shapes), model.regularization_losses()

    from tensorflow.python.autograph.impl import api

    converted, convert = [], api._convert_actual
    monkeypatch.setattr(
        api, "_convert_actual", lambda f, *x: converted.append(f.__module__) or convert(f, *x)
    )
    losses.get_concrete_function(tf.TensorSpec([1, 64, 64, 3]))
    assert converted == [__name__]
