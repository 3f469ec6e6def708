"""What `feature_extractor.type` may be in `model.anchor_free`."""

from collections.abc import Iterator

from object_detection._src.models.builders.feature_types import FeatureType, table_types


def feature_types() -> Iterator[tuple[str, FeatureType]]:
    yield from table_types("anchor_free", "anchor_free_{}_timm", with_resnets=True)
