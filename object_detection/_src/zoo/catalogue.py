"""Builds the output of the `object-detection models` command: model names, sizes and mAP."""

from collections.abc import Iterator, Mapping

from object_detection._src.zoo.configs import PRESETS
from object_detection._src.zoo.published import PUBLISHED
from object_detection._src.zoo.records import PretrainedDetector
from object_detection._src.zoo.tensorflow_zoo import ZOO

_ROW_FORMAT = "  {:<{width}}  {:>7}  {:<10}  {:<11}  {}"


def catalogue() -> str:
    """Returns a printable list of the bundled, Hugging Face and TensorFlow model zoo models."""
    lines = [
        "Presets, to train with --model. Their backbones are pretrained on ImageNet:",
        *(f"  {name}: {preset.summary}" for name, preset in PRESETS.items()),
        "  auto, the default: the model that should be most accurate for the data and the budget",
        "",
        "Pretrained detectors for predict, evaluate, export and --model, downloaded on first use.",
        "owlvit-base detects the classes given with --classes. The others detect COCO's classes:",
        *_table(PUBLISHED),
        "",
        "Pretrained detectors from the TensorFlow Object Detection API's model zoo:",
        *_table(ZOO),
        "",
        "To print a model's config, run: object-detection models NAME",
        "A fine_tune_checkpoint can be any of these detectors, or ImageNet weights from timm,",
        "such as hf://timm/resnet50.a1_in1k",
    ]
    return "\n".join(lines)


def _table(detectors: Mapping[str, PretrainedDetector]) -> Iterator[str]:
    """Yields the lines of a table of models: a header, and then one row for each model."""
    width = max(map(len, detectors))
    yield _ROW_FORMAT.format(
        "Name", "Params", "Licence", "COCO mAP", "Tested with published weights", width=width
    )
    for name, detector in detectors.items():
        is_tested = "yes" if detector.is_tested else "no"
        size = f"{detector.million_parameters:.1f}M"
        cells = size, detector.licence, detector.published_map, is_tested
        yield _ROW_FORMAT.format(name, *cells, width=width)
