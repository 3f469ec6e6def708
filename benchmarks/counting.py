"""Measures how often `predict --track` counts the objects in a synthetic video exactly.

Each video is an H.264 clip of shapes that cross and are briefly hidden. It is tracked with the
default settings. A count is exact if it is right for every class. The tracker was tuned on clips
generated from seeds below 100, so this benchmark starts at seed 100 by default.
"""

import argparse
import os
import tempfile

import av

import object_detection
from benchmarks import crossing_shapes

_RATE = 30


def write_clip(scene: crossing_shapes.Scene, path: str) -> None:
    with av.open(path, "w") as file:
        stream = file.add_stream("h264", _RATE)
        stream.width = crossing_shapes.SIDE
        stream.height = crossing_shapes.SIDE
        for pixels in scene.frames():
            file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        file.mux(stream.encode())


def tracked_counts(
    detector: object_detection.Detector, scene: crossing_shapes.Scene
) -> dict[str, int]:
    """Returns the number of objects of each class that `predict --track` counts in a scene."""
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "clip.mp4")
        write_clip(scene, path)
        out = os.path.join(folder, "out")
        written = detector.predict_files(path, out, track=True, drawings=False, verbose=False)
    return written.track_counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the run folder of `object-detection demo`, or its export")
    parser.add_argument("--first_seed", type=int, default=100)
    parser.add_argument("--clips", type=int, default=40, help="the number of clips of each kind")
    given = parser.parse_args()
    detector = object_detection.load(given.model)
    for make_scene in (crossing_shapes.lanes, crossing_shapes.junction):
        num_exact = 0
        for seed in range(given.first_seed, given.first_seed + given.clips):
            scene = make_scene(seed)
            counts = tracked_counts(detector, scene)
            if counts == scene.counts:
                num_exact += 1
            else:
                errors = {
                    name: counts.get(name, 0) - scene.counts.get(name, 0)
                    for name in detector.names.values()
                }
                print(f"  seed {seed} is off by {errors}")
        print(f"{make_scene.__name__}: exact in {num_exact} of {given.clips} clips")


if __name__ == "__main__":
    main()
