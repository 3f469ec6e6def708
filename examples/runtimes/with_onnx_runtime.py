"""python with_onnx_runtime.py model.onnx photo.jpg"""

import sys

import numpy as np
import onnxruntime
from PIL import Image

session = onnxruntime.InferenceSession(sys.argv[1])
image, wanted = Image.open(sys.argv[2]).convert("RGB"), session.get_inputs()[0]
if wanted.type == "tensor(uint8)":  # Faster R-CNN and Mask R-CNN take any size.
    pixels = np.asarray(image)
else:
    _, height, width, _ = wanted.shape
    pixels = np.asarray(image.resize((width, height), Image.BILINEAR), np.float32) / 127.5 - 1
names = ["detection_boxes", "detection_scores", "detection_classes"]
boxes, scores, ids = session.run(names, {"image": pixels[None]})
for box, score, class_id in zip(boxes[0], scores[0], ids[0]):
    if score >= 0.3:
        print(int(class_id), score, *box)
