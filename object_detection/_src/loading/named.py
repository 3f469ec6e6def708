"""Opens a pretrained detector by name, such as a model zoo name, and downloads it on first use."""

from collections.abc import Sequence

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.loading.named_weights import build_named, numbered_words
from object_detection._src.loading.trained import Trained
from object_detection._src.models.downloads import fetch_checkpoint
from object_detection._src.weights import cache
from object_detection._src.weights.download import FetchError
from object_detection._src.zoo.configs import takes_words


def open_named(name: str, words: Sequence[str] | None, findings: Findings) -> Trained:
    """Returns the pretrained detector called `name`, with its weights loaded.

    `words` are the class names to detect, for an open-vocabulary model.
    """
    if takes_words(name):
        numbered_words(name, words)  # A mistake in the words is named before a long download.
    prefix = _fetch(name)
    pipeline, model, class_names = build_named(name, prefix, words, findings)
    findings.note(f"Model: {name}, from {prefix}")
    return Trained(prefix, 0, pipeline, model, ModelCard(pipeline, class_names, {}))


def _fetch(name: str) -> str:
    """Returns the prefix of a named detector's checkpoint, which is downloaded if need be."""
    try:
        prefix = fetch_checkpoint(name)
    except FetchError as error:
        raise UserError(
            f"{name} cannot be downloaded: {error.problem}. Try again, or load the model on a "
            f"machine with internet access and copy that machine's {cache.root()} folder to this "
            "machine."
        ) from None
    assert prefix is not None
    return prefix
