import contextlib

import pytest

from object_detection._src.base.findings import Findings
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.engine.assembly import assemble
from object_detection._src.engine.feeding import training_batches
from tests.support import models, records


@pytest.mark.parametrize(
    ("augmentation", "masks", "size"),
    [
        ("ssd_random_crop", False, (150, 200)),
        ("random_patch_gaussian", False, (600, 800)),
        ("ssd_random_crop", True, (600, 800)),
    ],
)
def test_a_large_jpeg_is_decoded_at_a_size_that_is_enough(project, augmentation, masks, size):
    if masks:
        project.config.write_text(models.config_for("faster_rcnn_inception_v2"))
        project.set(models.MASKS)
    for split in ("train", "eval"):
        project.write(split, [records.with_masks(records.example(size=(600, 800)))])
    override = f"train_config {{ data_augmentation_options {{ {augmentation} {{}} }} }}"
    plan = assemble(Job(read_pipeline(str(project.config), Findings(), override)), Findings())
    training_batches(plan, 0).close()
    picture = plan.training.data.source.load(0)
    assert picture.image.shape[:2] == size
    assert picture.instances.boxes.tolist() == [pytest.approx(box) for box in records.BOXES]
    assert plan.evaluation[0].data.source.min_decoded_size is None


def test_labels_of_one_box_are_merged_on_request(project):
    project.write("train", [records.example(boxes=[records.BOXES[0]] * 2 + [records.BOXES[1]])])
    override = "train_config { merge_multiple_label_boxes: true }"
    plan = assemble(Job(read_pipeline(str(project.config), Findings(), override)), Findings())
    with contextlib.closing(training_batches(plan, first_batch=0)) as batches:
        labels = next(batches).labels
    assert labels.classes[0].numpy().tolist() == [[1, 1], [0, 0], [1, 0], [0, 0]]
    assert labels.present[0].numpy().tolist() == [True, False, True, False]
