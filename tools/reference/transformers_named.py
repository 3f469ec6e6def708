"""Runs a published detector in `transformers`, for `tools/verify_weights.py`.

Usage: python transformers_named.py REPOSITORY IMAGE OUT.npz [PROMPT...]
It needs an environment with torch, torchvision, timm, scipy and transformers.
"""

import sys

import numpy as np
import torch
import transformers
from PIL import Image


def main(repository, image_path, out, *prompts):
    """Saves each query's box and class logits, using the model's published image normalization."""
    processor = transformers.AutoImageProcessor.from_pretrained(repository)
    inputs = processor(Image.open(image_path), do_resize=False, return_tensors="pt")
    if prompts:
        model = transformers.AutoModelForZeroShotObjectDetection.from_pretrained(repository)
        tokenizer = transformers.AutoTokenizer.from_pretrained(repository)
        inputs.update(tokenizer(list(prompts), padding="max_length", return_tensors="pt"))
    else:
        model = transformers.AutoModelForObjectDetection.from_pretrained(repository)
    with torch.no_grad():
        outputs = model.eval()(**inputs)
    np.savez(out, center_boxes=outputs.pred_boxes[0].numpy(), logits=outputs.logits[0].numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
