"""Lists the valid values of `feature_extractor.type` in `model.ssd`."""

import functools
from collections.abc import Iterator

from object_detection._src.models.builders.feature_types import (
    RESNET_DEPTHS,
    SUFFIXES,
    FeatureType,
    timm_backbone_types,
)
from slim import mobiledet, searched_mobilenets

_type = functools.partial(FeatureType, "ssd")

# The type to suggest in place of an unsupported type, keyed by a substring of the unsupported name.
ALTERNATIVES = {
    "pnasnet": "ssd_inception_v3",
    "mnasfpn": "ssd_mobilenet_v2_fpn",
    "spaghettinet": "ssd_mobiledet_edgetpu",
}


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    """Yields the name and `FeatureType` of every SSD feature extractor."""
    for origin, suffix in SUFFIXES.items():
        if origin != "timm":
            for pyramid, ending in ((False, suffix), (True, f"_fpn{suffix}")):
                for version in (1, 2):
                    yield (
                        f"ssd_mobilenet_v{version}{ending}",
                        _type("mobilenet", version, pyramid=pyramid, origin=origin),
                    )
        for depth in RESNET_DEPTHS[origin]:
            yield (
                f"ssd_resnet{depth}_v1_fpn{suffix}",
                _type("resnet", depth, pyramid=True, origin=origin),
            )
    yield from _tf1_types()
    for size in range(8):
        yield (
            f"ssd_efficientnet-b{size}_bifpn_keras",
            _type("efficientnet", size, pyramid=True, origin="tf2"),
        )
    yield from timm_backbone_types("ssd", "ssd_{}_fpn_timm")


def _tf1_types() -> Iterator[tuple[str, FeatureType]]:
    """Yields the feature extractor types that upstream has in TF1 only."""
    tf1 = functools.partial(_type, pyramid=False, origin="tf1")
    for version in (2, 3):
        yield f"ssd_inception_v{version}", tf1("inception", version)
    for name in searched_mobilenets.NETWORKS:
        yield f"ssd_mobilenet_{name}", tf1("searched_mobilenet", 0, variant=name)
    for name in mobiledet.NETWORKS:
        yield f"ssd_mobiledet_{name}", tf1("mobiledet", 0, variant=name)
    yield "embedded_ssd_mobilenet_v1", tf1("mobilenet", 1, variant="embedded")
    yield "ssd_mobilenet_v1_ppn", tf1("mobilenet", 1, variant="ppn")
    for depth in RESNET_DEPTHS["tf1"]:
        yield f"ssd_resnet{depth}_v1_ppn", tf1("resnet", depth, variant="ppn")
