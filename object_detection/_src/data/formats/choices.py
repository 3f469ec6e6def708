"""The names by which users choose annotation formats.

These names duplicate those in the `registry` module, so that the command line can list them without
importing the readers and writers, which would slow down every command's start.
"""

READABLE = (
    "coco",
    "create_ml",
    "csv",
    "cvat",
    "dota",
    "hugging_face",
    "kitti",
    "label_studio",
    "labelme",
    "png_masks",
    "tfrecord",
    "via",
    "voc",
    "vott",
    "yolo",
    "yolo_pose",
    "yolo_segment",
)
WRITABLE = ("coco", "yolo", "voc")
