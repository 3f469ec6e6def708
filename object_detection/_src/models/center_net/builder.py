"""`CenterNet` to a detector."""

from dataclasses import replace

from object_detection._src.config.settings import require
from object_detection._src.models.builders import losses_builder, post_processing_builder
from object_detection._src.models.builders.backbone_builder import (
    build_backbone,
    default_style,
    level_channels,
    penalized,
    with_decay,
)
from object_detection._src.models.builders.feature_types import feature_type
from object_detection._src.models.center_net.feature_types import feature_types
from object_detection._src.models.center_net.loss import CenterNetLoss
from object_detection._src.models.center_net.model import HEADS, CenterNet, ChannelScaling, Peaks
from object_detection._src.models.center_net.necks import Deconvolutions, TopDown
from object_detection._src.models.necks import Neck
from object_detection.protos import center_net_pb2
from slim import mobilenet, resnet
from slim.backbone import Backbone
from slim.conv import Conv, Kind
from slim.layers import Layer, block
from slim.style import GLOROT, Activation, NormStyle, Style, rounded_width

_PREFIX = "FeatureExtractor"
_NECK_STYLE = replace(Style.plain(GLOROT, Activation.RELU, NormStyle(0.99)), force_bias=True)
_HEAD_STYLE = replace(_NECK_STYLE, norm=None)


def build_center_net(config: center_net_pb2.CenterNet, channels: int) -> CenterNet:
    """`channels` is the input image's."""
    require(channels == 3, "convert_to_grayscale", "CenterNet needs three channels. Remove it.")
    backbone, neck = _features(config.feature_extractor)
    require(
        config.HasField("object_detection_task"),
        "model.center_net",
        "it has no object_detection_task, and boxes are all that is supported. Add that block.",
    )
    centers, task = config.object_center_params, config.object_detection_task
    outputs = (
        (centers.center_head_params, config.num_classes, centers.heatmap_bias_init),
        (task.scale_head_params, 2, 0.0),
        (task.offset_head_params, 2, 0.0),
    )
    heads = [
        _head(name, options, (neck.channels[0], count), bias, separable=config.use_depthwise)
        for name, (options, count, bias) in zip(HEADS, outputs, strict=True)
    ]
    nms = None
    if config.HasField("post_processing"):
        nms = post_processing_builder.build_nms(config.post_processing.batch_non_max_suppression)
    loss_function = CenterNetLoss(
        losses_builder.build_class_loss(centers.classification_loss),
        losses_builder.build_box_loss(task.localization_loss),
        centers.min_box_overlap_iou,
        (
            centers.object_center_loss_weight,
            task.task_loss_weight * task.scale_loss_weight,
            task.task_loss_weight * task.offset_loss_weight,
        ),
    )
    peaks = Peaks(centers.peak_max_pool_kernel_size, centers.max_box_predictions, nms)
    scaling = _scaling(config.feature_extractor)
    return CenterNet(config.num_classes, scaling, backbone, neck, heads, peaks, loss_function)


def _scaling(config: center_net_pb2.CenterNetFeatureExtractor) -> ChannelScaling:
    if feature_type(config.type, feature_types()).origin == "timm":
        return ChannelScaling(to_bgr=False, means=(0.0,) * 3, stddevs=(1.0,) * 3)  # It has its own.
    means, stddevs = (
        tuple(config.channel_means) or (0.0,) * 3,
        tuple(config.channel_stds) or (1.0,) * 3,
    )
    require(
        len(means) == len(stddevs) == 3 and all(stddevs),
        "feature_extractor.channel_means",
        f"they are {means}, and channel_stds {stddevs}. Give three of each, and no deviation of 0.",
    )
    return ChannelScaling(config.bgr_ordering, means, stddevs)


def _features(config: center_net_pb2.CenterNetFeatureExtractor) -> tuple[Backbone, Neck]:
    kind = feature_type(config.type, feature_types())
    backbone: Backbone
    if kind.network == "mobilenet":
        width, style = (
            rounded_width(config.depth_multiplier, 8),
            penalized(mobilenet.DEFAULT_STYLE, 0),
        )
        backbone = mobilenet.MobileNetV2(
            f"{_PREFIX}/MobilenetV2",
            3,
            style,
            width,
            min(width(1280), 1280),
            mobilenet.Level4.EARLY,
        )
        method = config.upsampling_interpolation
        problem = f"{method!r} is not supported. Use nearest or bilinear."
        require(method in ("nearest", "bilinear"), "upsampling_interpolation", problem)
        return backbone, TopDown(
            backbone.channels,
            (64, 32, 24, 24),
            _NECK_STYLE,
            separable=config.use_separable_conv,
            bilinear=method == "bilinear",
        )
    if kind.network == "resnet_v2":
        style = with_decay(resnet.DEFAULT_STYLE, 0.99)
        backbone = resnet.ResNetV2(_PREFIX, 3, kind.size, style)
        return backbone, Deconvolutions(backbone.channels[5], _NECK_STYLE)
    backbone = build_backbone(
        kind, _PREFIX, channels=3, style=with_decay(default_style(kind), 0.99)
    )
    widths = (256, 128, 64, 64)
    return backbone, TopDown(
        level_channels(backbone, 2, 5), widths, _NECK_STYLE, separable=False, bilinear=False
    )


def _head(
    name: str,
    options: center_net_pb2.CenterNet.PredictionHeadParams,
    channels: tuple[int, int],
    bias: float,
    *,
    separable: bool,
) -> list[Layer]:
    widths, sizes = list(options.num_filters) or [256], list(options.kernel_sizes) or [3]
    problem = f"there are {len(widths)}, and {len(sizes)} kernel_sizes. Give one of each per layer."
    require(len(widths) == len(sizes), "num_filters", problem)
    layers: list[Layer] = []
    inputs, kind = channels[0], Kind.SEPARABLE if separable else Kind.FULL
    for index, (width, size) in enumerate(zip(widths, sizes, strict=True)):
        layers.append(block(f"{name}/conv_{index}", (inputs, width), size, _HEAD_STYLE, kind=kind))
        inputs = width
    return [*layers, Conv(f"{name}/output", (inputs, channels[1]), 1, _HEAD_STYLE, bias=bias)]
