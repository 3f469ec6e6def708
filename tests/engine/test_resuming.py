"""A run is resumed only if its weights still mean what they meant."""

import pytest
import tensorflow as tf

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.checks.resuming import check_same_label_map
from object_detection._src.cli import verbs
from object_detection._src.config.label_map import read_label_map
from object_detection._src.models.builders.detector_builder import build_model
from object_detection._src.weights.layout import object_tree
from tests.support import models, records


def label_map(*classes):
    """Each class is NAME or NAME=DISPLAY_NAME, with ids from 1. None leaves an id unused."""
    items = ((id_, *text.partition("=")[::2]) for id_, text in enumerate(classes, 1) if text)
    return "".join(f'item {{ id: {i} name: "{n}" display_name: "{d}" }}\n' for i, n, d in items)


def compare(project, before, now):
    project.model_dir.mkdir()
    project.labels.write_text(label_map(*before), encoding="utf-8")
    pipeline, findings = read_pipeline(str(project.config), Findings()), Findings()
    RunFolder("run").record(pipeline, read_label_map("labels.pbtxt"))
    project.labels.write_text(label_map(*now), encoding="utf-8")
    check_same_label_map(RunFolder("run"), read_label_map("labels.pbtxt"), findings, trains=True)
    return findings


@pytest.mark.parametrize(
    ("before", "now", "case"),
    [
        (["cat", "dog"], ["dog", "cat"], "'cat' was 1 and is 2"),
        (["cat", "dog"], ["dog", "zebra"], "'dog' was 2 and is 1"),
        (["cat", None, "dog"], ["cat", "dog"], "'dog' was 3 and is 2"),
        (["cat", "big_dog"], ["Big Dog", "Cat"], "'big_dog' was 2 and is 1"),
        (["Cat", "cat"], ["cat", "Cat"], "'Cat' was 1 and is 2"),
        (["/m/1=cat", "/m/2=dog"], ["dog", "cat"], "'cat' was 1 and is 2"),
        (["cat", "dog"], ["/m/2=dog", "/m/1=cat"], "'cat' was 1 and is 2"),
    ],
)
def test_a_class_with_another_id_is_an_error(before, now, case, project):
    (error,) = compare(project, before, now).errors
    assert case in error and "labels.pbtxt" in error and "run/label_map.pbtxt" in error


@pytest.mark.parametrize(
    ("now", "case"),
    [
        (["kitten", None, "dog"], "id 1 was 'cat' and is 'kitten'"),
        (["cat=dog", None, "dog=cat"], "id 1 was 'cat' and is 'cat' (shown as 'dog')"),
        (["cat", "fox", "dog"], "id 2 was unused and is 'fox'"),
        ([None, None, "dog"], "id 1 was 'cat' and is unused"),
    ],
)
def test_a_change_that_moves_no_class_is_a_warning(now, case, project):
    findings = compare(project, ["cat", None, "dog"], now)
    assert findings.errors == [] and case in findings.warnings[0]


def test_another_spelling_of_the_same_label_map_is_no_change(project):
    findings = compare(project, ["caf\u00e9", "dog"], ["cafe\u0301", "dog=dog"])
    assert findings.errors == findings.warnings == []


@pytest.mark.parametrize("place", ["labels.pbtxt", "run/label_map.pbtxt"])
def test_every_command_refuses_swapped_classes_before_it_writes(place, project, fake_network):
    project.model_dir.mkdir()
    labels = project.labels.rename(project.folder / place)
    project.edit("labels.pbtxt", place)
    project.train().succeeds()
    labels.write_text(label_map("dog", "cat"))
    before = {path: path.read_bytes() for path in project.model_dir.glob("*.*")}
    phrases = (place, "'cat' was 1 and is 2", "Give the classes their earlier ids")
    project.train("--num_train_steps=4").refuses(*phrases)
    project.run(verbs.main, "train", project.config, "--model_dir=run").refuses(*phrases)
    project.train("--checkpoint_dir=run/best", "--eval_timeout=0").refuses(*phrases)
    assert {path: path.read_bytes() for path in project.model_dir.glob("*.*")} == before


def test_masks_can_be_neither_dropped_from_a_run_nor_added_to_it(project):
    for split in ("train", "eval"):
        project.write(split, [records.with_masks(records.example(n)) for n in range(2)])
    project.config.write_text(models.config_for("faster_rcnn_inception_v2"))
    for folder, override in (("masks", models.MASKS), ("run", None)):
        pipeline = read_pipeline(str(project.config), Findings(), override)
        tree = object_tree(build_model(pipeline.config.model).layout)
        tf.train.Checkpoint(model=tree, step=tf.Variable(1, dtype="int64")).save(f"{folder}/ckpt")
        assert assemble(Job(pipeline, RunFolder(folder)), Findings()).training.resume_from.step == 1
    project.train(model_dir="masks").refuses("trained with masks", "tiny.config")
    project.train(f"--config_override={models.MASKS}").refuses("trained without masks")
