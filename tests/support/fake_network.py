"""A training step and an evaluation that run no network, for tests of everything around them.

Tracing the real ones takes seconds in each run. Use the fixture `fake_step`, `fake_evaluation`, or
`fake_network` for both. The config, the checks, the input pipeline, the callbacks, the metrics, the
report and every file stay real.
"""

import numpy as np
import tensorflow as tf

from object_detection._src.engine.callbacks.interface import LEARNING_RATE, TOTAL_LOSS
from object_detection._src.engine.evaluation.predictor import Predictor
from object_detection._src.engine.trainer import Trainer
from object_detection._src.evaluation.predictions import Prediction
from object_detection._src.structures.instances import Instances


class FakeStep:
    """Updates only the first trained variable, with its slots and its moving average.

    The update depends on the batch, the seed, the learning rate and all of that state. A run that
    resumes with any of them wrong thus ends with other bits.
    """

    warm_ups = 0

    def __init__(self, state):
        self._state = state

    def __call__(self, batch, stop_requests):
        state, optimizer = self._state, self._state.optimizer
        rate = float(optimizer.learning_rate(state.step))
        pixels = np.asarray(batch.images, np.float64).sum() % 997 / 997
        boxes = np.asarray(batch.labels.boxes, np.float64).mean()
        update = pixels + boxes + int(state.seed) % 7 + int(optimizer.updates)
        for slots in optimizer.slots.values():
            update = slots[0].assign(0.5 * (slots[0] + update))
        weights = optimizer.variables[0]
        weights.assign_sub(tf.zeros(weights.shape) + 1e-3 * rate * update)
        for average in optimizer.averages[:1]:
            average.assign(0.5 * (average + weights))
        optimizer.updates.assign_add(1)
        step = int(state.step.assign_add(1))
        return {TOTAL_LOSS: 1 / step, LEARNING_RATE: rate}, stop_requests

    def queue(self, batch):
        self(batch, None)


def perfect_predictions(predictor):
    """Yields each image's own boxes as its detections, so that the boxes' mAP is 1."""
    source = predictor._data_set.source
    for record in filter(None, map(source.load, source.numbers)):
        objects = record.instances
        scores = np.full(len(objects), 0.9, np.float32)
        found = Instances(boxes=objects.boxes, classes=objects.classes, scores=scores)
        yield Prediction(record, found)


# `set_attribute` is `monkeypatch.setattr`, or plain `setattr` in a process of its own.


def install_step(set_attribute):
    set_attribute(Trainer, "build_step", lambda trainer, spec: FakeStep(trainer._state))


def install_evaluation(set_attribute):
    set_attribute(Predictor, "predictions", perfect_predictions)
