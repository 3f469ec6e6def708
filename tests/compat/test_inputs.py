import faulthandler
import sys

import pytest
import tensorflow as tf

from object_detection import UserError, inputs
from object_detection.utils import config_util


@pytest.fixture
def configs(project):
    return config_util.get_configs_from_pipeline_file(project.config)


@pytest.fixture
def watchdog():
    """Ends the process if the test deadlocks, even while Python's global lock is held."""
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("split", ["train", "eval"])
def test_a_tf_function_can_iterate_over_the_batches(split, configs, watchdog):
    build = getattr(inputs, f"{split}_input")
    blocks = [configs[key] for key in (f"{split}_config", f"{split}_input_config", "model")]
    dataset = build(*blocks, params={"batch_size": 2})

    @tf.function(autograph=False)
    def first_labels():
        _, labels = next(iter(dataset))
        return labels

    assert first_labels()["num_groundtruth_boxes"].numpy().tolist() == [2, 2]


def test_building_the_batches_inside_a_graph_is_refused(configs):
    with tf.Graph().as_default(), pytest.raises(UserError, match="dataset_builder"):
        inputs.train_input(configs["train_config"], configs["train_input_config"], configs["model"])
