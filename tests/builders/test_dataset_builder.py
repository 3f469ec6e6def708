import gzip
import io
import uuid
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from object_detection import UserError
from object_detection._src.base import files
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
        ({"object_mask": [1.0] * 20}, "a mask has 10 values"),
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


def test_an_iterator_works_inside_a_tf_function(tmp_path):
    config = reader(records.write(tmp_path / "set", records.examples(2)), "shuffle: false")

    @tf.function(autograph=False)
    def first_batch():
        return dataset_builder.build(config, 2).make_initializable_iterator().get_next()

    # Running a Python callback here would deadlock, so the graph is inspected first.
    assert "PyFunc" not in str(first_batch.get_concrete_function().graph.as_graph_def())
    assert first_batch()["filename"].numpy().tolist() == [b"0.jpg", b"1.jpg"]


def test_tf1_iterators_work_in_a_session(tmp_path):
    config = reader(records.write(tmp_path / "set", [records.example(5)]))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        dataset = dataset_builder.build(config)
        iterators = [
            dataset.make_one_shot_iterator(),
            dataset_builder.make_initializable_iterator(dataset),
        ]
        session.run(tf.compat.v1.tables_initializer())
        assert session.run([each.get_next()["filename"] for each in iterators]) == [b"5.jpg"] * 2


def test_reads_plain_gzip_and_remote_files_together(tmp_path):
    plain, packed, uploaded = (
        Path(records.write(tmp_path / f"{number}.record", [records.example(number)]))
        for number in range(3)
    )
    packed.write_bytes(gzip.compress(packed.read_bytes()))
    remote = f"ram://{uuid.uuid4().hex}/2.record"
    files.write(remote, uploaded.read_bytes())
    config = reader(plain)
    config.tf_record_input_reader.input_path.extend([str(packed), remote])
    dataset = dataset_builder.build(config)
    files.remove(remote)  # TensorFlow cannot read every bucket, so it must read a local copy.
    assert filenames(dataset) == ["0.jpg", "1.jpg", "2.jpg"]


def test_a_truncated_file_is_named(tmp_path):
    path = Path(records.write(tmp_path / "cut.record", records.examples(2)))
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match=r"cut\.record"):
        dataset_builder.build(reader(path))


@pytest.fixture
def text_files(tmp_path):
    """Four files of five lines each, from "a0" to "d4"."""
    for letter in "abcd":
        (tmp_path / f"{letter}.txt").write_text("\n".join(f"{letter}{n}" for n in range(5)))
    return sorted(map(str, tmp_path.glob("*.txt")))


def read_lines(paths, settings, shard=None, count=-1):
    config = message("InputReader", settings)
    dataset = dataset_builder.read_dataset(tf.data.TextLineDataset, paths, config, shard)
    return [line.decode() for line in dataset.take(count).as_numpy_iterator()]


def test_read_dataset_shuffles_each_epoch_anew(text_files):
    lines = read_lines(text_files, "num_epochs: 2")
    in_order = read_lines(text_files, "num_epochs: 1 shuffle: false")
    assert sorted(lines[:20]) == sorted(lines[20:]) == in_order
    assert lines[:20] != lines[20:]


def test_read_dataset_draws_from_each_entry_by_its_weight(text_files):
    lines = read_lines(text_files[:3], "sample_from_datasets_weights: [1, 0, 9]", count=300)
    letters = [line[0] for line in lines]
    assert letters.count("b") == 0
    assert 0 < letters.count("a") < 75


def test_workers_get_different_files_although_they_shuffle(text_files):
    for worker, letters in enumerate(["ac", "bd"]):
        shard = dataset_builder.shard_function_for_context(tf.distribute.InputContext(2, worker, 2))
        lines = read_lines(text_files, "num_epochs: 3", shard)
        assert {line[0] for line in lines} == set(letters)


def test_a_worker_reads_whole_files_if_there_are_enough(tmp_path):
    for shard in range(2):
        records.write(tmp_path / f"set-{shard}", records.examples(2, first=2 * shard))
    context = tf.distribute.InputContext(2, 1, 2)
    dataset = dataset_builder.build(reader(tmp_path / "set-*"), input_context=context)
    assert filenames(dataset) == ["2.jpg", "3.jpg"]
