"""Builds the anchor-free detector and its loss from a config's `anchor_free` block."""

import math
from dataclasses import replace

import tensorflow as tf

from object_detection._src.base.errors import SettingError
from object_detection._src.config.settings import require
from object_detection._src.loader.resizer_builder import build_resizer
from object_detection._src.models.anchor_free.feature_types import feature_types
from object_detection._src.models.anchor_free.keypoints import KeypointHead
from object_detection._src.models.anchor_free.loss import ANCHOR_SIZE_IN_STRIDES, TaskAlignedLoss
from object_detection._src.models.anchor_free.masks import MaskHead
from object_detection._src.models.anchor_free.model import AnchorFreeNetwork
from object_detection._src.models.builders.backbone_builder import (
    build_backbone,
    default_style,
    level_channels,
    with_decay,
)
from object_detection._src.models.builders.feature_types import FeatureType, feature_type
from object_detection._src.models.builders.post_processing_builder import build_nms
from object_detection._src.models.parts.dense import DenseDecoding
from object_detection._src.models.parts.heads import HeadOptions, SharedHeads
from object_detection._src.models.parts.necks import FeaturePyramid
from object_detection._src.models.registered.backbone import RegisteredBackbone
from object_detection._src.models.registered.registry import is_registered, registration_advice
from object_detection._src.ops.anchors import Grid, GridAnchors
from object_detection._src.ops.box_coder import EdgeCoder
from object_detection.protos.anchor_free_pb2 import AnchorFree
from slim.backbone import Backbone, StagedBackbone
from slim.style import GLOROT, Activation, KernelStyle, NormStyle, Style, normal

_PREFIX = "FeatureExtractor"
_STYLE = Style.plain(GLOROT, Activation.RELU, NormStyle(0.97))
_OUTPUT_STYLE = replace(_STYLE, kernel=KernelStyle(normal(0.01)))
_PRIOR_PROBABILITY = 0.01  # Every class score at initialization, as in RetinaNet.
_CODER = EdgeCoder()


def build_anchor_free(config: AnchorFree, channels: int) -> AnchorFreeNetwork:
    """Builds the detector: a backbone, a feature pyramid, and a head that all levels share.

    Each feature map cell has one square anchor. The anchor only sets the box that the cell predicts
    at initialization. Objects are not matched to cells by their overlap with anchors.

    Args:
        config: The config's `anchor_free` block.
        channels: The number of channels in an input image.
    """
    features = config.feature_extractor
    levels = range(features.min_level, features.max_level + 1)
    width = features.num_filters
    require(levels, "feature_extractor.max_level", "max_level must not be below min_level.")
    backbone = _build_backbone(config, channels)
    neck = FeaturePyramid(
        f"{_PREFIX}/fpn",
        level_channels(backbone, levels[0], levels[-1]),
        [f"bottom_up_{level}" for level in levels if level > 5],
        width,
        _STYLE,
        separable=False,
        pass_down_smoothed=True,
    )
    bias = math.log(_PRIOR_PROBABILITY / (1 - _PRIOR_PROBABILITY))
    heads = SharedHeads(
        [width] * (1 + config.num_layers_before_predictor),
        len(levels),
        1,
        HeadOptions(
            num_logits=config.num_classes,
            kernel_size=3,
            separable=False,
            class_bias=bias,
            has_dropout=False,
            keep_probability=1.0,
        ),
        _STYLE,
        _OUTPUT_STYLE,
        share_tower=True,
    )
    grids = []
    for level in levels:
        stride = 2.0**level
        side = ANCHOR_SIZE_IN_STRIDES * stride
        grids.append(Grid([(side, side)], (stride, stride), (stride / 2, stride / 2)))
    nms = build_nms(config.batch_non_max_suppression)
    decoding = DenseDecoding(
        anchors=GridAnchors(grids, normalized=True), coder=_CODER, to_scores=tf.sigmoid, nms=nms
    )
    loss_function = TaskAlignedLoss(
        coder=_CODER,
        cells_per_object=config.cells_per_object,
        box_weight=config.localization_weight,
        class_weight=config.classification_weight,
    )
    mask_head = None
    if config.HasField("mask_head"):
        mask_head = _build_mask_head(config, backbone)
    keypoint_head = None
    if config.HasField("keypoint_head"):
        keypoint_head = _build_keypoint_head(config)
    return AnchorFreeNetwork(
        num_classes=config.num_classes,
        backbone=backbone,
        neck=neck,
        heads=heads,
        decoding=decoding,
        loss_function=loss_function,
        mask_head=mask_head,
        keypoint_head=keypoint_head,
    )


def _build_backbone(config: AnchorFree, channels: int) -> Backbone:
    """Builds the built-in or registered backbone that `feature_extractor.type` names."""
    features = config.feature_extractor
    backbone: Backbone
    if is_registered(features.type):
        finest_level = features.min_level
        if config.HasField("mask_head"):
            finest_level -= 1
        backbone = RegisteredBackbone(
            features.type,
            _PREFIX,
            size=build_resizer(config.image_resizer).output_size,
            channels=channels,
            levels=range(finest_level, min(features.max_level, 5) + 1),
        )
    else:
        kind = _built_in_type(features.type)
        style = with_decay(default_style(kind), 0.97)
        backbone = build_backbone(kind, _PREFIX, channels=channels, style=style)
    if features.frozen_stages:
        if not isinstance(backbone, StagedBackbone):
            raise SettingError(
                "feature_extractor.frozen_stages",
                f"the backbone {features.type!r} is not divided into stages. Set frozen_stages to "
                "0, and use freeze_variables instead.",
            )
        backbone.freeze(features.frozen_stages)
    return backbone


def _built_in_type(name: str) -> FeatureType:
    """Returns the built-in feature extractor type `name`.

    Raises:
        SettingError: If there is no such type. The message says how to register a backbone.
    """
    try:
        return feature_type(name, feature_types())
    except SettingError as error:
        if name.startswith("anchor_free_"):
            raise
        problem = (
            f"the backbone {name!r} is neither built in nor registered. {registration_advice(name)}"
        )
        built_in = ", ".join(dict(feature_types()))
        raise SettingError(error.field, f"{problem} The built-in types are {built_in}.") from None


def _build_mask_head(config: AnchorFree, backbone: Backbone) -> MaskHead:
    """Builds the head that predicts instance masks.

    Besides the feature pyramid, the head reads the backbone's feature map at `min_level - 1`, which
    has twice the resolution of the pyramid's finest level.
    """
    options = config.mask_head
    level = config.feature_extractor.min_level - 1
    problem = (
        f"the mask head needs the backbone's level {level} (min_level - 1), which this backbone "
        "lacks. Change feature_extractor.min_level or feature_extractor.type."
    )
    require(level in backbone.channels, "mask_head", problem)
    return MaskHead(
        pyramid_channels=config.feature_extractor.num_filters,
        fine_channels=backbone.channels[level],
        width=options.num_filters,
        size=(options.mask_height, options.mask_width),
        loss_weight=options.loss_weight,
        style=_STYLE,
        output_style=_OUTPUT_STYLE,
    )


def _build_keypoint_head(config: AnchorFree) -> KeypointHead:
    options = config.keypoint_head
    require(
        options.names,
        "keypoint_head.names",
        "no names are set. List the name of each keypoint, in the same order as in the records.",
    )
    return KeypointHead(
        len(options.names),
        config.feature_extractor.num_filters,
        _OUTPUT_STYLE,
        offset_weight=options.offset_weight,
        visibility_weight=options.visibility_weight,
    )
