"""Opens a pretrained detector by name, such as a model zoo name, and downloads it on first use."""

import functools
from collections.abc import Sequence

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.loading.checkpoint_model import CheckpointModel, Facts
from object_detection._src.loading.graph_cache import GraphCache
from object_detection._src.loading.named_weights import build_named, describe_named, numbered_words
from object_detection._src.loading.trained import Trained
from object_detection._src.models.downloads import fetch_checkpoint
from object_detection._src.weights import cache
from object_detection._src.weights.download import FetchError
from object_detection._src.weights.reader import Checkpoint
from object_detection._src.zoo.configs import takes_words


def open_named(name: str, words: Sequence[str] | None, findings: Findings) -> Trained:
    """Returns the pretrained detector called `name`, with its weights loaded.

    `words` are the class names to detect, for an open-vocabulary model.
    """
    return _build(name, _fetch(name, words, findings), words, findings)


def open_named_with_cached_graphs(
    name: str, words: Sequence[str] | None, findings: Findings
) -> CheckpointModel:
    """Opens a pretrained detector for a CPU, with its traced graphs cached on disk.

    If the detector has been opened with these class names (`words`) before, its layers are not
    built unless a needed graph is missing from the cache, or a caller asks for the built model.
    """
    prefix = _fetch(name, words, findings)
    pipeline, class_names = describe_named(name, Checkpoint(prefix), words, findings)
    config = pipeline.config.SerializeToString(deterministic=True)
    graph_cache = GraphCache(prefix, (config, class_names))
    built = functools.cache(lambda: _build(name, prefix, words, Findings()))
    stored_facts = graph_cache.read_facts()
    if stored_facts is None:
        facts = Facts.of(built().model)  # Building also validates the weights and the class names.
        graph_cache.write_facts(facts._asdict())
    else:
        facts = Facts(**stored_facts)
    return CheckpointModel(prefix, ModelCard(pipeline, class_names, {}), facts, built, graph_cache)


def _build(name: str, prefix: str, words: Sequence[str] | None, findings: Findings) -> Trained:
    pipeline, model, class_names = build_named(name, prefix, words, findings)
    return Trained(prefix, 0, pipeline, model, ModelCard(pipeline, class_names, {}))


def _fetch(name: str, words: Sequence[str] | None, findings: Findings) -> str:
    """Returns the prefix of a named detector's checkpoint, which is downloaded if need be."""
    if takes_words(name):
        numbered_words(name, words)  # Validates the class names before the long download.
    try:
        prefix = fetch_checkpoint(name)
    except FetchError as error:
        raise UserError(
            f"{name} cannot be downloaded: {error.problem}. Try again, or load the model on a "
            f"machine with internet access and copy that machine's {cache.root()} folder to this "
            "machine."
        ) from None
    assert prefix is not None
    findings.note(f"Model: {name}, from {prefix}")
    return prefix
