"""python with_tensorflow_1.py MODEL photo.jpg, for what `export_inference_graph` writes."""

import sys

import numpy as np
import tensorflow as tf
from PIL import Image

with tf.Session() as session:
    if sys.argv[1].endswith(".pb"):
        with open(sys.argv[1], "rb") as file:
            tf.import_graph_def(tf.GraphDef.FromString(file.read()), name="")
    else:
        tf.saved_model.loader.load(session, ["serve"], sys.argv[1])
    pixels = np.asarray(Image.open(sys.argv[2]).convert("RGB"))
    names = ["detection_boxes:0", "detection_scores:0", "detection_classes:0"]
    boxes, scores, ids = session.run(names, {"image_tensor:0": pixels[None]})
for box, score, class_id in zip(boxes[0], scores[0], ids[0]):
    if score >= 0.3:
        print(int(class_id), score, *box)
