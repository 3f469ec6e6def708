"""`FasterRcnn` to a detector."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from object_detection._src.config.settings import chosen, require
from object_detection._src.models.builders import losses_builder, post_processing_builder
from object_detection._src.models.builders.anchor_builder import build_anchors, require_levels
from object_detection._src.models.builders.backbone_builder import (
    build_backbone,
    default_style,
    level_channels,
    overridden,
    resnet_variant,
)
from object_detection._src.models.builders.feature_types import FeatureType, feature_type
from object_detection._src.models.builders.hyperparams_builder import build_style
from object_detection._src.models.faster_rcnn.feature_types import feature_types
from object_detection._src.models.faster_rcnn.heads import (
    CropHead,
    MaskHead,
    Pooling,
    RegionFeatures,
    RegionHead,
    flatten,
)
from object_detection._src.models.faster_rcnn.loss import RegionLoss
from object_detection._src.models.faster_rcnn.model import FasterRcnn, SecondStage
from object_detection._src.models.faster_rcnn.position_sensitive import PositionSensitiveHead
from object_detection._src.models.faster_rcnn.proposals import ProposalNetwork, Sampling
from object_detection._src.models.heads import HeadOptions, SeparateHeads
from object_detection._src.models.necks import FeaturePyramid, Neck, SingleLevel
from object_detection._src.ops import losses
from object_detection._src.ops.anchors import GridAnchors
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection.protos import faster_rcnn_pb2
from slim import inception, inception_resnet, resnet
from slim.backbone import Backbone, StagedBackbone
from slim.batch_norm import BatchNorm
from slim.conv import Kind
from slim.layers import Layer, block
from slim.style import GLOROT, Activation, Style

_PREFIXES = ("FirstStageFeatureExtractor", "SecondStageFeatureExtractor")
_DENSE_CHANNELS = 1024
# The first stage's backbone and neck, then the second stage's layers and their output's channels.
_Features = tuple[Backbone, Neck, list[Layer], int]


def build_faster_rcnn(config: faster_rcnn_pb2.FasterRcnn, channels: int) -> FasterRcnn:
    """`channels` is the input image's."""
    kind = feature_type(config.feature_extractor.type, feature_types())
    name, predictor = chosen(config.second_stage_box_predictor, "second_stage_box_predictor")
    problem = "Faster R-CNN needs mask_rcnn_box_predictor, or for an R-FCN rfcn_box_predictor."
    require(name in ("mask_rcnn_box_predictor", "rfcn_box_predictor"), name, problem)
    stages = config.number_of_stages
    require(
        stages in (2, 3), "number_of_stages", f"{stages} is not supported. Use 2, or 3 for masks."
    )
    backbone, neck, layers, depth = (_on_pyramid if kind.pyramid else _on_level_4)(
        config, kind, channels
    )
    mask_head = None
    if name == "rfcn_box_predictor":
        problem = "an R-FCN has two stages and no pyramid. Use mask_rcnn_box_predictor for those."
        require(stages == 2 and not kind.pyramid, name, problem)
        region_head: RegionHead = _position_sensitive_head(
            predictor, layers, depth, config.num_classes
        )
    else:
        region_head = CropHead(
            RegionFeatures(_pooling(config), layers),
            depth,
            config.num_classes,
            1 if predictor.share_box_across_classes else config.num_classes,
            build_style(predictor.fc_hyperparams, freeze_batch_norm=False),
            predictor.dropout_keep_probability if predictor.use_dropout else None,
        )
        mask_head = _mask_head(predictor, depth, config.num_classes) if stages == 3 else None
    return FasterRcnn(
        config.num_classes,
        backbone,
        neck,
        _proposal_network(config, neck.channels),
        region_head,
        mask_head,
        _second_stage(config),
        config.feature_extractor.pad_to_multiple if kind.pyramid else 1,
    )


def _pooling(config: faster_rcnn_pb2.FasterRcnn) -> Pooling:
    sizes = config.initial_crop_size, config.maxpool_kernel_size, config.maxpool_stride
    require(
        min(sizes) > 0 and sizes[0] >= sizes[1],
        "initial_crop_size",
        f"it, maxpool_kernel_size and maxpool_stride are {sizes}. Try 14, 2 and 2.",
    )
    return Pooling(*sizes, fade=config.use_matmul_crop_and_resize)


def _on_level_4(config: faster_rcnn_pb2.FasterRcnn, kind: FeatureType, channels: int) -> _Features:
    extractor = config.feature_extractor
    frozen, stride = not extractor.batch_norm_trainable, extractor.first_stage_features_stride
    is_fixed = kind.network == "inception" or (kind.network, kind.origin) == ("resnet", "tf2")
    strides = (16,) if is_fixed else (8, 16)
    problem = f"it is {stride}, and {extractor.type} has {' or '.join(map(str, strides))}."
    require(stride in strides, "first_stage_features_stride", problem)
    backbone: StagedBackbone
    if kind.network == "inception":
        scopes = (f"{_PREFIXES[0]}/InceptionV2", f"{_PREFIXES[1]}/InceptionV2")
        style = inception.DEFAULT_STYLE.frozen_if(frozen)
        backbone = inception.InceptionV2(scopes, channels, style, int, "4e")
    elif kind.network == "inception_resnet":
        scopes = (f"{_PREFIXES[0]}/InceptionResnetV2", f"{_PREFIXES[1]}/InceptionResnetV2")
        style, padding = (
            inception_resnet.DEFAULT_STYLE.frozen_if(frozen),
            "SAME" if kind.keras else "VALID",
        )
        backbone = inception_resnet.InceptionResNetV2(scopes, channels, style, stride, padding)
    else:
        style, variant = resnet.DEFAULT_STYLE.frozen_if(frozen), resnet_variant(kind)
        backbone = resnet.ResNet(
            _PREFIXES, channels, kind.size, variant, style, region_stride=stride
        )
    return backbone, SingleLevel(4, backbone.channels[4]), *backbone.detach_last_stage()


def _on_pyramid(config: faster_rcnn_pb2.FasterRcnn, kind: FeatureType, channels: int) -> _Features:
    extractor, pooling = config.feature_extractor, _pooling(config)
    frozen, fpn = not extractor.batch_norm_trainable, extractor.fpn
    own = build_style(extractor.conv_hyperparams, freeze_batch_norm=frozen)
    style = default_style(kind).frozen_if(frozen)
    if extractor.override_base_feature_extractor_hyperparams:
        style = overridden(style, own, kind)
    backbone = build_backbone(kind, _PREFIXES[0], channels=channels, style=style)
    neck = FeaturePyramid(
        f"{_PREFIXES[0]}/fpn",
        level_channels(backbone, fpn.min_level, fpn.max_level),
        [f"bottom_up_block{level}" for level in range(5, fpn.max_level)],
        fpn.additional_layer_depth,
        own,
        separable=False,
        pass_down_smoothed=True,
    )
    dense, inputs = Style.plain(GLOROT, Activation.RELU, None), pooling.side**2 * neck.channels[0]
    layers: list[Layer] = [flatten]
    for name in ("dense", "dense_1"):
        scope = f"{_PREFIXES[1]}/{name}"
        layers.append(block(scope, (inputs, _DENSE_CHANNELS), 1, dense, kind=Kind.DENSE))
        inputs = _DENSE_CHANNELS
    if own.norm:
        layers.insert(2, BatchNorm(f"{_PREFIXES[1]}/BatchNorm", _DENSE_CHANNELS, own.norm))
    return backbone, neck, layers, _DENSE_CHANNELS


def _proposal_network(
    config: faster_rcnn_pb2.FasterRcnn, channels: Sequence[int]
) -> ProposalNetwork:
    anchors = build_anchors(config.first_stage_anchor_generator)
    require_levels(anchors, len(channels), "first_stage_anchor_generator")
    require(
        isinstance(anchors, GridAnchors) and not anchors.normalized,
        "first_stage_anchor_generator",
        "Faster R-CNN needs anchors in pixels. Use grid_anchor_generator, or a generator with "
        "normalize_coordinates: false.",
    )
    style = build_style(config.first_stage_box_predictor_conv_hyperparams, freeze_batch_norm=False)
    depth, limit = config.first_stage_box_predictor_depth, config.first_stage_max_proposals
    hidden = block(
        "Conv",
        (channels[0], depth),
        config.first_stage_box_predictor_kernel_size,
        replace(style, activation=Activation.RELU_6),
        dilation=config.first_stage_atrous_rate,
    )
    heads = SeparateHeads(
        [depth] * len(channels),
        anchors.per_location,
        [[]] * len(channels),
        HeadOptions(2, 1, separable=False, class_bias=0.0, has_dropout=False, keep_probability=1.0),
        style,
        "FirstStageBoxPredictor",
    )
    thresholds = config.first_stage_nms_score_threshold, config.first_stage_nms_iou_threshold
    return ProposalNetwork(
        hidden,
        heads,
        anchors,
        NonMaxSuppression(*thresholds, limit, limit, relative_to_window=False),
        Sampling(config.first_stage_minibatch_size, config.first_stage_positive_balance_fraction),
        clip_anchors=config.clip_anchors_to_image,
    )


def _position_sensitive_head(
    predictor: Any, layers: list[Layer], inputs: int, num_classes: int
) -> PositionSensitiveHead:
    bins = predictor.num_spatial_bins_height, predictor.num_spatial_bins_width
    crop = predictor.crop_height, predictor.crop_width
    require(
        min(*bins, *crop) > 0 and not (crop[0] % bins[0] or crop[1] % bins[1]),
        "rfcn_box_predictor.crop_height",
        f"the crop is {crop}, and must be a multiple of the bins, which are {bins}.",
    )
    style = build_style(predictor.conv_hyperparams, freeze_batch_norm=False)
    return PositionSensitiveHead(layers, (inputs, predictor.depth), num_classes, bins, crop, style)


def _mask_head(predictor: Any, inputs: int, num_classes: int) -> MaskHead:
    require(
        predictor.predict_instance_masks,
        "number_of_stages",
        "the third stage is for masks. Set predict_instance_masks: true, or use 2 stages.",
    )
    # By default, the power of two nearest to a weighted geometric mean of both ends.
    exponent = round((2 * math.log2(inputs) + 3 * math.log2(num_classes)) / 5)
    depth = predictor.mask_prediction_conv_depth or 2**exponent
    late = predictor.convolve_then_upsample_masks
    hidden = [depth] * (predictor.mask_prediction_num_conv_layers - 1 + late)
    return MaskHead(
        [inputs, *hidden, 1 if predictor.masks_are_class_agnostic else num_classes],
        (predictor.mask_height, predictor.mask_width),
        build_style(predictor.conv_hyperparams, freeze_batch_norm=False),
        enlarge_late=late,
    )


def _second_stage(config: faster_rcnn_pb2.FasterRcnn) -> SecondStage:
    class_loss: losses.Loss = losses.SoftmaxLoss()
    if config.second_stage_classification_loss.ListFields():
        class_loss = losses_builder.build_class_loss(config.second_stage_classification_loss)
    post_processing = config.second_stage_post_processing
    nms = post_processing_builder.build_nms(post_processing.batch_non_max_suppression)
    sampling = Sampling(config.second_stage_batch_size, config.second_stage_balance_fraction)
    return SecondStage(
        post_processing_builder.build_score_converter(post_processing),
        replace(nms, relative_to_window=True),
        RegionLoss(sampling, class_loss),
        (
            config.first_stage_localization_loss_weight,
            config.first_stage_objectness_loss_weight,
            config.second_stage_localization_loss_weight,
            config.second_stage_classification_loss_weight,
            config.second_stage_mask_prediction_loss_weight,
        ),
    )
