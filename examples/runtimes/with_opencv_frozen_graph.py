"""python with_opencv_frozen_graph.py frozen_inference_graph.pb photo.jpg WIDTH HEIGHT graph.pbtxt

OpenCV's own script writes the last of these:
python tf_text_graph_ssd.py --input frozen_inference_graph.pb --config pipeline.config \
    --output graph.pbtxt
"""

import sys

import cv2

model, photo, width, height, text_graph = sys.argv[1:]
network = cv2.dnn.readNetFromTensorflow(model, text_graph)
size = int(width), int(height)
network.setInput(cv2.dnn.blobFromImage(cv2.imread(photo), size=size, swapRB=True))
for _, class_id, score, xmin, ymin, xmax, ymax in network.forward()[0, 0]:
    if score >= 0.3:
        print(int(class_id), score, ymin, xmin, ymax, xmax)
