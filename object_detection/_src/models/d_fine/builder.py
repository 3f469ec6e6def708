"""Builds a D-FINE detector from a config's `DFine` message, and maps it to checkpoint keys."""

from collections.abc import Iterator

from object_detection._src.config.settings import require
from object_detection._src.models.builders.feature_types import FeatureType, feature_type
from object_detection._src.models.builders.post_processing_builder import build_nms
from object_detection._src.models.builders.set_loss_builder import (
    build_set_loss,
    check_heads,
    one_input_size,
)
from object_detection._src.models.d_fine.decoder import Proposer, Refiner
from object_detection._src.models.d_fine.encoder import FusionStyle, HybridEncoder
from object_detection._src.models.d_fine.loss import DFineLoss
from object_detection._src.models.d_fine.model import DFineNetwork
from object_detection._src.models.parts.queries import by_scope
from object_detection._src.weights.layout import Layout, Part
from object_detection.protos.d_fine_pb2 import DFine
from slim import hgnet
from slim.layers import block
from slim.style import GLOROT, Activation, NormStyle, Style
from slim.transformer import TransformerStyle, gelu

_STYLE = Style(
    GLOROT, GLOROT, GLOROT, Activation.SWISH, NormStyle(0.9, epsilon=1e-5), explicit_padding=True
)


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    """Yields the name and `FeatureType` of every D-FINE feature extractor."""
    for size in hgnet.SIZES:
        kind = FeatureType("d_fine", "hgnet", size, pyramid=True, origin="timm")
        yield f"d_fine_hgnet_v2_b{size}", kind


def build_d_fine(config: DFine, channels: int) -> tuple[DFineNetwork, Layout]:
    """Returns a new D-FINE network, and the mapping of its layers to checkpoint keys.

    `channels` is the number of channels in an input image.
    """
    features = config.feature_extractor
    encoder = config.encoder
    decoder = config.decoder
    kind = feature_type(features.type, feature_types())
    points = decoder.num_points or [3, 6, 3]
    require(
        len(points) <= 4,
        "decoder.num_points",
        f"there are {len(points)} values. Give one per feature level, for at most 4 levels.",
    )
    one_input_size(config.image_resizer, 32, "D-FINE")
    check_heads(encoder.hidden_size, config.num_heads)
    check_heads(decoder.hidden_size, config.num_heads)
    backbone = hgnet.HgNetV2(
        "FeatureExtractor",
        channels,
        hgnet.SIZES[kind.size],
        hgnet.DEFAULT_STYLE.frozen_if(features.freeze_batchnorm),
    )
    backbone.freeze(features.frozen_stages)
    levels = range(6 - len(points), 6)  # A level for each entry of `points`, ending at level 5.
    hybrid_encoder = HybridEncoder(
        [backbone.channels[level] for level in levels],
        TransformerStyle(encoder.hidden_size, config.num_heads, encoder.feedforward_size, gelu),
        FusionStyle(_STYLE, encoder.hidden_size, encoder.num_filters, encoder.num_layers),
    )
    projections = []
    if encoder.hidden_size != decoder.hidden_size:
        widths = (encoder.hidden_size, decoder.hidden_size)
        for index in range(len(levels)):
            projections.append(block(f"decoder_input_proj/{index}", widths, 1, _STYLE, linear=True))
    network = DFineNetwork(
        num_classes=config.num_classes,
        backbone=backbone,
        levels=levels,
        encoder=hybrid_encoder,
        projections=projections,
        proposer=Proposer(decoder.hidden_size, config.num_classes, config.num_queries),
        refiner=Refiner(
            TransformerStyle(decoder.hidden_size, config.num_heads, decoder.feedforward_size),
            decoder.num_layers,
            points,
            config.num_classes,
        ),
        num_denoising=config.num_denoising,
        loss_function=DFineLoss(
            build_set_loss(config.loss), config.edge_weight, config.distillation_weight
        ),
        nms=build_nms(config.batch_non_max_suppression),
    )
    return network, _layout(network)


def _layout(network: DFineNetwork) -> Layout:
    """Returns each layer that has weights, paired with the layer's keys in a checkpoint.

    The class heads and the denoising queries' class embeddings have one weight column per class.
    They are marked with `first_class=0`, meaning that column 0 belongs to the first class and not
    to the background.
    """
    proposer = network.proposer
    refiner = network.refiner
    per_class = [
        network.noisy_classes,
        proposer.class_head,
        *(layer.class_head for layer in refiner.layers),
    ]
    decoder_layers = by_scope([proposer, refiner], Part.HEADS)
    class_agnostic = [stored for stored in decoder_layers if stored.layer not in per_class]
    return [
        *by_scope(network.backbone, Part.BACKBONE),
        *by_scope([network.encoder, network.projections], Part.NECK),
        *class_agnostic,
        *by_scope(per_class, Part.HEADS, first_class=0),
    ]
