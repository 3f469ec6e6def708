"""python with_opencv.py model.onnx photo.jpg WIDTH HEIGHT IOU, for an export with --no_nms.

It takes a model.tflite too. `export` prints the three numbers.
"""

import sys

import cv2
import numpy as np

model, photo, width, height, iou = sys.argv[1:]
pixels = cv2.dnn.blobFromImage(
    cv2.imread(photo), 1 / 127.5, (int(width), int(height)), [127.5] * 3, swapRB=True
)
network = cv2.dnn.readNet(model)
network.setInput(pixels.transpose(0, 2, 3, 1) if model.endswith(".onnx") else pixels)
boxes, scores = (output[0] for output in network.forward(["boxes", "scores"]))

rows, classes = np.nonzero(scores >= 0.3)
boxes, scores = boxes[rows], scores[rows, classes]
corners_and_sizes = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
for row in cv2.dnn.NMSBoxesBatched(corners_and_sizes, scores, classes, 0, float(iou)):
    print(classes[row] + 1, scores[row], *boxes[row].clip(0, 1))
