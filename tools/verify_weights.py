"""Checks that our pretrained detectors give the same outputs as they do in `transformers`.

Both implementations load the real published weights and get the same image, which each normalizes
with its own code. The exit status is 1 if a model's outputs differ, or if it cannot be downloaded.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.zoo.published import PUBLISHED
from tools.environments import python_of
from tools.reference import generated

TOLERANCE = 1e-3
# D-FINE keeps its 300 best proposals, and rounding can change which of the last ones it keeps.
_COMPARED_QUERIES = 50
_IMAGE_SIDES = {"detr": 640, "owl_vit": 768, "d_fine": 640}
_WORDS = ["stop sign", "raccoon"]
_PEER_SCRIPT = Path(__file__).parent / "reference" / "transformers_named.py"

# [Q, 4 + C]: each query's centre x, centre y, width and height as fractions, and its class logits.
Queries = NDArray[np.float32]


def our_queries(name: str, image: NDArray[np.uint8]) -> Queries:
    """Runs this package's model on an RGB image [H, W, 3], without resizing it."""
    import tensorflow as tf

    from object_detection._src.loading.named import open_named
    from slim.mode import INFERENCE

    words = _WORDS if PUBLISHED[name].classes == "words" else None
    detector = open_named(name, words, Findings()).model.detector
    images = detector.normalize(tf.constant(image[np.newaxis], tf.float32))
    outputs = detector.predict(images, tf.constant([image.shape[:2]]), INFERENCE)
    return np.concatenate([outputs.center_boxes[0], outputs.logits[0]], axis=1)


def transformers_queries(name: str, image: NDArray[np.uint8]) -> Queries:
    """Runs the model in `transformers`, in another process. Classes are in this package's order."""
    published = PUBLISHED[name]
    prompts = []
    if published.classes == "words":
        prompts = [f"a photo of a {word}" for word in _WORDS]
    with tempfile.TemporaryDirectory() as folder:
        image_path = os.path.join(folder, "image.png")
        out = os.path.join(folder, "outputs.npz")
        Image.fromarray(image).save(image_path)
        subprocess.run(
            [python_of("pytorch"), _PEER_SCRIPT, published.repository, image_path, out, *prompts],
            check=True,
            env={**os.environ, "HF_HUB_DISABLE_TELEMETRY": "1"},
        )
        with np.load(out) as outputs:
            center_boxes = outputs["center_boxes"]
            logits = outputs["logits"]
    if published.classes == "coco_90":  # "No object" comes last there, and takes id 0's place here.
        logits = logits[:, [91, *range(1, 91)]]
    return np.concatenate([center_boxes, logits], axis=1)


def largest_difference(ours: Queries, theirs: Queries) -> float:
    """Returns the largest error in any box coordinate or logit, after matching the queries.

    Only the highest-scoring queries in `theirs` are compared. Each is matched to the most similar
    query in `ours`.
    """
    highest = np.argsort(-theirs[:, 4:].max(axis=1))[:_COMPARED_QUERIES]
    differences = np.abs(theirs[highest, np.newaxis] - ours).max(axis=2)
    return float(differences.min(axis=1).max())


def verify(name: str) -> bool:
    """Prints how one model compares, and returns whether it is within the tolerance."""
    side = _IMAGE_SIDES[PUBLISHED[name].family]
    image = np.round(255 * generated.images(1, side, side)[0]).astype(np.uint8)
    try:
        ours = our_queries(name, image)
    except UserError as error:
        print(f"{name}: NOT VERIFIED. {error}", flush=True)
        return False
    difference = largest_difference(ours, transformers_queries(name, image))
    agrees = difference <= TOLERANCE
    verdict = "agrees" if agrees else "DIFFERS"
    print(f"{name}: {verdict}. The largest difference is {difference:.1e}.", flush=True)
    return agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {' '.join(PUBLISHED)}")
    names = parser.parse_args().names or list(PUBLISHED)
    for name in set(names) - PUBLISHED.keys():
        parser.error(f"There is no published model {name}. Choose from {', '.join(PUBLISHED)}.")
    start_tensorflow()
    failed = [name for name in names if not verify(name)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
