"""Builds anchor generators from `AnchorGenerator` messages."""

import math
from collections.abc import Sequence

import numpy as np

from object_detection._src.config.settings import chosen, require
from object_detection._src.ops.anchors import (
    AnchorGenerator,
    Grid,
    GridAnchors,
    Pair,
    SsdAnchors,
    anchor_shape,
)
from object_detection.protos import anchor_generator_pb2
from object_detection.protos.flexible_grid_anchor_generator_pb2 import FlexibleGridAnchorGenerator
from object_detection.protos.grid_anchor_generator_pb2 import GridAnchorGenerator
from object_detection.protos.multiscale_anchor_generator_pb2 import MultiscaleAnchorGenerator
from object_detection.protos.ssd_anchor_generator_pb2 import SsdAnchorGenerator


def build_anchors(config: anchor_generator_pb2.AnchorGenerator) -> AnchorGenerator:
    """Builds the configured anchor generator, and checks that every feature map gets anchors."""
    name, options = chosen(config, "anchor_generator")
    generator: AnchorGenerator
    match name:
        case "ssd_anchor_generator":
            generator = _ssd_anchors(options)
        case "multiscale_anchor_generator":
            generator = _multiscale_anchors(options)
        case "grid_anchor_generator":
            generator = _grid_anchors(options)
        case _:
            generator = _flexible_grid_anchors(options)
    require(
        generator.per_location and all(generator.per_location),
        name,
        "this generator makes no anchors. Set its aspect_ratios, and its scales or sizes if it "
        "has those fields.",
    )
    return generator


def require_levels(anchors: AnchorGenerator, count: int, field: str) -> None:
    """Checks that the anchor generator is configured for exactly `count` feature maps.

    Otherwise raises a `SettingError` that names the config field `field`.
    """
    require(
        len(anchors.per_location) == count,
        field,
        f"the anchors are for {len(anchors.per_location)} feature maps, but the feature extractor "
        f"gives {count}. Give the anchor generator and the feature extractor the same num_layers, "
        "or the same min_level and max_level.",
    )


def _anchor_shapes(
    scales: Sequence[float], ratios: Sequence[float], base: Pair = (1.0, 1.0)
) -> list[Pair]:
    """Returns an anchor's (height, width) for every combination of aspect ratio and scale."""
    return [anchor_shape(scale, ratio, base) for ratio in ratios for scale in scales]


def _grid_anchors(config: GridAnchorGenerator) -> GridAnchors:
    """Builds Faster R-CNN's anchors: one grid, in pixels."""
    grid = Grid(
        _anchor_shapes(config.scales, config.aspect_ratios, (config.height, config.width)),
        (config.height_stride, config.width_stride),
        (config.height_offset, config.width_offset),
    )
    return GridAnchors([grid], normalized=False)


def _multiscale_anchors(config: MultiscaleAnchorGenerator) -> GridAnchors:
    """Builds RetinaNet's anchors: a grid per pyramid level, sized in proportion to its stride."""
    octave = [2 ** (step / config.scales_per_octave) for step in range(config.scales_per_octave)]
    grids = []
    for level in range(config.min_level, config.max_level + 1):
        stride = 2.0**level
        scales = [config.anchor_scale * stride * scale for scale in octave]
        grids.append(Grid(_anchor_shapes(scales, config.aspect_ratios), (stride, stride), None))
    return GridAnchors(grids, config.normalize_coordinates)


def _flexible_grid_anchors(config: FlexibleGridAnchorGenerator) -> GridAnchors:
    """Builds anchors whose sizes, aspect ratios, strides and offsets are listed for each grid."""
    grids = []
    for grid in config.anchor_grid:
        require(
            len(grid.base_sizes) == len(grid.aspect_ratios),
            "anchor_grid.base_sizes",
            f"there are {len(grid.base_sizes)} base_sizes, but {len(grid.aspect_ratios)} "
            "aspect_ratios. Give one of each per anchor.",
        )
        shapes = list(map(anchor_shape, grid.base_sizes, grid.aspect_ratios))
        stride = (grid.height_stride, grid.width_stride)
        offset = (grid.height_offset, grid.width_offset)
        grids.append(Grid(shapes, stride, offset))
    return GridAnchors(grids, config.normalize_coordinates)


def _ssd_anchors(config: SsdAnchorGenerator) -> SsdAnchors:
    """Builds SSD's anchors. By default, their scale grows linearly across the feature maps."""
    default_scales = np.linspace(config.min_scale, config.max_scale, config.num_layers).tolist()
    scales = [*(config.scales or default_scales), 1.0]
    require(
        len(scales) > config.num_layers,
        "ssd_anchor_generator.scales",
        f"there are {len(config.scales)} scales, but num_layers is {config.num_layers}. Give one "
        "scale per layer.",
    )
    base = (config.base_anchor_height, config.base_anchor_width)
    shapes_by_layer = []
    for layer in range(config.num_layers):
        scale = scales[layer]
        scales_and_ratios = [(scale, ratio) for ratio in config.aspect_ratios]
        if layer == 0 and config.reduce_boxes_in_lowest_layer:
            scales_and_ratios = [(0.1, 1.0), (scale, 2.0), (scale, 0.5)]
        elif config.interpolated_scale_aspect_ratio > 0:
            interpolated_scale = math.sqrt(scale * scales[layer + 1])
            scales_and_ratios.append((interpolated_scale, config.interpolated_scale_aspect_ratio))
        shapes_by_layer.append([anchor_shape(*pair, base) for pair in scales_and_ratios])

    def read_pairs(kind: str) -> list[Pair] | None:
        """Reads each layer's anchor stride or offset from the config, as a (height, width) pair.

        `kind` is "stride" or "offset". Returns None if the config does not set those fields.
        """
        heights = getattr(config, f"height_{kind}")
        widths = getattr(config, f"width_{kind}")
        require(
            len(heights) == len(widths) and len(heights) in (0, config.num_layers),
            f"ssd_anchor_generator.height_{kind}",
            f"there are {len(heights)} values of height_{kind} and {len(widths)} of width_{kind}. "
            f"Give {config.num_layers} of each, one per layer.",
        )
        return list(zip(heights, widths, strict=True)) or None

    return SsdAnchors(shapes_by_layer, read_pairs("stride"), read_pairs("offset"))
