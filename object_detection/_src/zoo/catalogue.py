"""Builds the output of the `object-detection models` command: model names, sizes and mAP."""

from collections.abc import Iterable, Iterator

from object_detection._src.zoo.configs import PRESETS, ZOO
from object_detection._src.zoo.published import PUBLISHED

# Each model's parameters in millions, and its published mAP in percent, on COCO unless noted.
FIGURES: dict[str, tuple[float, str]] = {
    "detr-resnet-50": (41.6, "42.0"),
    "owlvit-base": (89.4, "19.3 (LVIS)"),
    "dfine-nano": (3.8, "42.8"),
    "dfine-small": (10.3, "48.5"),
    "dfine-medium": (19.6, "52.3"),
    "dfine-large": (31.4, "54.0"),
    "dfine-xlarge": (62.9, "55.8"),
    "ssd_mobilenet_v1_coco_2018_01_28": (6.8, "21"),
    "ssd_inception_v2_coco_2018_01_28": (25.1, "24"),
    "faster_rcnn_inception_v2_coco_2018_01_28": (13.3, "28"),
    "faster_rcnn_resnet50_coco_2018_01_28": (29.2, "30"),
    "faster_rcnn_resnet101_coco_2018_01_28": (48.3, "32"),
    "mask_rcnn_inception_v2_coco_2018_01_28": (15.9, "25"),
    "mask_rcnn_resnet50_atrous_coco_2018_01_28": (35.3, "29"),
    "mask_rcnn_resnet101_atrous_coco_2018_01_28": (54.4, "33"),
    "ssd_mobilenet_v2_coco_2018_03_29": (16.9, "22"),
    "ssdlite_mobilenet_v2_coco_2018_05_09": (4.6, "22"),
    "ssd_mobilenet_v1_fpn_shared_box_predictor_640x640_coco14_sync_2018_07_03": (12.1, "32"),
    "ssd_resnet50_v1_fpn_shared_box_predictor_640x640_coco14_sync_2018_07_03": (32.9, "35"),
    "centernet_resnet101_v1_fpn_512x512_coco17_tpu-8": (44.4, "34.2"),
    "centernet_resnet50_v1_fpn_512x512_coco17_tpu-8": (25.3, "31.2"),
    "centernet_resnet50_v2_512x512_coco17_tpu-8": (29.9, "29.5"),
    "faster_rcnn_resnet101_v1_1024x1024_coco17_tpu-8": (47.6, "37.1"),
    "faster_rcnn_resnet101_v1_640x640_coco17_tpu-8": (47.6, "31.8"),
    "faster_rcnn_resnet101_v1_800x1333_coco17_gpu-8": (48.3, "36.6"),
    "faster_rcnn_resnet152_v1_1024x1024_coco17_tpu-8": (63.2, "37.6"),
    "faster_rcnn_resnet152_v1_640x640_coco17_tpu-8": (63.2, "32.4"),
    "faster_rcnn_resnet152_v1_800x1333_coco17_gpu-8": (64.0, "37.4"),
    "faster_rcnn_resnet50_v1_1024x1024_coco17_tpu-8": (28.5, "31.0"),
    "faster_rcnn_resnet50_v1_640x640_coco17_tpu-8": (28.5, "29.3"),
    "faster_rcnn_resnet50_v1_800x1333_coco17_gpu-8": (29.2, "31.6"),
    "ssd_mobilenet_v1_fpn_640x640_coco17_tpu-8": (12.1, "29.1"),
    "ssd_mobilenet_v2_320x320_coco17_tpu-8": (6.1, "20.2"),
    "ssd_mobilenet_v2_fpnlite_320x320_coco17_tpu-8": (2.7, "22.2"),
    "ssd_mobilenet_v2_fpnlite_640x640_coco17_tpu-8": (2.7, "28.2"),
    "ssd_resnet101_v1_fpn_1024x1024_coco17_tpu-8": (52.0, "39.5"),
    "ssd_resnet101_v1_fpn_640x640_coco17_tpu-8": (52.0, "35.6"),
    "ssd_resnet152_v1_fpn_1024x1024_coco17_tpu-8": (67.7, "39.6"),
    "ssd_resnet152_v1_fpn_640x640_coco17_tpu-8": (67.7, "35.4"),
    "ssd_resnet50_v1_fpn_1024x1024_coco17_tpu-8": (32.9, "38.3"),
    "ssd_resnet50_v1_fpn_640x640_coco17_tpu-8": (32.9, "34.3"),
    "efficientdet_d0_coco17_tpu-32": (5.6, "33.6"),
    "efficientdet_d1_coco17_tpu-32": (8.4, "38.4"),
    "efficientdet_d2_coco17_tpu-32": (10.1, "41.8"),
    "efficientdet_d3_coco17_tpu-32": (14.3, "45.4"),
    "efficientdet_d4_coco17_tpu-32": (23.5, "48.5"),
    "efficientdet_d5_coco17_tpu-32": (37.0, "49.7"),
    "efficientdet_d6_coco17_tpu-32": (55.8, "50.5"),
    "efficientdet_d7_coco17_tpu-32": (55.8, "51.2"),
    "centernet_mobilenetv2fpn_512x512_coco17_od": (2.4, "23.4"),
}
# Only these models have been run with their published weights: see docs/models.md.
_RUN_WITH_REAL_WEIGHTS = ("detr-resnet-50", "owlvit-base")
_ROW_FORMAT = "  {:<{width}}  {:>7}  {:<10}  {:<11}  {}"


def catalogue() -> str:
    """Returns a printable list of the bundled, Hugging Face and TensorFlow model zoo models."""
    lines = [
        "Presets, to train with --model. Their backbones are pretrained on ImageNet:",
        *(f"  {name}: {summary}" for name, summary in PRESETS.items()),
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


def _table(names: Iterable[str]) -> Iterator[str]:
    """Yields the lines of a table of models: a header, and then one row for each name."""
    width = max(map(len, names))
    yield _ROW_FORMAT.format(
        "Name", "Params", "Licence", "COCO mAP", "Tested with published weights", width=width
    )
    for name in names:
        millions, published_map = FIGURES[name]
        was_run = "yes" if name in _RUN_WITH_REAL_WEIGHTS else "no"
        cells = f"{millions:.1f}M", "Apache-2.0", published_map, was_run
        yield _ROW_FORMAT.format(name, *cells, width=width)
