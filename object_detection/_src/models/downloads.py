"""Downloads pretrained weights by name or URL, and converts them to TensorFlow checkpoints."""

from object_detection._src.base.progress import Counter
from object_detection._src.models.families import FAMILIES
from object_detection._src.weights import pretrained


def fetch_checkpoint(source: str) -> str | None:
    """Downloads pretrained weights and converts them to a TensorFlow checkpoint, unless cached.

    Args:
        source: A model's name, an hf:// name, a URL, or the path of an archive or safetensors file.

    Returns:
        The path prefix of the checkpoint in the cache. The result is None if `source` has none of
        these forms, for example if it is the path of an ordinary checkpoint.
    """
    converters = list(filter(None, (family.converter() for family in FAMILIES)))
    return pretrained.fetch(source, lambda task, size: Counter(task, size).advance, converters)
