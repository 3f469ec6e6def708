"""Times `prepare` on a small data set and on one ten times as large, to check how it scales.

Each data set has many folders, and the same image file names recur in every folder.
"""

import argparse
import io
import logging
import random
import statistics
import tempfile
import time
from pathlib import Path

from PIL import Image

from object_detection._src.api.training.preparation import prepare
from object_detection._src.data.records.record_files import RecordIndex
from object_detection._src.recipes.options import Preparation

_IMAGES_PER_FOLDER = 50
_MOST_RATIO = 12


def write_folders(root: Path, count: int) -> None:
    """Writes a data set of `count` folders of tiny images.

    Half of the folders have YOLO label files. The other half are labelled in one shared CSV file.
    """
    rows = ["filename,class,xmin,ymin,xmax,ymax"]
    for folder in range(count):
        (root / f"clip{folder}").mkdir(parents=True)
        for number in range(_IMAGES_PER_FOLDER):
            name = f"clip{folder}/frame{number}.jpg"
            file = io.BytesIO()
            Image.frombytes("RGB", (16, 16), random.Random(name).randbytes(768)).save(file, "JPEG")
            (root / name).write_bytes(file.getvalue())
            if folder % 2:
                (root / name).with_suffix(".txt").write_text("0 .5 .5 .5 .5\n")
            else:
                rows.append(f"{name},cat,4,4,12,12")
    (root / "labels.csv").write_text("\n".join(rows))
    (root / "classes.txt").write_text("cat\n")


def seconds_to_prepare(data: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        prepare(str(data), out, Preparation(weights="none"))
        seconds = time.perf_counter() - start
        written = len(RecordIndex(list(map(str, Path(out).glob("*.record")))))
    if written != len(list(data.glob("*/*.jpg"))):
        raise SystemExit(f"`prepare` wrote only {written:,} of the images in {data}.")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folders", type=int, default=400)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    times: dict[int, list[float]] = {arguments.folders // 10: [], arguments.folders: []}
    with tempfile.TemporaryDirectory() as scratch:
        for count in times:
            write_folders(Path(scratch, str(count)), count)
        seconds_to_prepare(Path(scratch, str(min(times))))  # Imports and caches.
        for _ in range(arguments.rounds):
            for count, own in times.items():
                own.append(seconds_to_prepare(Path(scratch, str(count))))
    small, large = map(statistics.median, times.values())
    for count, seconds in zip(times, (small, large), strict=True):
        print(f"{count * _IMAGES_PER_FOLDER:,} images in {count} folders: {seconds:.2f} s")
    print(f"Ratio: {large / small:.1f}")
    if large > _MOST_RATIO * small:
        raise SystemExit(
            f"Target missed: ten times the images took more than {_MOST_RATIO} times as long."
        )


if __name__ == "__main__":
    main()
