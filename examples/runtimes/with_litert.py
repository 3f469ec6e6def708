"""python with_litert.py model.tflite photo.jpg"""

import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

interpreter = Interpreter(sys.argv[1])
interpreter.allocate_tensors()
wanted = interpreter.get_input_details()[0]
_, height, width, _ = wanted["shape"]
pixels = np.asarray(Image.open(sys.argv[2]).convert("RGB").resize((width, height), Image.BILINEAR))
if wanted["dtype"] == np.float32:
    pixels = pixels.astype(np.float32) / 127.5 - 1
interpreter.set_tensor(wanted["index"], pixels[None])
interpreter.invoke()
boxes, classes, scores, _ = (
    interpreter.get_tensor(output["index"])[0] for output in interpreter.get_output_details()
)
for box, score, index in zip(boxes, scores, classes):
    if score >= 0.3:
        print(int(index) + 1, score, *box)
