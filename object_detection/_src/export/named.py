"""Opens a published detector or a model of upstream's zoo by name, downloading it if needed."""

from collections.abc import Sequence

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.checks.weights import check_fits
from object_detection._src.config.card import ModelCard
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.published import PUBLISHED, coco_names
from object_detection._src.config.zoo import config_path, takes_words
from object_detection._src.export.trained import Trained
from object_detection._src.models.builders.detector_builder import build_for
from object_detection._src.models.downloads import fetch_checkpoint
from object_detection._src.models.families import family_of, settle
from object_detection._src.weights import cache
from object_detection._src.weights.download import FetchError
from object_detection._src.weights.reader import Checkpoint


def open_named(name: str, words: Sequence[str] | None, findings: Findings) -> Trained:
    """Builds a pretrained detector by name. Its checkpoint is downloaded on first use.

    Args:
        name: A published detector, or a model of upstream's zoo.
        words: The classes to detect, for an open-vocabulary model. Other models ignore them.
        findings: Collects notes and warnings.
    """
    pipeline = read_pipeline(config_path(name), Findings())
    for block in ("train_config", "train_input_reader", "eval_input_reader"):
        pipeline.config.ClearField(block)
    if name in PUBLISHED:
        names = PUBLISHED[name].class_names()
        pipeline.config.eval_config.category_ids.update(PUBLISHED[name].category_ids())
    else:
        names = coco_names()
    if takes_words(name):
        names = _class_names_by_id(name, words)
        _, model_block = family_of(pipeline.config.model)
        model_block.num_classes = len(names)
    checkpoint = Checkpoint(_fetch(name))
    settle(pipeline, checkpoint.shapes, findings)
    model = build_for(pipeline, findings, seed=0)
    if takes_words(name):
        class_weights = model.family.class_weights(checkpoint, model.layout, names)
        assert class_weights is not None
        class_weights.apply()
        layout = [stored for stored in model.layout if stored.first_class is None]
    else:
        layout = list(model.layout)
    check_fits(checkpoint, layout, pipeline)
    checkpoint.load(layout)
    findings.note(f"Model: {name}, from {checkpoint.prefix}")
    return Trained(checkpoint.prefix, 0, pipeline, model, ModelCard(pipeline, names, {}))


def _class_names_by_id(name: str, words: Sequence[str] | None) -> dict[int, str]:
    """Numbers an open-vocabulary model's classes from 1. Raises if there are none or too many."""
    if not words:
        raise UserError(
            f"{name} finds what words name, and none were given. Add --classes raccoon,bin, or in "
            'Python classes=["raccoon", "bin"].'
        )
    if len(words) > limits.CLASSES:
        raise UserError(f"There are {len(words):,} classes. The limit is {limits.CLASSES:,}.")
    return dict(enumerate(words, start=1))


def _fetch(name: str) -> str:
    """Returns the prefix of a named model's checkpoint, which is downloaded if it is not cached."""
    try:
        prefix = fetch_checkpoint(name)
    except FetchError as error:
        raise UserError(
            f"{name} cannot be downloaded: {error.problem}. Try again. Or use it once on a machine "
            f"that can download it, and copy that machine's {cache.root()} here."
        ) from None
    assert prefix is not None
    return prefix
