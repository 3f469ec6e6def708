"""Lists the pretrained detectors from the Hugging Face hub, ready to predict or to fine-tune."""

from object_detection._src.config.thresholds import Thresholds
from object_detection._src.zoo.records import HubDetector


def _d_fine(size: str, million_parameters: float, published_map: str) -> HubDetector:
    return HubDetector(
        name=f"dfine-{size}",
        repository=f"ustc-community/dfine-{size}-coco",
        family="d_fine",
        classes="coco_80",
        million_parameters=million_parameters,
        published_map=published_map,
    )


_DETECTORS = (
    HubDetector(
        name="detr-resnet-50",
        repository="facebook/detr-resnet-50",
        revision="1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
        family="detr",
        classes="coco_90",
        # DETR's softmax gives high scores even to poor boxes.
        thresholds=Thresholds(min_score=0.7, min_label_score=0.8),
        million_parameters=41.6,
        published_map="42.0",
        is_tested=True,
    ),
    HubDetector(
        name="owlvit-base",
        repository="google/owlvit-base-patch32",
        revision="cbc355fb364588351c5d51c7f74465e8e7ec6f72",
        family="owl_vit",
        classes="words",
        # Neighbouring patches often detect the same object, as one class or as similar classes.
        thresholds=Thresholds(
            min_score=0.1, min_label_score=0.1, same_class_iou=0.3, any_class_iou=0.7
        ),
        million_parameters=89.4,
        published_map="19.3 (LVIS)",
        is_tested=True,
    ),
    _d_fine("nano", 3.8, "42.8"),
    _d_fine("small", 10.3, "48.5"),
    _d_fine("medium", 19.6, "52.3"),
    _d_fine("large", 31.4, "54.0"),
    _d_fine("xlarge", 62.9, "55.8"),
)
PUBLISHED = {detector.name: detector for detector in _DETECTORS}
