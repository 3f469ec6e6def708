"""Measures the peak memory and the time of `predict_files` on a folder of many tiny images.

The model is a fake, which finds one object in every second image and takes almost no time. The
benchmark therefore measures only the work around the model: listing and reading the images, drawing
and writing the results, and resuming. Each call of `predict_files` runs in a new process.
"""

import argparse
import io
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.api.detector import Detector
from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.errors import PartlyDone
from object_detection._src.inference.runner import Runner
from object_detection._src.structures.instances import Instances

_MAX_BYTES_PER_IMAGE = 100


class _StandIn(Runner):
    """A fake model that always returns the same box, with the image's brightness as its score.

    It simulates Ctrl+C after `limit` images.
    """

    card = ModelCard(None, {1: "thing"})

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self.num_images = 0

    def _detect(self, image: NDArray[np.uint8]) -> Instances:
        if self.num_images == self._limit:
            raise KeyboardInterrupt
        self.num_images += 1
        return Instances(
            boxes=np.array([[0.2, 0.2, 0.8, 0.8]], np.float32),
            classes=np.array([1]),
            scores=np.array([image.max() / 255], np.float32),
        )


def write_images(folder: Path, count: int) -> None:
    """Writes `count` images of 16x16 pixels into one folder, black and white in turn."""
    contents = []
    for color in ("black", "white"):
        encoded = io.BytesIO()
        Image.new("RGB", (16, 16), color).save(encoded, "JPEG")
        contents.append(encoded.getvalue())
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:012d}.jpg").write_bytes(contents[number % 2])


def predict(scratch: Path, limit: int | None) -> tuple[int, float, int]:
    """Runs `predict_files` with the fake model, which simulates Ctrl+C after `limit` images.

    Returns the number of images processed, the elapsed seconds, and the peak memory in bytes.
    """
    runner = _StandIn(limit)
    detector = Detector(runner, str(scratch / "model"))
    start = time.perf_counter()
    try:
        detector.predict_files(scratch / "images", scratch / "out", csv=True, verbose=False)
    except PartlyDone:
        assert limit is not None
    seconds = time.perf_counter() - start
    unit = 1 if sys.platform == "darwin" else 1024
    return runner.num_images, seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure(count: int) -> int:
    """Predicts on `count` images, stops halfway and resumes. Returns the peak memory in bytes."""
    peaks = []
    with tempfile.TemporaryDirectory() as scratch:
        write_images(Path(scratch, "images"), count)
        Path(scratch, "model").write_text("weights")
        for label, limit in (("stopped", count // 2), ("resumed", None)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                num_run, seconds, peak = process.submit(predict, Path(scratch), limit).result()
            mebibytes = peak / 2**20
            print(f"{count:,} {label}: ran {num_run:,} in {seconds:.1f} s, {mebibytes:.1f} MiB")
            peaks.append(peak)
    return max(peaks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, nargs=2, default=(10_000, 80_000), metavar="N")
    few, many = parser.parse_args().images
    peak_of_few = measure(few)
    growth = (measure(many) - peak_of_few) / (many - few)
    print(f"Memory grows by {growth:.0f} bytes for each further image.")
    if growth > _MAX_BYTES_PER_IMAGE:
        raise SystemExit(f"That is more than {_MAX_BYTES_PER_IMAGE} bytes.")


if __name__ == "__main__":
    main()
