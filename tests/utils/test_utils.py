import subprocess
import sys
import types
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format

import object_detection
from object_detection._src.inference import drawing
from object_detection.protos import pipeline_pb2
from object_detection.utils import colab_utils, config_util, dataset_util, label_map_util, ops
from object_detection.utils import visualization_utils as viz_utils

PACKAGE = Path(object_detection.__file__).parent
INDEX = {1: {"id": 1, "name": "cat"}}


def test_configs_label_maps_and_drawing_need_neither_tensorflow_nor_pyplot():
    program = """import sys, numpy
from utils import config_util, label_map_util, visualization_utils as viz, colab_utils
config_util.get_configs_from_pipeline_file("samples/configs/ssd_mobilenet_v1_coco.config")
index = label_map_util.create_category_index_from_labelmap("data/mscoco_label_map.pbtxt")
image = numpy.zeros((99, 99, 3), "uint8")
viz.visualize_boxes_and_labels_on_image_array(image, [[9, 9, 50, 50]], [1], [1], index)
assert image.any() and not {"tensorflow", "matplotlib"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", program], cwd=PACKAGE, check=True)


@pytest.mark.end_to_end
def test_the_installation_check_says_ok():
    script = PACKAGE / "builders" / "model_builder_tf2_test.py"
    result = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert result.stderr.endswith("OK\n") and "Ran 3 tests" in result.stderr


def test_edits_to_a_config_are_saved(project):
    configs = config_util.get_configs_from_pipeline_file(
        project.config, "train_config { batch_size: 7 }"
    )
    configs["model"].ssd.num_classes = 5
    configs["eval_input_config"].tf_record_input_reader.input_path[:] = ["é.record"]
    assert "graph_rewriter_config" not in configs
    config_util.save_pipeline_config(config_util.create_pipeline_proto_from_configs(configs), "a/b")
    saved = text_format.Merge(
        Path("a/b/pipeline.config").read_text(), pipeline_pb2.TrainEvalPipelineConfig()
    )
    assert (saved.model.ssd.num_classes, saved.train_config.batch_size) == (5, 7)
    assert saved.eval_input_reader[0].tf_record_input_reader.input_path == ["é.record"]
    assert not saved.HasField("graph_rewriter")


def test_label_maps(tmp_path):
    (path := tmp_path / "map.txt").write_text(
        """item { id: 4 name: "/m/1" display_name: "cat" frequency: RARE
        keypoints { id: 0 label: "nose" } }
        item { id: 1 name: "dog" } item { id: 1 name: "hound" }"""
    )
    message = label_map_util.load_labelmap(path)
    cat = {"id": 4, "name": "cat", "frequency": "r", "keypoints": {"nose": 0}}
    assert label_map_util.create_category_index_from_labelmap(path) == {
        4: cat,
        1: {"id": 1, "name": "dog"},
    }
    assert label_map_util.convert_label_map_to_categories(message, 3) == [{"id": 1, "name": "dog"}]
    assert label_map_util.get_label_map_dict(message) == {"/m/1": 4, "dog": 1, "hound": 1}
    filled = label_map_util.get_label_map_dict(path, True, True)
    assert filled == {"cat": 4, "dog": 1, "hound": 1, "background": 0, "2": 2, "3": 3}


def test_record_helpers(tmp_path):
    xml = ElementTree.fromstring("<a><size><w>3</w></size><object><name>cat</name></object></a>")
    assert dataset_util.recursive_parse_xml_to_dict(xml) == {
        "a": {"size": {"w": "3"}, "object": [{"name": "cat"}]}
    }
    assert dataset_util.int64_feature(np.int32(3)).int64_list.value == [3]
    assert dataset_util.float_list_feature(np.array([0.5, 1])).float_list.value == [0.5, 1]
    assert dataset_util.bytes_list_feature([]).WhichOneof("kind") == "bytes_list"
    (tmp_path / "list").write_text("a -1\r\nb  1\n")
    assert dataset_util.read_examples_list(tmp_path / "list") == ["a", "b"]


def test_masks_are_pasted_into_their_boxes(monkeypatch):
    monkeypatch.setattr(ops, "tf", tf.compat.v1, raising=False)
    pasted = ops.reframe_box_masks_to_image_masks(tf.ones([1, 3, 3]), [[0.24, 0.49, 0.76, 1]], 5, 5)
    assert np.array_equal(pasted[0], np.pad(np.ones((3, 3)), [(1, 1), (2, 0)]))
    assert ops.reframe_box_masks_to_image_masks(tf.ones([0, 3, 3]), [], 5, 6).shape == (0, 5, 6)


@pytest.mark.parametrize(
    ("scores", "options", "expected"),
    [
        ([0.876, 0.6, 0.5], {}, [["N/A: 60%"], ["cat: 88%"]]),
        ([0.9, 0.9, 0.9], {"max_boxes_to_draw": 1, "skip_scores": True}, [["cat"]]),
        ([0.9, 0, 0], {"agnostic_mode": True, "track_ids": [4, 5, 6]}, [["90%: ID 4"]]),
        (None, {"max_boxes_to_draw": None}, [[""]] * 3),
    ],
)
def test_captions(scores, options, expected, monkeypatch):
    captions, image = [], np.zeros((9, 9, 3), np.uint8)
    monkeypatch.setattr(drawing, "draw_box", lambda *given: captions.append(list(given[-1])))
    classes = np.array([1, 7, 1], np.uint32)
    viz_utils.visualize_boxes_and_labels_on_image_array(
        image, np.eye(4)[:3], classes, scores, INDEX, **options
    )
    assert captions == expected


def test_boxes_masks_and_keypoints_are_drawn_in_place():
    image, mask = np.zeros((200, 400, 3), np.uint8), np.zeros((1, 200, 400), np.uint8)
    mask[:, :10, :10] = 1
    result = viz_utils.visualize_boxes_and_labels_on_image_array(
        image,
        np.array([[0.5, 0.25, 0.9, 0.75]]),
        [1],
        [0.9],
        INDEX,
        mask,
        keypoints=np.array([[[0.7, 0.4], [0.7, 0.6], [0.1, 0.9]]]),
        keypoint_scores=[[1, 1, 0]],
        keypoint_edges=[(0, 1), (1, 2)],
        use_normalized_coordinates=True,
    )
    color = np.array((127, 255, 0))  # Chartreuse, the colour of class 1.
    assert result is image and not image[160, 200].any() and not image[20, 360].any()
    assert (image[[150, 179, 140], [101, 200, 200]] == color).all()
    np.testing.assert_allclose(image[5, 5], 0.4 * color, atol=1)
    with pytest.raises(object_detection.UserError, match=r"boxes\[0\]"):
        viz_utils.draw_bounding_boxes_on_image_array(image, np.zeros((1, 2, 4)))


@pytest.mark.parametrize("side", [300, 4000])
def test_a_caption_grows_with_its_image_and_stays_inside(side):
    image = np.zeros((side, side, 3), np.uint8)
    viz_utils.draw_bounding_box_on_image_array(
        image, 0, 0.99, 1, 1, thickness=0, display_str_list=["cat"]
    )
    assert image.any(axis=(1, 2)).sum() >= max(12, side / 50) and image[:, -12:-9].any()


def test_the_editor_needs_colab():
    with pytest.raises(object_detection.UserError, match="needs Colab"):
        colab_utils.annotate([], [])


def test_the_editor_in_a_simulated_colab(page, monkeypatch):
    callbacks, boxes = {}, ["earlier"]
    monkeypatch.setitem(
        sys.modules,
        "google.colab.output",
        types.SimpleNamespace(register_callback=callbacks.__setitem__),
    )
    monkeypatch.setattr(
        "IPython.display.display", lambda script: page.add_script_tag(content=script.data)
    )
    page.expose_function("invoke", lambda name, arguments, _: callbacks[name](*arguments))
    page.evaluate("() => { window.google = { colab: { kernel: { invokeFunction: invoke } } } }")
    colab_utils.annotate([np.zeros((100, 200, 3), np.uint8)] * 2, box_storage_pointer=boxes)
    page.click("text=Next")
    page.wait_for_selector("text=Image 2 of 2")
    page.drag_and_drop(
        "canvas", "canvas", source_position={"x": 150, "y": 20}, target_position={"x": 50, "y": 60}
    )
    page.click("text=Submit")
    page.wait_for_selector("text=stored")
    assert boxes[0].shape == (0, 4)
    np.testing.assert_allclose(boxes[1], [[0.2, 0.25, 0.6, 0.75]], atol=0.02)
