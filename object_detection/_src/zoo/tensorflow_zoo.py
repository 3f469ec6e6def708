"""Lists the supported detectors of the TensorFlow detection model zoo."""

from object_detection._src.zoo.records import ZooModel


def _tf1(name: str, million_parameters: float, published_map: str) -> ZooModel:
    """Describes a TF1 zoo model. `name` is its config's name followed by "_YYYY_MM_DD"."""
    return ZooModel(
        name=name,
        million_parameters=million_parameters,
        published_map=published_map,
        config=f"tf1/{name.rsplit('_', 3)[0]}",
    )


def _tf2(
    name: str,
    million_parameters: float,
    published_map: str,
    *,
    config: str = "",
    date: str = "20200711",
) -> ZooModel:
    """Describes a TF2 zoo model. `config` is its config's name, if that differs from `name`."""
    return ZooModel(
        name=name,
        million_parameters=million_parameters,
        published_map=published_map,
        config=f"tf2/{config or name}",
        folder=f"tf2/{date}/",
    )


_MODELS = (
    _tf1("ssd_mobilenet_v1_coco_2018_01_28", 6.8, "21"),
    _tf1("ssd_inception_v2_coco_2018_01_28", 25.1, "24"),
    _tf1("faster_rcnn_inception_v2_coco_2018_01_28", 13.3, "28"),
    _tf1("faster_rcnn_resnet50_coco_2018_01_28", 29.2, "30"),
    _tf1("faster_rcnn_resnet101_coco_2018_01_28", 48.3, "32"),
    _tf1("mask_rcnn_inception_v2_coco_2018_01_28", 15.9, "25"),
    _tf1("mask_rcnn_resnet50_atrous_coco_2018_01_28", 35.3, "29"),
    _tf1("mask_rcnn_resnet101_atrous_coco_2018_01_28", 54.4, "33"),
    _tf1("ssd_mobilenet_v2_coco_2018_03_29", 16.9, "22"),
    _tf1("ssdlite_mobilenet_v2_coco_2018_05_09", 4.6, "22"),
    _tf1("ssd_mobilenet_v1_fpn_shared_box_predictor_640x640_coco14_sync_2018_07_03", 12.1, "32"),
    _tf1("ssd_resnet50_v1_fpn_shared_box_predictor_640x640_coco14_sync_2018_07_03", 32.9, "35"),
    _tf2("centernet_resnet101_v1_fpn_512x512_coco17_tpu-8", 44.4, "34.2"),
    _tf2("centernet_resnet50_v1_fpn_512x512_coco17_tpu-8", 25.3, "31.2"),
    _tf2("centernet_resnet50_v2_512x512_coco17_tpu-8", 29.9, "29.5"),
    _tf2("faster_rcnn_resnet101_v1_1024x1024_coco17_tpu-8", 47.6, "37.1"),
    _tf2("faster_rcnn_resnet101_v1_640x640_coco17_tpu-8", 47.6, "31.8"),
    _tf2("faster_rcnn_resnet101_v1_800x1333_coco17_gpu-8", 48.3, "36.6"),
    _tf2("faster_rcnn_resnet152_v1_1024x1024_coco17_tpu-8", 63.2, "37.6"),
    _tf2("faster_rcnn_resnet152_v1_640x640_coco17_tpu-8", 63.2, "32.4"),
    _tf2("faster_rcnn_resnet152_v1_800x1333_coco17_gpu-8", 64.0, "37.4"),
    _tf2("faster_rcnn_resnet50_v1_1024x1024_coco17_tpu-8", 28.5, "31.0"),
    _tf2("faster_rcnn_resnet50_v1_640x640_coco17_tpu-8", 28.5, "29.3"),
    _tf2("faster_rcnn_resnet50_v1_800x1333_coco17_gpu-8", 29.2, "31.6"),
    _tf2("ssd_mobilenet_v1_fpn_640x640_coco17_tpu-8", 12.1, "29.1"),
    _tf2("ssd_mobilenet_v2_320x320_coco17_tpu-8", 6.1, "20.2"),
    _tf2("ssd_mobilenet_v2_fpnlite_320x320_coco17_tpu-8", 2.7, "22.2"),
    _tf2("ssd_mobilenet_v2_fpnlite_640x640_coco17_tpu-8", 2.7, "28.2"),
    _tf2("ssd_resnet101_v1_fpn_1024x1024_coco17_tpu-8", 52.0, "39.5"),
    _tf2("ssd_resnet101_v1_fpn_640x640_coco17_tpu-8", 52.0, "35.6"),
    _tf2("ssd_resnet152_v1_fpn_1024x1024_coco17_tpu-8", 67.7, "39.6"),
    _tf2("ssd_resnet152_v1_fpn_640x640_coco17_tpu-8", 67.7, "35.4"),
    _tf2("ssd_resnet50_v1_fpn_1024x1024_coco17_tpu-8", 32.9, "38.3"),
    _tf2("ssd_resnet50_v1_fpn_640x640_coco17_tpu-8", 32.9, "34.3"),
    _tf2(
        "efficientdet_d0_coco17_tpu-32",
        5.6,
        "33.6",
        config="ssd_efficientdet_d0_512x512_coco17_tpu-8",
    ),
    _tf2(
        "efficientdet_d1_coco17_tpu-32",
        8.4,
        "38.4",
        config="ssd_efficientdet_d1_640x640_coco17_tpu-8",
    ),
    _tf2(
        "efficientdet_d2_coco17_tpu-32",
        10.1,
        "41.8",
        config="ssd_efficientdet_d2_768x768_coco17_tpu-8",
    ),
    _tf2(
        "efficientdet_d3_coco17_tpu-32",
        14.3,
        "45.4",
        config="ssd_efficientdet_d3_896x896_coco17_tpu-32",
    ),
    _tf2(
        "efficientdet_d4_coco17_tpu-32",
        23.5,
        "48.5",
        config="ssd_efficientdet_d4_1024x1024_coco17_tpu-32",
    ),
    _tf2(
        "efficientdet_d5_coco17_tpu-32",
        37.0,
        "49.7",
        config="ssd_efficientdet_d5_1280x1280_coco17_tpu-32",
    ),
    _tf2(
        "efficientdet_d6_coco17_tpu-32",
        55.8,
        "50.5",
        config="ssd_efficientdet_d6_1408x1408_coco17_tpu-32",
    ),
    _tf2(
        "efficientdet_d7_coco17_tpu-32",
        55.8,
        "51.2",
        config="ssd_efficientdet_d7_1536x1536_coco17_tpu-32",
    ),
    _tf2("centernet_mobilenetv2fpn_512x512_coco17_od", 2.4, "23.4", date="20210210"),
)
ZOO = {model.name: model for model in _MODELS}
