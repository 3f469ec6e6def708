"""python with_task_library.py model.tflite photo.jpg"""

import sys

from tflite_support.task import core, processor, vision

options = vision.ObjectDetectorOptions(
    core.BaseOptions(sys.argv[1]), processor.DetectionOptions(score_threshold=0.3)
)
detector = vision.ObjectDetector.create_from_options(options)
for found in detector.detect(vision.TensorImage.create_from_file(sys.argv[2])).detections:
    box, best = found.bounding_box, found.categories[0]
    print(best.category_name, best.score, box.origin_x, box.origin_y, box.width, box.height)
