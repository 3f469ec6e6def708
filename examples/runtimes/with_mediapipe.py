"""python with_mediapipe.py model.tflite photo.jpg"""

import sys

import mediapipe
from mediapipe.tasks.python import BaseOptions, vision

options = vision.ObjectDetectorOptions(BaseOptions(sys.argv[1]), score_threshold=0.3)
image = mediapipe.Image.create_from_file(sys.argv[2])
with vision.ObjectDetector.create_from_options(options) as detector:
    for found in detector.detect(image).detections:
        box, best = found.bounding_box, found.categories[0]
        print(best.category_name, best.score, box.origin_x, box.origin_y, box.width, box.height)
