"""Fetches the weights that a name or a URL stands for, with every family's converter at hand."""

from object_detection._src.base.progress import Counter
from object_detection._src.models.families import FAMILIES
from object_detection._src.weights import pretrained


def fetch_checkpoint(source: str) -> str | None:
    """Returns the prefix of a checkpoint in the cache, or None if `source` is an ordinary path."""
    converters = list(filter(None, (family.converter() for family in FAMILIES)))
    return pretrained.fetch(source, lambda task, size: Counter(task, size).advance, converters)
