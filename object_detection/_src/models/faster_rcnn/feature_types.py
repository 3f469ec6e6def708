"""Lists the valid values of `feature_extractor.type` in `model.faster_rcnn`."""

import functools
from collections.abc import Iterator

from object_detection._src.models.builders.feature_types import (
    RESNET_DEPTHS,
    SUFFIXES,
    FeatureType,
    timm_backbone_types,
)

_type = functools.partial(FeatureType, "faster_rcnn")

# The type to suggest in place of an unsupported type, keyed by a substring of the unsupported name.
ALTERNATIVES = {
    "faster_rcnn_nas": "faster_rcnn_inception_resnet_v2",
    "faster_rcnn_pnas": "faster_rcnn_inception_resnet_v2",
}


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    """Yields the name and `FeatureType` of every Faster R-CNN feature extractor."""
    for origin, suffix in SUFFIXES.items():
        for depth in RESNET_DEPTHS[origin]:
            stem = f"faster_rcnn_resnet{depth}"
            yield f"{stem}{suffix}", _type("resnet", depth, pyramid=False, origin=origin)
            if origin != "tf1":
                yield f"{stem}_fpn{suffix}", _type("resnet", depth, pyramid=True, origin=origin)
        if origin != "timm":
            kind = _type("inception_resnet", 2, pyramid=False, origin=origin)
            yield f"faster_rcnn_inception_resnet_v2{suffix}", kind
    yield "faster_rcnn_inception_v2", _type("inception", 2, pyramid=False, origin="tf1")
    yield from timm_backbone_types("faster_rcnn", "faster_rcnn_{}_fpn_timm")
