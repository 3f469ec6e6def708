"""Compares this package's start-up and prediction times with a minimal ONNX Runtime script's.

Both run the same ONNX export. For each, the benchmark prints the time from process start to the
first detection, the peak memory, and the time per image after the first.
"""

import argparse
import statistics
import subprocess
import sys
import time

_BARE = """
import numpy as np, onnxruntime
from PIL import Image
session = onnxruntime.InferenceSession(sys.argv[1])
_, height, width, _ = session.get_inputs()[0].shape
def detect(path):
    image = Image.open(path).convert("RGB").resize((width, height), Image.BILINEAR)
    return session.run(None, {"image": np.asarray(image, np.float32)[None] / 127.5 - 1})
"""
_OURS = """
import object_detection
detect = object_detection.load(sys.argv[1]).predict
"""
_MEASURE = """
import sys, time
{}
detect(sys.argv[2])
first = time.time()
import resource, statistics, timeit
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
times = timeit.repeat(lambda: detect(sys.argv[2]), number=1, repeat=60)
print(first, peak, statistics.median(times) * 1000)
"""
_TITLES = ("First detection, s", "Peak memory, MiB", "A further image, ms")


def measure(script: str, model: str, image: str) -> tuple[float, float, float]:
    started = time.time()
    command = [sys.executable, "-c", _MEASURE.format(script), model, image]
    first, peak, further = map(float, subprocess.check_output(command).split())
    return first - started, peak, further


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an ONNX export of a one-stage model")
    parser.add_argument("image")
    parser.add_argument("--rounds", type=int, default=9)
    given = parser.parse_args()
    rounds = [
        [measure(script, given.model, given.image) for script in (_BARE, _OURS)]
        for _ in range(1 + given.rounds)
    ][1:]  # The first fills the disk's cache.
    for column, title in enumerate(_TITLES):
        bare, ours = (statistics.median(each[side][column] for each in rounds) for side in (0, 1))
        print(f"{title:20} bare {bare:.3g}  ours {ours:.3g}  ratio {ours / bare:.2f}")


if __name__ == "__main__":
    main()
