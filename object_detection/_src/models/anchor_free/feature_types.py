"""Lists the valid values of `feature_extractor.type` in `model.anchor_free`."""

from collections.abc import Iterator

from object_detection._src.models.builders.feature_types import FeatureType, timm_backbone_types


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    """Yields the name and the `FeatureType` of each of the anchor-free detector's backbones."""
    yield from timm_backbone_types("anchor_free", "anchor_free_{}_timm", with_resnets=True)
