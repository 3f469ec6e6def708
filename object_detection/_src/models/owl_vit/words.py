"""Computes OWL-ViT's class embeddings from class names, with CLIP's text encoder."""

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
from object_detection._src.models.parts.queries import by_scope
from object_detection._src.weights.class_weights import ClassWeights
from object_detection._src.weights.layout import Layout, Part
from object_detection._src.weights.reader import Checkpoint
from slim.clip import TextEncoder
from slim.mode import INFERENCE
from slim.transformer import TransformerStyle, quick_gelu
from slim.weights import placeholder_kernels

_PROMPT = "a photo of a {}"  # CLIP was trained on captions, so a phrase works better than a word.
_START_TOKEN = "<|startoftext|>"
_END_TOKEN = "<|endoftext|>"
_WORD_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+"
_TOKENIZER: dict[str, Any] = {
    "version": "1.0",
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFC"}, {"type": "Lowercase"}]},
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [
            {
                "type": "Split",
                "pattern": {"Regex": _WORD_PATTERN},
                "behavior": "Removed",
                "invert": True,
            },
            {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        ],
    },
}
_HEAD_CHANNELS = 64  # The channel count of one attention head.
_TEXT_BATCH_SIZE = 256
_POSITIONS_KEY = f"{TEXT_SCOPE}/embeddings/position_embedding/embeddings"
_PROJECTION_KEY = f"{TEXT_SCOPE}/projection/weights"


def from_text_embeddings(
    checkpoint: Checkpoint, layout: Layout, names: Mapping[int, str]
) -> ClassWeights | None:
    """Returns initial class embeddings, which the checkpoint's text encoder computes from names.

    Args:
        checkpoint: The checkpoint to fine-tune from.
        layout: The model's layers, with their checkpoint keys.
        names: The class names by id, from 1. An underscore in a name is read as a space.

    Returns:
        The values to assign, or None if the checkpoint has no text encoder or its embedding size
        differs from the model's. The published checkpoint has a text encoder. A checkpoint that a
        training run saved does not.
    """
    if _POSITIONS_KEY not in checkpoint.shapes:
        return None
    class_layer = next(stored for stored in layout if stored.first_class is not None)
    (variable,) = class_layer.variables.values()
    value = variable.numpy()
    if checkpoint.shapes[_PROJECTION_KEY][1] != len(value):
        return None
    max_length = checkpoint.shapes[_POSITIONS_KEY][0]
    prompts = [_PROMPT.format(name.replace("_", " ")) for name in names.values()]
    texts = tokenize(os.path.dirname(checkpoint.prefix), prompts)
    caveat = ""
    for text, name in zip(texts, names.values(), strict=True):
        if len(text) > max_length:
            caveat = (
                f"The class name {name[:80]!r} is too long for OWL-ViT, by "
                f"{len(text) - max_length} tokens. Shorten the name."
            )
            del text[max_length - 1 : -1]  # Truncates the text, but keeps the end token.
    for id_, vector in zip(names, _embed_texts(checkpoint, texts), strict=True):
        value[:, id_ - 1 : id_] = vector[:, np.newaxis]
    summary = "classes initialized from their names' text embeddings"
    return ClassWeights([(variable, value)], summary, caveat=caveat)


def _embed_texts(checkpoint: Checkpoint, texts: Sequence[Sequence[int]]) -> NDArray[Any]:
    """Returns a unit-length embedding for each list of token ids, as [N, embedding size]."""
    ids = np.zeros((len(texts), checkpoint.shapes[_POSITIONS_KEY][0]), np.int32)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text)] = text
    encoder = _load_text_encoder(checkpoint)
    lengths = np.array([len(text) for text in texts], np.int32)
    batches = []
    for start in range(0, len(ids), _TEXT_BATCH_SIZE):
        rows = slice(start, start + _TEXT_BATCH_SIZE)
        batches.append(encoder(ids[rows], lengths[rows], INFERENCE))
    return tf.math.l2_normalize(tf.concat(batches, axis=0), axis=1).numpy()


def tokenize(folder: str, texts: Sequence[str]) -> list[list[int]]:
    """Returns each text's token ids in CLIP's byte-pair encoding, with the start and end tokens.

    Raises:
        UserError: If `folder` lacks `vocab.json` or `merges.txt`, which define the encoding.
    """
    paths = [os.path.join(folder, name) for name in ("vocab.json", "merges.txt")]
    if not all(map(os.path.exists, paths)):
        raise UserError(
            "OWL-ViT's weights have no tokenizer vocabulary. Pass owlvit-base, or its hf:// "
            "repository, instead of the weights file."
        )
    vocabulary = json.loads(Path(paths[0]).read_bytes())
    merges = Path(paths[1]).read_text("utf-8").splitlines()[1:]  # The first line is a version.
    # JSON is the only way to build a tokenizer that all versions of `tokenizers` share.
    model = {"type": "BPE", "vocab": vocabulary, "merges": merges, "end_of_word_suffix": "</w>"}
    tokenizer: Any = tokenizers.Tokenizer.from_str(json.dumps(_TOKENIZER | {"model": model}))
    if hasattr(tokenizer, "compile"):  # `tokenizers` has this step from version 1 on.
        tokenizer = tokenizer.compile()
    return [
        [vocabulary[_START_TOKEN], *tokenizer.encode(text).ids, vocabulary[_END_TOKEN]]
        for text in texts
    ]


def _load_text_encoder(checkpoint: Checkpoint) -> TextEncoder:
    """Builds CLIP's text encoder with the sizes that a checkpoint has, and loads its weights."""
    shapes = checkpoint.shapes
    length, width = shapes[_POSITIONS_KEY]
    layers = f"{TEXT_SCOPE}/encoder/layers/"
    with placeholder_kernels():
        encoder = TextEncoder(
            TEXT_SCOPE,
            TransformerStyle(width, max(width // _HEAD_CHANNELS, 1), 4 * width, quick_gelu),
            num_layers=len({key.split("/")[3] for key in shapes if key.startswith(layers)}),
            vocabulary_size=shapes[f"{TEXT_SCOPE}/embeddings/token_embedding/embeddings"][0],
            max_length=length,
            outputs=shapes[_PROJECTION_KEY][1],
        )
    checkpoint.load(list(by_scope(encoder, Part.HEADS)))
    return encoder
