"""python with_openvino.py MODEL photo.jpg, for a model.onnx, a frozen graph or a SavedModel."""

import sys

import numpy as np
import openvino
from PIL import Image

model = openvino.compile_model(sys.argv[1], "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
image = Image.open(sys.argv[2]).convert("RGB")
if model.input().element_type == openvino.Type.u8:
    pixels = np.asarray(image)
else:
    _, height, width, _ = model.input().shape
    pixels = np.asarray(image.resize((width, height), Image.BILINEAR), np.float32) / 127.5 - 1
outputs = {
    name.split(":")[0]: x[0] for port, x in model(pixels[None]).items() for name in port.names
}
boxes, scores, ids = (outputs[f"detection_{name}"] for name in ("boxes", "scores", "classes"))
for box, score, class_id in zip(boxes, scores, ids):
    if score >= 0.3:
        print(int(class_id), score, *box)
