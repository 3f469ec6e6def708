"""Predicts on images with this package, for timing. Arguments: MODEL WORDS IMAGE...

WORDS are comma-separated class names for an open-vocabulary model, or "" for any other model. A
line is printed after each image.
"""

import sys

import object_detection


def main(model: str, words: str, *image_paths: str) -> None:
    detector = object_detection.load(model, classes=words or None)
    for number, path in enumerate(image_paths):
        detector.predict(path)
        print(f"Step {number}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
