"""What `feature_extractor.type` may be in `model.anchor_free`."""

import functools
from collections.abc import Iterator

from object_detection._src.models.builders.feature_types import FeatureType

_type = functools.partial(FeatureType, "anchor_free")


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    for depth in (18, 34, 50, 101):
        yield f"anchor_free_resnet{depth}_timm", _type("resnet", depth, pyramid=True, origin="timm")
