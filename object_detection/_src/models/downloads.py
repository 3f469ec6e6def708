"""Downloads pretrained weights by name or URL, and converts them with the families' converters."""

from object_detection._src.base.progress import Counter
from object_detection._src.models.families import FAMILIES
from object_detection._src.weights import pretrained


def fetch_checkpoint(source: str) -> str | None:
    """Downloads and converts pretrained weights, unless they are already in the cache.

    Args:
        source: A model's name, an hf:// name, a URL, or the path of an archive or safetensors file.

    Returns:
        The prefix of the cached checkpoint, or None if `source` is any other path.
    """
    converters = list(filter(None, (family.converter() for family in FAMILIES)))
    return pretrained.fetch(source, lambda task, size: Counter(task, size).advance, converters)
