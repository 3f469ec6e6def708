import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from object_detection import UserError
from object_detection.builders import dataset_builder
from tests.support import records
from tests.support.components import message


def reader(path, settings="num_epochs: 1 shuffle: false"):
    return message("InputReader", f'tf_record_input_reader {{ input_path: "{path}" }} {settings}')


def filenames(dataset):
    return [item["filename"].numpy().decode() for item in dataset]


@pytest.mark.parametrize("pattern", ["set-*", "set-?????-of-00002", "set@2"])
def test_reads_shards(pattern, tmp_path):
    for shard in range(2):
        records.write(tmp_path / f"set-0000{shard}-of-00002", [records.example(shard)])
    assert filenames(dataset_builder.build(reader(tmp_path / pattern))) == ["0.jpg", "1.jpg"]


def test_batches_are_transformed_and_padded(tmp_path):
    path = records.write(tmp_path / "set", [records.example(), records.example(1, [], (20, 90))])
    (batch,) = dataset_builder.build(reader(path), 2, lambda item: item | {"extra": 1})
    assert batch["image"].shape == (2, 48, 90, 3)
    assert batch["groundtruth_classes"].numpy().tolist() == [[1, 2], [0, 0]]
    assert batch["extra"].numpy().tolist() == [1, 1]
    np.testing.assert_allclose(batch["groundtruth_boxes"][0], records.BOXES)


def test_workers_share_one_file_by_record(tmp_path):
    config = reader(records.write(tmp_path / "set", records.examples(7)), "num_epochs: 1")
    contexts = [tf.distribute.InputContext(2, worker, 2) for worker in range(2)]
    shares = [filenames(dataset_builder.build(config, input_context=c)) for c in contexts]
    assert sorted(shares[0] + shares[1]) == [f"{number}.jpg" for number in range(7)]


@pytest.mark.parametrize("kind", ["PNG_MASKS", "NUMERICAL_MASKS"])
def test_reads_masks(kind, tmp_path):
    mask, file = np.tri(48, 64, dtype=np.uint8), io.BytesIO()
    Image.fromarray(mask).save(file, "PNG")
    stored = [file.getvalue()] if kind == "PNG_MASKS" else mask.ravel().astype(float).tolist()
    path = records.write(
        tmp_path / "set", [records.example(0, records.BOXES[:1], object_mask=stored)]
    )
    (item,) = dataset_builder.build(
        reader(path, f"num_epochs: 1 load_instance_masks: true mask_type: {kind}")
    )
    assert np.array_equal(item["groundtruth_instance_masks"], [mask])


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        ({}, "records hold no image/object/mask"),
        ({"object_mask": [records.encoded(kind="PNG")] * 2}, "Set mask_type: PNG_MASKS"),
        ({"object_mask": [1.0] * 20}, "Masks differ in size"),
    ],
)
def test_masks_that_do_not_fit_the_settings(features, cause, tmp_path):
    path = records.write(tmp_path / "set", [records.example(**features)])
    with pytest.raises(UserError, match=cause):
        dataset_builder.build(reader(path, "load_instance_masks: true"))


def test_reads_other_programs_records(shared):
    folder = shared / "corpus" / "annotations" / "roboflow_tfrecord"
    (path,), (labels,) = folder.glob("*record"), folder.glob("*.pbtxt")
    items = list(dataset_builder.build(reader(path, f'num_epochs: 1 label_map_path: "{labels}"')))
    assert len(items) == 3
    assert all(item["num_groundtruth_boxes"] > 0 for item in items)
