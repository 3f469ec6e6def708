"""Builds OWL-ViT from a config's `owl_vit` block, and maps its layers to checkpoint keys."""

from collections.abc import Iterator
from dataclasses import replace

from object_detection._src.config.settings import require
from object_detection._src.models.builders.backbone_builder import with_decay
from object_detection._src.models.builders.feature_types import FeatureType, feature_type
from object_detection._src.models.builders.post_processing_builder import build_nms
from object_detection._src.models.builders.set_loss_builder import (
    build_set_loss,
    check_frozen_stages,
    check_heads,
    one_input_size,
)
from object_detection._src.models.owl_vit import crop_refiner
from object_detection._src.models.owl_vit.crop_refiner import CropRefiner
from object_detection._src.models.owl_vit.model import OwlVitNetwork
from object_detection._src.models.parts.queries import by_scope
from object_detection._src.weights.layout import Layout, Part
from object_detection.protos.owl_vit_pb2 import OwlVit
from slim.backbone import StagedBackbone
from slim.clip import VisionTransformer
from slim.factory import BACKBONES
from slim.transformer import TransformerStyle, quick_gelu

_REFINER_FROZEN_STAGES = 2


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    """Yields the name and the `FeatureType` of OWL-ViT's only backbone, CLIP's image encoder."""
    yield "owl_vit_clip", FeatureType("owl_vit", "clip", size=0, pyramid=False, origin="timm")


def build_owl_vit(config: OwlVit, channels: int) -> tuple[OwlVitNetwork, Layout]:
    """Returns a new OWL-ViT network, and the mapping of its layers to checkpoint keys.

    `channels` is the number of channels in an input image.
    """
    features = config.feature_extractor
    feature_type(features.type, feature_types())  # Raises an error for an unknown type.
    patch = features.patch_size
    width = features.hidden_size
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
    refiner = None
    if config.HasField("crop_refiner"):
        require(
            channels == 3,
            "crop_refiner",
            "the crop refiner needs RGB images. Remove convert_to_grayscale.",
        )
        refiner = _build_refiner(config.crop_refiner, config.num_classes)
    network = OwlVitNetwork(
        num_classes=config.num_classes,
        backbone=backbone,
        image_size=size,
        embedding_size=config.embedding_size,
        frozen_stages=config.frozen_stages,
        loss_function=replace(
            build_set_loss(config.loss), queries_per_object=config.loss.queries_per_object
        ),
        nms=build_nms(config.batch_non_max_suppression),
        refiner=refiner,
    )
    layout = [
        *by_scope(backbone, Part.BACKBONE),
        *by_scope(network.norm, Part.NECK),
        *by_scope([network.box_head, network.class_head], Part.HEADS),
        *by_scope(network.classes, Part.HEADS, first_class=0),
    ]
    if refiner:
        layout += _refiner_layout(refiner, config.crop_refiner)
    return network, layout


def _build_refiner(config: OwlVit.CropRefiner, num_classes: int) -> CropRefiner:
    """Builds the optional second stage, which corrects each detection from a crop of the image.

    Its backbone is a ResNet-18 without the last stage.
    """
    stride = 2**crop_refiner.LEVEL
    problem = f"the value is {config.crop_size}, but must be a multiple of {stride}."
    require(config.crop_size % stride == 0, "crop_refiner.crop_size", problem)
    resnet = BACKBONES["resnet18"]
    backbone = resnet.build("CropRefiner", 3, with_decay(resnet.style, 0.97), int)
    assert isinstance(backbone, StagedBackbone)
    while len(backbone.stages) > crop_refiner.LEVEL:
        backbone.detach_last_stage()
    backbone.freeze(_REFINER_FROZEN_STAGES)
    return CropRefiner(
        backbone,
        num_classes=num_classes,
        crop_size=config.crop_size,
        max_crops=config.max_crops,
        training_crops=config.training_crops,
    )


def _refiner_layout(refiner: CropRefiner, config: OwlVit.CropRefiner) -> Layout:
    """Returns the layers of the crop refiner (OWL-ViT's second stage) with their checkpoint keys.

    The result also records two training settings. Every layer's learning rate is to be multiplied
    by `config.learning_rate_factor`. The refiner's backbone is to be initialized from
    `config.backbone_checkpoint` if the checkpoint being fine-tuned has no weights for it.
    """
    backbone = [
        replace(stored, fallback_checkpoint=config.backbone_checkpoint)
        for stored in by_scope(refiner.backbone, Part.HEADS)
    ]
    layout = [
        *backbone,
        *by_scope([refiner.box_norm, refiner.box_head, refiner.class_norm], Part.HEADS),
        *by_scope(refiner.classifier, Part.HEADS, first_class=0),
    ]
    return [replace(stored, rate_factor=config.learning_rate_factor) for stored in layout]
