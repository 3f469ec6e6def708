"""`AnchorGenerator` messages to anchor generators."""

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
    name, options = chosen(config, "anchor_generator")
    generator: AnchorGenerator
    match name:
        case "ssd_anchor_generator":
            generator = _ssd(options)
        case "multiscale_anchor_generator":
            generator = _multiscale(options)
        case "grid_anchor_generator":
            generator = _grid(options)
        case _:
            generator = _flexible(options)
    require(
        generator.per_location and all(generator.per_location),
        name,
        "it makes no anchors. List its aspect_ratios, and its scales or sizes if it has them.",
    )
    return generator


def require_levels(anchors: AnchorGenerator, count: int, field: str) -> None:
    require(
        len(anchors.per_location) == count,
        field,
        f"it is for {len(anchors.per_location)} feature maps, but the feature extractor gives "
        f"{count}. Give both the same num_layers, or min_level and max_level.",
    )


def _shapes(
    scales: Sequence[float], ratios: Sequence[float], base: Pair = (1.0, 1.0)
) -> list[Pair]:
    return [anchor_shape(scale, ratio, base) for ratio in ratios for scale in scales]


def _grid(config: GridAnchorGenerator) -> GridAnchors:
    grid = Grid(
        _shapes(config.scales, config.aspect_ratios, (config.height, config.width)),
        (config.height_stride, config.width_stride),
        (config.height_offset, config.width_offset),
    )
    return GridAnchors([grid], normalized=False)


def _multiscale(config: MultiscaleAnchorGenerator) -> GridAnchors:
    octave = [2 ** (step / config.scales_per_octave) for step in range(config.scales_per_octave)]
    grids = []
    for level in range(config.min_level, config.max_level + 1):
        stride = 2.0**level
        scales = [config.anchor_scale * stride * scale for scale in octave]
        grids.append(Grid(_shapes(scales, config.aspect_ratios), (stride, stride), None))
    return GridAnchors(grids, config.normalize_coordinates)


def _flexible(config: FlexibleGridAnchorGenerator) -> GridAnchors:
    grids = []
    for grid in config.anchor_grid:
        require(
            len(grid.base_sizes) == len(grid.aspect_ratios),
            "anchor_grid.base_sizes",
            f"there are {len(grid.base_sizes)}, but {len(grid.aspect_ratios)} aspect_ratios. "
            "Give one of each per anchor.",
        )
        shapes = list(map(anchor_shape, grid.base_sizes, grid.aspect_ratios))
        stride, offset = (
            (grid.height_stride, grid.width_stride),
            (grid.height_offset, grid.width_offset),
        )
        grids.append(Grid(shapes, stride, offset))
    return GridAnchors(grids, config.normalize_coordinates)


def _ssd(config: SsdAnchorGenerator) -> SsdAnchors:
    spread = np.linspace(config.min_scale, config.max_scale, config.num_layers).tolist()
    scales = [*(config.scales or spread), 1.0]
    require(
        len(scales) > config.num_layers,
        "ssd_anchor_generator.scales",
        f"there are {len(config.scales)}, but num_layers is {config.num_layers}. Give one each.",
    )
    base = (config.base_anchor_height, config.base_anchor_width)
    layers = []
    for layer in range(config.num_layers):
        scale = scales[layer]
        specs = [(scale, ratio) for ratio in config.aspect_ratios]
        if layer == 0 and config.reduce_boxes_in_lowest_layer:
            specs = [(0.1, 1.0), (scale, 2.0), (scale, 0.5)]
        elif config.interpolated_scale_aspect_ratio > 0:
            specs.append(
                (math.sqrt(scale * scales[layer + 1]), config.interpolated_scale_aspect_ratio)
            )
        layers.append([anchor_shape(*spec, base) for spec in specs])

    def pairs(kind: str) -> list[Pair] | None:
        heights, widths = getattr(config, f"height_{kind}"), getattr(config, f"width_{kind}")
        require(
            len(heights) == len(widths) and len(heights) in (0, config.num_layers),
            f"ssd_anchor_generator.height_{kind}",
            f"there are {len(heights)}, and {len(widths)} of width_{kind}. "
            f"Give {config.num_layers} of each, one per layer.",
        )
        return list(zip(heights, widths, strict=True)) or None

    return SsdAnchors(layers, pairs("stride"), pairs("offset"))
