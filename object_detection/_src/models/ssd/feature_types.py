"""What `feature_extractor.type` may be in `model.ssd`."""

import functools
from collections.abc import Iterator

from object_detection._src.models.builders.feature_types import (
    RESNET_DEPTHS,
    SUFFIXES,
    FeatureType,
    table_types,
)

_type = functools.partial(FeatureType, "ssd")


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    for origin, suffix in SUFFIXES.items():
        for pyramid, end in ((False, suffix), (True, f"_fpn{suffix}")):
            for version in (1, 2) if origin != "timm" else ():
                yield (
                    f"ssd_mobilenet_v{version}{end}",
                    _type("mobilenet", version, pyramid=pyramid, origin=origin),
                )
        for depth in RESNET_DEPTHS[origin]:
            yield (
                f"ssd_resnet{depth}_v1_fpn{suffix}",
                _type("resnet", depth, pyramid=True, origin=origin),
            )
    yield "ssd_inception_v2", _type("inception", 2, pyramid=False, origin="tf1")
    for size in range(8):
        yield (
            f"ssd_efficientnet-b{size}_bifpn_keras",
            _type("efficientnet", size, pyramid=True, origin="tf2"),
        )
    yield from table_types("ssd", "ssd_{}_fpn_timm")
