"""Builds DETR from a config's `detr` block, and maps its layers to checkpoint keys."""

from collections.abc import Iterator

from object_detection._src.config.settings import require
from object_detection._src.models.builders.backbone_builder import (
    build_backbone,
    default_style,
    with_decay,
)
from object_detection._src.models.builders.feature_types import (
    FeatureType,
    feature_type,
    timm_backbone_types,
)
from object_detection._src.models.builders.post_processing_builder import build_nms
from object_detection._src.models.builders.set_loss_builder import (
    build_set_loss,
    check_frozen_stages,
    check_heads,
)
from object_detection._src.models.detr.model import Decoder, DetrNetwork, Encoder
from object_detection._src.models.parts.queries import by_scope
from object_detection._src.weights.layout import Layout, Part
from object_detection.protos.detr_pb2 import Detr
from slim.backbone import StagedBackbone
from slim.transformer import TransformerStyle


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    """Yields the name and the `FeatureType` of each of DETR's backbones."""
    yield from timm_backbone_types("detr", "detr_{}_timm", with_resnets=True)


def build_detr(config: Detr, channels: int) -> tuple[DetrNetwork, Layout]:
    """Returns a new DETR network, and the mapping of its layers to checkpoint keys.

    `channels` is the number of channels in an input image.
    """
    features = config.feature_extractor
    kind = feature_type(features.type, feature_types())
    backbone = build_backbone(
        kind,
        "FeatureExtractor",
        channels=channels,
        style=with_decay(default_style(kind), 0.97).frozen_if(features.freeze_batchnorm),
    )
    require(
        isinstance(backbone, StagedBackbone),
        "feature_extractor.type",
        "DETR does not support this backbone. Use a ResNet, such as detr_resnet50_timm.",
    )
    assert isinstance(backbone, StagedBackbone)
    check_heads(config.hidden_size, config.num_heads)
    check_frozen_stages(config.frozen_stages, len(backbone.stages) + 2)
    backbone.freeze(config.frozen_stages)
    style = TransformerStyle(
        channels=config.hidden_size,
        num_heads=config.num_heads,
        hidden_channels=config.feedforward_size,
        keep_probability=config.dropout_keep_probability,
    )
    network = DetrNetwork(
        num_classes=config.num_classes,
        backbone=backbone,
        encoder=Encoder(backbone.channels[len(backbone.stages)], style, config.num_encoder_layers),
        decoder=Decoder(style, config.num_decoder_layers, config.num_queries),
        frozen_stages=config.frozen_stages,
        loss_function=build_set_loss(config.loss),
        nms=build_nms(config.batch_non_max_suppression),
    )
    return network, [
        *by_scope(backbone, Part.BACKBONE),
        *by_scope([network.encoder, network.decoder], Part.NECK),
        *by_scope(network.box_head, Part.HEADS),
        *by_scope(network.class_head, Part.HEADS, first_class=1),
    ]
