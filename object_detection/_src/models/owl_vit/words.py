"""Turns the names of classes into the embeddings that OWL-ViT compares patches with."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tokenizers
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.models.owl_vit.published import TEXT_SCOPE
from object_detection._src.models.queries import by_scope
from object_detection._src.weights.class_weights import ClassWeights
from object_detection._src.weights.layout import Layout, Part
from object_detection._src.weights.reader import Checkpoint
from slim.clip import TextEncoder
from slim.mode import INFERENCE
from slim.transformer import TransformerStyle, quick_gelu

_PROMPT = "a photo of a {}"  # CLIP learnt from captions, and knows a phrase better than a word.
_START, _END = "<|startoftext|>", "<|endoftext|>"
_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
_TOKENIZER: dict[str, Any] = {
    "version": "1.0",
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Lowercase"}]},
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [
            {"type": "Split", "pattern": {"Regex": _WORDS}, "behavior": "Removed", "invert": True},
            {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        ],
    },
}
_HEAD_CHANNELS, _TEXTS_AT_ONCE = 64, 256
_POSITIONS = f"{TEXT_SCOPE}/embeddings/position_embedding/embeddings"
_PROJECTION = f"{TEXT_SCOPE}/projection/weights"


def by_words(
    checkpoint: Checkpoint, layout: Layout, names: Mapping[int, str]
) -> ClassWeights | None:
    """Returns the embeddings of the class names, in which `_` is read as a space.

    Returns None if the checkpoint has no text encoder. The published one has, and a run's has not.
    """
    if _POSITIONS not in checkpoint.shapes:
        return None
    (variable,) = next(s for s in layout if s.first_class is not None).variables.values()
    value = variable.numpy()
    if checkpoint.shapes[_PROJECTION][1] != len(value):
        return None
    max_length = checkpoint.shapes[_POSITIONS][0]
    prompts = [_PROMPT.format(name.replace("_", " ")) for name in names.values()]
    texts = tokenize(os.path.dirname(checkpoint.prefix), prompts)
    caveat = ""
    for text, name in zip(texts, names.values(), strict=True):
        if len(text) > max_length:
            caveat = (
                f"The class name {name[:80]!r} is too long for OWL-ViT, by "
                f"{len(text) - max_length} words or parts of words. Shorten it."
            )
            del text[max_length - 1 : -1]  # The last token marks the end.
    for id_, vector in zip(names, _embedded(checkpoint, texts), strict=True):
        value[:, id_ - 1 : id_] = vector[:, np.newaxis]
    summary = "classes start from their names' meaning"
    return ClassWeights([(variable, value)], summary, caveat=caveat)


def _embedded(checkpoint: Checkpoint, texts: Sequence[Sequence[int]]) -> NDArray[Any]:
    """Returns [N, embedding size]: a vector of length 1 for each list of token ids."""
    ids = np.zeros((len(texts), checkpoint.shapes[_POSITIONS][0]), np.int32)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text)] = text
    encoder = _text_encoder(checkpoint)
    lengths = np.array(list(map(len, texts)), np.int32)
    parts = (slice(i, i + _TEXTS_AT_ONCE) for i in range(0, len(ids), _TEXTS_AT_ONCE))
    vectors = tf.concat([encoder(ids[part], lengths[part], INFERENCE) for part in parts], axis=0)
    return tf.math.l2_normalize(vectors, axis=1).numpy()


def tokenize(folder: str, texts: Sequence[str]) -> list[list[int]]:
    """CLIP's byte-pair encoding, by the `vocab.json` and `merges.txt` in a folder."""
    paths = [os.path.join(folder, name) for name in ("vocab.json", "merges.txt")]
    if not all(map(os.path.exists, paths)):
        raise UserError(
            "OWL-ViT's weights came without their vocabulary. Name owlvit-base, or its hf:// "
            "repository, in place of the file."
        )
    vocabulary = json.loads(Path(paths[0]).read_bytes())
    merges = Path(paths[1]).read_text("utf-8").splitlines()[1:]  # After the version's line.
    # As a description, because that is the one way to build it that all versions share.
    model = {"type": "BPE", "vocab": vocabulary, "merges": merges, "end_of_word_suffix": "</w>"}
    tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(_TOKENIZER | {"model": model}))
    if hasattr(tokenizer, "compile"):  # From version 1 on.
        tokenizer = tokenizer.compile()
    return [[vocabulary[_START], *tokenizer.encode(text).ids, vocabulary[_END]] for text in texts]


def _text_encoder(checkpoint: Checkpoint) -> TextEncoder:
    shapes = checkpoint.shapes
    length, width = shapes[_POSITIONS]
    layers = f"{TEXT_SCOPE}/encoder/layers/"
    encoder = TextEncoder(
        TEXT_SCOPE,
        TransformerStyle(width, max(width // _HEAD_CHANNELS, 1), 4 * width, quick_gelu),
        num_layers=len({key.split("/")[3] for key in shapes if key.startswith(layers)}),
        vocabulary_size=shapes[f"{TEXT_SCOPE}/embeddings/token_embedding/embeddings"][0],
        max_length=length,
        outputs=shapes[_PROJECTION][1],
    )
    checkpoint.load(list(by_scope(encoder, Part.HEADS)))
    return encoder
