"""Compares the frame rate of `predict` on a video with that of a minimal script.

The minimal script only decodes the frames, runs the model and encodes the frames again, with the
same encoder settings as `predict`. It draws nothing, saves no detections and never converts a
full-size frame to RGB. Each is timed as a whole process, start-up included.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time

import av

_BARE = """
import sys, av, numpy as np, onnxruntime
model, video, out = sys.argv[1:]
session = onnxruntime.InferenceSession(model)
_, height, width, _ = session.get_inputs()[0].shape
with av.open(video) as source, av.open(out, "w") as target:
    original = source.streams.video[0]
    options = {"preset": "veryfast", "crf": "20", "bf": "0"}
    stream = target.add_stream("h264", original.average_rate, options)
    stream.width, stream.height = original.width, original.height
    for frame in source.decode(original):
        pixels = frame.to_ndarray(width=width, height=height, format="rgb24")
        session.run(None, {"image": pixels[None].astype(np.float32) / 127.5 - 1})
        frame.pict_type = 0  # Lets the encoder choose, instead of copying the original's choice.
        target.mux(stream.encode(frame))
    target.mux(stream.encode())
"""
_BARE_TITLE = "bare script"


def commands(model: str, video: str, folder: str) -> dict[str, list[str]]:
    """Returns the command lines to time, by display name. They write their output to `folder`."""
    predict = [sys.executable, "-m", "object_detection", "predict", model, video, "--out"]
    return {
        _BARE_TITLE: [sys.executable, "-c", _BARE, model, video, os.path.join(folder, "bare.mp4")],
        "predict": [*predict, os.path.join(folder, "found")],
        "predict --track": [*predict, os.path.join(folder, "tracked"), "--track"],
    }


def seconds_of(command: list[str]) -> float:
    started = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an ONNX export of a one-stage model, such as nano")
    parser.add_argument("video")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with av.open(given.video) as file:
        sizes = [(frame.width, frame.height) for frame in file.decode(video=0)]
    print(f"{len(sizes)} frames of {sizes[0][0]}x{sizes[0][1]}")
    rates: dict[str, list[float]] = {}
    for _ in range(given.rounds):
        with tempfile.TemporaryDirectory() as folder:
            for title, command in commands(given.model, given.video, folder).items():
                rates.setdefault(title, []).append(len(sizes) / seconds_of(command))
    bare_rate = statistics.median(rates[_BARE_TITLE])
    for title, values in rates.items():
        rate = statistics.median(values)
        spread = f"({min(values):.1f} to {max(values):.1f})"
        print(f"{title:16} {rate:.1f} frames/s {spread}  ratio {rate / bare_rate:.2f}")


if __name__ == "__main__":
    main()
