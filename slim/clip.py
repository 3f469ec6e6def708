"""CLIP's image encoder (a vision transformer) and its text encoder (Radford et al. 2021)."""

import math

import numpy as np
import tensorflow as tf

from slim.backbone import Backbone
from slim.layers import Layer, chain
from slim.mode import Mode
from slim.style import KernelStyle, normal
from slim.transformer import (
    Dense,
    Embedding,
    LayerNorm,
    PreNormLayer,
    TransformerStyle,
    as_tokens,
    reshape,
)

_SMALL_NORMAL = KernelStyle(normal(0.02))
_MEAN_RGB = (0.48145466, 0.4578275, 0.40821073)
_STDDEV_RGB = (0.26862954, 0.26130258, 0.27577711)


class PatchEmbedding(tf.Module):
    """Converts images of a static size to tokens: the class token, then a token for each patch."""

    def __init__(self, scope: str, inputs: int, channels: int, patch: int, grid: int) -> None:
        """Creates the patch projection, the class token and the position embeddings.

        Args:
            scope: The prefix of the variables' names.
            inputs: The number of channels in an image.
            channels: The number of channels in a token.
            patch: The side of a patch, in pixels.
            grid: The side, in patches, of the square grid that position embeddings are learnt for.
        """
        super().__init__()
        self.patch = patch
        self.grid = grid
        self.projection = Dense(
            f"{scope}/patch_embedding", (patch**2 * inputs, channels), bias=None
        )
        self.class_token = Embedding(f"{scope}/class_embedding", [1, channels], _SMALL_NORMAL)
        self.positions = Embedding(
            f"{scope}/position_embedding", [1 + grid**2, channels], _SMALL_NORMAL
        )

    def __call__(self, images: tf.Tensor, mode: Mode) -> tf.Tensor:
        patches = tf.nn.space_to_depth(images, self.patch)
        tokens = tf.cast(self.projection(as_tokens(patches), mode), tf.float32)
        table = tf.convert_to_tensor(self.positions.embeddings)
        class_token = tf.zeros_like(tokens[:, :1]) + (self.class_token.embeddings + table[:1])
        height, width = patches.shape[1:3]
        patch_tokens = tokens + self._resize_positions(table[1:], height, width)
        return tf.concat([class_token, patch_tokens], axis=1)

    def _resize_positions(self, positions: tf.Tensor, height: int, width: int) -> tf.Tensor:
        """Resizes position embeddings [grid * grid, C] bicubically to [height * width, C].

        The resize is done with two matmuls, because XLA has no gradient for the bicubic resize op.
        """
        if height == width == self.grid:
            return positions
        with tf.init_scope():
            identity = np.eye(self.grid, dtype=np.float32)[..., np.newaxis]
            down, across = (
                tf.image.resize(identity, [side, self.grid], "bicubic").numpy()[..., 0]
                for side in (height, width)
            )
        rows = tf.matmul(down, tf.reshape(positions, [self.grid, -1]))
        cells = tf.matmul(across, tf.reshape(rows, [height, self.grid, -1]))
        return tf.reshape(cells, [height * width, -1])


class VisionTransformer(Backbone):
    """CLIP's image encoder, as a backbone that outputs a single feature map.

    The feature map's stride is the patch size. `stages` holds lists of layers. Run in order, they
    turn images into tokens [B, 1 + P, C]: the class token and one token for each of P patches.
    """

    def __init__(
        self,
        scope: str,
        inputs: int,
        style: TransformerStyle,
        *,
        num_layers: int,
        patch: int,
        grid: int,
    ) -> None:
        super().__init__()
        self.patch = patch
        self.channels = {int(math.log2(patch)): style.channels}
        self.stages: list[list[Layer]] = [
            [
                PatchEmbedding(f"{scope}/embeddings", inputs, style.channels, patch, grid),
                LayerNorm(f"{scope}/pre_layernorm", style.channels),
            ]
        ]
        for index in range(num_layers):
            self.stages.append([PreNormLayer(f"{scope}/encoder/layers/{index}", style)])
        self.stages[-1].append(LayerNorm(f"{scope}/post_layernorm", style.channels))

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        if images.shape[-1] != 3:
            return super().normalize(images)
        return (images / 255.0 - _MEAN_RGB) / _STDDEV_RGB

    def denormalize(self, images: tf.Tensor) -> tf.Tensor:
        """Maps normalized RGB images back to values from 0 to 255."""
        return (images * _STDDEV_RGB + _MEAN_RGB) * 255.0

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        tokens = chain([layer for stage in self.stages for layer in stage], images, mode)
        height, width = (side // self.patch for side in images.shape[1:3])
        ((level, channels),) = self.channels.items()
        return {level: reshape(tokens[:, 1:], 1, [height, width, channels])}


class TextEncoder(tf.Module):
    """CLIP's text encoder, which computes one embedding from each text's token ids."""

    def __init__(
        self,
        scope: str,
        style: TransformerStyle,
        *,
        num_layers: int,
        vocabulary_size: int,
        max_length: int,
        outputs: int,
    ) -> None:
        super().__init__()
        width = style.channels
        self.words = Embedding(f"{scope}/embeddings/token_embedding", [vocabulary_size, width])
        self.positions = Embedding(f"{scope}/embeddings/position_embedding", [max_length, width])
        self.layers = [
            PreNormLayer(f"{scope}/encoder/layers/{index}", style) for index in range(num_layers)
        ]
        self.norm = LayerNorm(f"{scope}/final_layer_norm", width)
        self.projection = Dense(f"{scope}/projection", (width, outputs), bias=None)

    def __call__(self, ids: tf.Tensor, lengths: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns the texts' embeddings [B, outputs].

        Args:
            ids: int32 [B, max_length]: the token ids. The padding may be any valid id.
            lengths: int32 [B]: each text's number of tokens, without the padding.
            mode: The settings of the forward pass.
        """
        x = tf.gather(self.words.embeddings, ids) + self.positions.embeddings
        indices = tf.range(ids.shape[1])
        for layer in self.layers:
            x = layer(x, mode, visible=indices <= indices[:, tf.newaxis])  # Causal attention.
        last_tokens = tf.gather(x, lengths - 1, batch_dims=1)
        return self.projection(self.norm(last_tokens, mode), mode)
