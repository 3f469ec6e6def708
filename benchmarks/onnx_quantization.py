"""Exports a model to ONNX in float32 and in int8, and compares the two files' mAP and speed."""

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

import object_detection
from object_detection._src.base.findings import Findings
from object_detection._src.inference.execution import CPU, Device
from object_detection._src.inference.onnx_sessions import open_session

_PRECISIONS = {"float32": None, "int8": "int8"}
_WARM_UP = 2
_TIMED = 10


def exported(given: argparse.Namespace) -> dict[str, Path]:
    """Exports the model to ONNX in float32 and in int8, and returns the paths by precision.

    If a file already exists in the output folder, it is not exported again.
    """
    paths = {name: given.out / f"{name}.onnx" for name in _PRECISIONS}
    missing = [name for name, path in paths.items() if not path.exists()]
    if missing:
        detector = object_detection.load(given.model, classes=given.classes)
        for name in missing:
            quantize = _PRECISIONS[name]
            calibration = given.calibration if quantize else None
            detector.export("onnx", paths[name], quantize, calibration)
    return paths


def bare_run(path: Path) -> Callable[[], object]:
    """Returns a function that runs an ONNX model once, with no pre- or postprocessing.

    The input is a random image that already has the model's input size.
    """
    session = open_session(str(path), Device(CPU), Findings())
    image = np.random.default_rng(0).uniform(-1, 1, session.input.shape).astype(np.float32)
    return functools.partial(session, image)


def print_speeds(title: str, calls: Mapping[str, Callable[[], object]]) -> None:
    """Times the float32 and the int8 function in `calls` alternately, and prints their medians."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_WARM_UP + _TIMED):
        for name, call in calls.items():
            started = time.perf_counter()
            call()
            times[name].append(time.perf_counter() - started)
    slow, fast = (1e3 * statistics.median(times[name][_WARM_UP:]) for name in _PRECISIONS)
    print(f"{title}: float32 {slow:.0f} ms, int8 {fast:.0f} ms, {slow / fast:.2f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a run folder, or a pretrained detector's name")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the two files")
    parser.add_argument("--data", help="labelled images. Without them, the mAP is not measured")
    parser.add_argument("--eval_split", help="the split of --data to score")
    parser.add_argument("--calibration", help="a folder of other images than those of --data")
    parser.add_argument("--classes", help="the classes for owlvit-base to look for")
    parser.add_argument("--no_timing", action="store_true", help="do not measure the speed")
    given = parser.parse_args()
    paths = exported(given)
    detectors = {name: object_detection.load(path, device=CPU) for name, path in paths.items()}
    for name, detector in detectors.items():
        line = f"{name}: {paths[name].stat().st_size / 1e6:.1f} MB"
        if given.data:
            metrics = detector.evaluate(given.data, eval_split=given.eval_split, verbose=False)
            line += f", mAP {metrics['mAP']:.4f}"
        print(line, flush=True)
    if not given.no_timing:
        print_speeds("ONNX Runtime", {name: bare_run(path) for name, path in paths.items()})
        photo = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
        calls = {name: functools.partial(each.predict, photo) for name, each in detectors.items()}
        print_speeds("predict", calls)


if __name__ == "__main__":
    main()
