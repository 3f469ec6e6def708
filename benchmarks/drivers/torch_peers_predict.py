"""Predicts on images with `transformers`, for timing. Arguments: REPOSITORY WORDS IMAGE...

The code follows the model cards. WORDS are comma-separated class names for an open-vocabulary
model, or "" for any other model. A line is printed after each image. The environment variable
AUTOCAST=bfloat16 runs the model in bfloat16.
"""

import os
import sys

import torch
import transformers
from PIL import Image


def main(repository: str, words: str, *image_paths: str) -> None:
    prompts = {}
    if words:
        prompts = {"text": [[f"a photo of a {word}" for word in words.split(",")]]}
        processor = transformers.OwlViTProcessor.from_pretrained(repository)
        model = transformers.OwlViTForObjectDetection.from_pretrained(repository)
        postprocess = processor.image_processor.post_process_object_detection
    else:
        processor = transformers.DetrImageProcessor.from_pretrained(repository)
        model = transformers.DetrForObjectDetection.from_pretrained(repository)
        postprocess = processor.post_process_object_detection
    is_bfloat16 = os.environ.get("AUTOCAST") == "bfloat16"
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=is_bfloat16):
        for number, path in enumerate(image_paths):
            image = Image.open(path).convert("RGB")
            outputs = model(**processor(images=image, return_tensors="pt", **prompts))
            postprocess(outputs, threshold=0.1, target_sizes=[image.size[::-1]])
            print(f"Step {number}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
