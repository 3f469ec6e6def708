import contextlib
import io

import numpy as np
import pytest
from PIL import Image

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly import feeding
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.data.images.codec import BadImageError, decode_image
from object_detection._src.loader.jpeg import decode_jpeg
from tests.support import models, records


@pytest.mark.parametrize(
    ("augmentation", "masks", "size"),
    [
        ("ssd_random_crop", False, (150, 200)),
        ("random_patch_gaussian", False, (600, 800)),
        ("ssd_random_crop", True, (150, 200)),
    ],
)
def test_a_large_jpeg_is_decoded_at_a_size_that_is_enough(project, augmentation, masks, size):
    if masks:
        project.config.write_text(models.config_for("faster_rcnn_inception_v2"))
        project.set(models.MASKS)
    for split in ("train", "eval"):
        project.write(split, [records.with_masks(records.example(size=(600, 800)))])
    override = f"train_config {{ data_augmentation_options {{ {augmentation} {{}} }} }}"
    spec = assemble(Job(read_pipeline(str(project.config), Findings(), override)), Findings())
    picture = spec.training.input.source.load(0)
    assert picture.image.shape[:2] == size
    assert picture.instances.boxes.tolist() == [pytest.approx(box) for box in records.BOXES]
    assert spec.evaluation.sets[0].source.min_decoded_size is None


def test_labels_of_one_box_are_merged_on_request(project):
    project.write("train", [records.example(boxes=[records.BOXES[0]] * 2 + [records.BOXES[1]])])
    override = "train_config { merge_multiple_label_boxes: true }"
    spec = assemble(Job(read_pipeline(str(project.config), Findings(), override)), Findings())
    with contextlib.closing(spec.training.input.open_batches(first_batch=0)) as batches:
        labels = next(batches).labels
    assert labels.classes[0].numpy().tolist() == [[1, 1], [0, 0], [1, 0], [0, 0]]
    assert labels.present[0].numpy().tolist() == [True, False, True, False]


def test_each_quarter_of_a_mosaic_ignores_what_its_own_image_does_not_label(project):
    def plain(channel):
        file = io.BytesIO()
        Image.new("RGB", (64, 48), [(255, 0, 0), (0, 255, 0)][channel]).save(file, "PNG")
        return records.example(encoded=[file.getvalue()], labelled_classes=[channel + 1])

    project.write("train", [plain(number % 2) for number in range(8)])
    override = "data_augmentation_options { random_mosaic { probability: 1 } }"
    with contextlib.closing(batches_of(project, override)) as batches:
        batch = next(batches)
    places = np.random.default_rng(0).uniform(0, 1, [200, 2]).astype(np.float32)
    rows, columns = (places * batch.images.shape[1:3]).astype(int).T
    is_red = batch.images.numpy()[:, rows, columns, 0] > 127
    is_ignored = batch.labels.ignored_at(places).numpy()
    assert any(0 < share < 1 for share in is_red.mean(axis=1))
    assert (is_ignored == np.stack([~is_red, is_red], axis=2)).mean() > 0.95  # Edges are blended.


def test_only_a_crowd_of_weight_0_is_a_region_and_no_object(project):
    boxes = [*records.BOXES, [0.0, 0.0, 0.25, 0.5]]
    item = records.example(boxes=boxes, object_is_crowd=[1, 1, 0], object_weight=[0.0, 1.0, 0.0])
    project.write("train", [item])
    with contextlib.closing(batches_of(project, "")) as batches:
        labels = next(batches).labels
    assert labels.present[0].numpy().tolist() == [False, True, True, False]
    assert labels.ignored.classes[0].numpy().tolist() == [[True, True]]
    assert labels.ignored.boxes[0, 0, ::2].numpy() == pytest.approx(boxes[0][::2])


def batches_of(project, override, first_batch=0):
    override = f"train_config {{ {override} }}"
    pipeline = read_pipeline(str(project.config), Findings(), override)
    spec = assemble(Job(pipeline, evaluates=False, seed=1), Findings())
    spec.training.input.source.cache_bytes = 0
    return spec.training.input.open_batches(first_batch=first_batch)


def first_batches(project, override, first_batch=0, count=4):
    with contextlib.closing(batches_of(project, override, first_batch)) as batches:
        return np.concatenate([next(batches).images for _ in range(count)])


def test_mosaics_decode_a_record_about_once_and_resume_alike(project, monkeypatch):
    project.write("train", records.examples(200))
    decoded, real = [], feeding.decode_jpeg
    monkeypatch.setattr(feeding, "decode_jpeg", lambda *x: decoded.append(1) or real(*x))
    mosaics = "data_augmentation_options { random_mosaic { probability: 1 } }"
    images = first_batches(project, mosaics, count=40)
    assert 160 <= len(decoded) < 220  # Some batches are read ahead.
    np.testing.assert_array_equal(first_batches(project, mosaics, first_batch=36), images[-16:])


def test_colours_change_alike_in_one_kernel_after_resizing(project):
    steps = """
      data_augmentation_options { random_adjust_contrast { min_delta: 1.3 max_delta: 1.3 } }
      data_augmentation_options { random_adjust_saturation { min_delta: 2.5 max_delta: 2.5 } }"""
    plain = first_batches(project, steps + " jit_compile: false")
    np.testing.assert_allclose(first_batches(project, steps), plain, atol=0.01)
    flip = "data_augmentation_options { random_horizontal_flip {} }"
    assert np.abs(first_batches(project, flip) - plain).max() > 20


def test_padding_is_not_tinted(project):
    project.set(
        """model { ssd { image_resizer { keep_aspect_ratio_resizer {
          min_dimension: 64 max_dimension: 64 pad_to_max_dimension: true } } } }"""
    )
    images = first_batches(project, "data_augmentation_options { random_distort_color {} }")
    assert images[:, 0].any() and not images[:, -1].any()


@pytest.mark.parametrize("enough", [None, (30, 30), (9, 9), (1, 1)])
@pytest.mark.parametrize("options", [{}, {"subsampling": 0}, {"progressive": True}])
def test_tensorflows_decoder_gives_pillows_pixels(enough, options):
    file, noise = io.BytesIO(), np.random.default_rng(0).integers(0, 256, [75, 101, 3], np.uint8)
    Image.fromarray(noise).save(file, "JPEG", **options)
    whole = file.getvalue()
    np.testing.assert_array_equal(
        decode_image(whole, enough, decode_jpeg), decode_image(whole, enough)
    )
    with pytest.raises(BadImageError):
        decode_image(whole[: len(whole) // 2], enough, decode_jpeg)
