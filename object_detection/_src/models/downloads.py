"""Downloads pretrained weights by name or URL, and converts them to TensorFlow checkpoints."""

from object_detection._src.base.progress import Counter
from object_detection._src.models.families import FAMILIES
from object_detection._src.weights import pretrained


def fetch_checkpoint(source: str) -> str | None:
    """Downloads and converts pretrained weights, unless they are already in the cache.

    Args:
        source: A model's name, an hf:// name, a URL, or the path of an archive or safetensors file.

    Returns:
        The path prefix of the checkpoint in the cache. None if `source` is the path of something
        other than an archive or a safetensors file.
    """
    converters = list(filter(None, (family.converter() for family in FAMILIES)))
    return pretrained.fetch(source, lambda task, size: Counter(task, size).advance, converters)
