"""`OwlVit` to a detector, and its weights' names in checkpoints."""

from collections.abc import Iterator

from object_detection._src.models.builders.feature_types import FeatureType, feature_type
from object_detection._src.models.builders.post_processing_builder import build_nms
from object_detection._src.models.builders.set_loss_builder import (
    build_set_loss,
    check_frozen_stages,
    check_heads,
    one_input_size,
)
from object_detection._src.models.owl_vit.model import OwlVitNetwork
from object_detection._src.models.queries import by_scope
from object_detection._src.weights.layout import Layout, Part
from object_detection.protos.owl_vit_pb2 import OwlVit
from slim.clip import VisionTransformer
from slim.transformer import TransformerStyle, quick_gelu


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    yield "owl_vit_clip", FeatureType("owl_vit", "clip", size=0, pyramid=False, origin="timm")


def build_owl_vit(config: OwlVit, channels: int) -> tuple[OwlVitNetwork, Layout]:
    features = config.feature_extractor
    feature_type(features.type, feature_types())
    patch, width = features.patch_size, features.hidden_size
    size = one_input_size(config.image_resizer, patch, "OWL-ViT")
    check_heads(width, features.num_heads)
    check_frozen_stages(config.frozen_stages, 1 + features.num_layers)
    backbone = VisionTransformer(
        "FeatureExtractor",
        channels,
        TransformerStyle(width, features.num_heads, 4 * width, quick_gelu),
        num_layers=features.num_layers,
        patch=patch,
        grid=features.grid_size,
    )
    network = OwlVitNetwork(
        num_classes=config.num_classes,
        backbone=backbone,
        image_size=size,
        embedding_size=config.embedding_size,
        frozen_stages=config.frozen_stages,
        loss_function=build_set_loss(config.loss),
        nms=build_nms(config.batch_non_max_suppression),
    )
    return network, [
        *by_scope(backbone, Part.BACKBONE),
        *by_scope(network.norm, Part.NECK),
        *by_scope([network.box_head, network.class_head], Part.HEADS),
        *by_scope(network.classes, Part.HEADS, first_class=0),
    ]
