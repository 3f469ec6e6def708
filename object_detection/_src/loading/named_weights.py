"""Builds a pretrained detector from the Hugging Face hub or the TF model zoo, given its name.

The first time that a COCO detector is built, its downloaded weights are tested: the detector has to
find a stop sign in a synthetic image, or an error is raised.
"""

from collections.abc import Sequence
from typing import NamedTuple

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.loading import stop_sign
from object_detection._src.loading.checkpoint_fit import check_fits
from object_detection._src.models.builders.detector_builder import Model, build_for
from object_detection._src.models.families import family_of, settle
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.zoo.configs import PRETRAINED, is_name, takes_words


class NamedModel(NamedTuple):
    """A pretrained detector with its weights loaded, together with its config and class names."""

    pipeline: Pipeline  # Without the blocks for training and data.
    model: Model
    class_names: dict[int, str]


def build_named(
    name: str, prefix: str, words: Sequence[str] | None, findings: Findings
) -> NamedModel:
    """Builds the pretrained detector called `name`, and loads its weights.

    The first time that a COCO detector's weights are used, they must pass a self-test: detecting a
    stop sign in a synthetic image.

    Args:
        name: The name of a detector from the Hugging Face hub or the TensorFlow model zoo.
        prefix: The path prefix of the detector's checkpoint in the download cache.
        words: The names of the classes to find, for an open-vocabulary model.
        findings: Receives any warnings from completing the config and building the model.
    """
    checkpoint = Checkpoint(prefix)
    pipeline, names = describe_named(name, checkpoint, words, findings)
    model = build_for(pipeline, findings, seed=0, initializes=False)
    layout = list(model.layout)
    if takes_words(name):
        class_weights = model.family.class_weights(checkpoint, model.layout, names)
        assert class_weights is not None
        if class_weights.caveat:
            raise UserError(class_weights.caveat)
        class_weights.apply()
        layout = [stored for stored in layout if stored.first_class is None]
    check_fits(checkpoint, layout, pipeline)
    checkpoint.load(layout)
    if _needs_proof(name, prefix):
        stop_sign.prove(name, model, names, prefix)
    return NamedModel(pipeline, model, names)


def describe_named(
    name: str, checkpoint: Checkpoint, words: Sequence[str] | None, findings: Findings
) -> tuple[Pipeline, dict[int, str]]:
    """Returns a pretrained detector's config and its class names by id, without building it."""
    record = PRETRAINED[name]
    pipeline = read_pipeline(record.config_path, Findings())
    for block in ("train_config", "train_input_reader", "eval_input_reader"):
        pipeline.config.ClearField(block)
    names = record.class_names()
    for class_id, category_id in record.category_ids().items():
        pipeline.config.eval_config.category_ids[class_id] = category_id
    if takes_words(name):
        names = numbered_words(name, words)
        family_of(pipeline.config.model)[1].num_classes = len(names)
    settle(pipeline, checkpoint.shapes, findings)
    return pipeline, names


def check_named_weights(source: str, prefix: str) -> None:
    """Runs a self-test on downloaded weights, if `source` is the name of a COCO detector.

    With the checkpoint at `prefix`, the detector must find a stop sign in a synthetic image. The
    test is skipped if that checkpoint has passed it before.

    Raises:
        FailedWeightsError: If the detector does not find the stop sign.
    """
    if _needs_proof(source, prefix):
        build_named(source, prefix, None, Findings())


def numbered_words(name: str, words: Sequence[str] | None) -> dict[int, str]:
    """Numbers the class names `words` from 1, for the open-vocabulary detector called `name`.

    Returns a dict from id to class name. Raises `UserError` if there are no names, or too many.
    """
    if not words:
        raise UserError(
            f"{name} needs the names of the objects to detect. Add "
            f"{flag('classes', 'raccoon,bin')}."
        )
    if len(words) > limits.CLASSES:
        raise UserError(
            f"There are {len(words):,} classes. The limit is {limits.CLASSES:,}. "
            f"Give fewer names in {flag('classes')}."
        )
    return dict(enumerate(words, start=1))


def _needs_proof(source: str, prefix: str) -> bool:
    return is_name(source) and not takes_words(source) and not stop_sign.is_proven(prefix)
