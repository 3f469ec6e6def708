"""Lists the valid values of `feature_extractor.type` in `model.center_net`."""

import functools
from collections.abc import Iterator

from object_detection._src.models.builders.feature_types import FeatureType, timm_backbone_types
from object_detection._src.models.center_net.hourglass import SIZES

_type = functools.partial(FeatureType, "center_net")


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    """Yields the name and `FeatureType` of every CenterNet feature extractor."""
    for depth in (18, 34):  # Upstream published no weights for these depths, so they take timm's.
        yield f"resnet_v1_{depth}_fpn", _type("resnet", depth, pyramid=True, origin="timm")
    for depth in (50, 101):
        yield (
            f"resnet_v1_{depth}_fpn",
            _type("resnet", depth, pyramid=True, origin="tf2", is_keras_application=True),
        )
        yield f"resnet_v1_{depth}_fpn_timm", _type("resnet", depth, pyramid=True, origin="timm")
        yield f"resnet_v2_{depth}", _type("resnet_v2", depth, pyramid=False, origin="tf2")
    for name in ("mobilenet_v2_fpn", "mobilenet_v2_fpn_sep_conv"):
        yield name, _type("mobilenet", 2, pyramid=True, origin="tf2")
    for depth in SIZES:
        yield f"hourglass_{depth}", _type("hourglass", depth, pyramid=False, origin="tf2")
    yield from timm_backbone_types("center_net", "{}_fpn_timm")
