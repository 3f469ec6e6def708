"""Exports a trained model in each format, and prints each export's mAP, file size and latency."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

import object_detection
from object_detection._src.evaluation.coco_evaluation import MAP

_FORMS = (
    ("saved_model", None),
    ("onnx", None),
    *(("tflite", q) for q in (None, "float16", "int8", "uint8")),
)
_WARM_UP = 5
_TIMED = 40


def describe(name: str, detector: object_detection.Detector, files: list[Path], run: Path) -> str:
    image = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    times = []
    for _ in range(_WARM_UP + _TIMED):
        started = time.perf_counter()
        detector.predict(image)
        times.append(time.perf_counter() - started)
    size = sum(path.stat().st_size for path in files)
    latency = statistics.median(times[_WARM_UP:])
    score = detector.evaluate(run)[MAP]
    return f"{name:16} mAP {score:.4f}  {size / 1e6:.1f} MB  {latency * 1e3:.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder")
    run = parser.parse_args().run
    detector = object_detection.load(run)
    lines = [describe("checkpoint", detector, list(run.glob("best/ckpt-*")), run)]
    for kind, quantize in _FORMS:
        with tempfile.TemporaryDirectory() as folder:
            exported = object_detection.load(detector.export(kind, folder, quantize))
            lines.append(
                describe(f"{kind} {quantize or ''}", exported, list(Path(folder).rglob("*.*")), run)
            )
    print("\n".join(lines))


if __name__ == "__main__":
    main()
