"""Measures the time and peak memory of `inspect` on a data set, and on one ten times as large.

The larger data set is generated from DATA: it has ten recoloured copies of each image, with the
same labels. DATA needs one label file for each image, as in the YOLO and PASCAL VOC formats.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

_FACTOR = 10
_MOST_SECONDS = 20
_MOST_RATIO = 12
# The labels are held in memory, and no pixels are. A decoded image would take about 2,000 KiB.
_MOST_KIB_PER_IMAGE = 30
_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png")
_LABEL_SUFFIXES = (".txt", ".xml")
_CHANNEL_ORDERS = list(itertools.permutations(range(3)))


class Measurement(NamedTuple):
    num_images: int
    seconds: float
    processor_seconds: float
    peak_kib: int


def write_variants(data: Path, target: Path) -> None:
    """Copies a data set, with `_FACTOR` variants of each image that are not near-duplicates."""
    paths = [path for path in data.rglob("*") if path.is_file()]
    stems = {path.stem for path in paths if path.suffix.lower() in _IMAGE_SUFFIXES}
    for path in paths:
        copy = target / path.relative_to(data)
        copy.parent.mkdir(parents=True, exist_ok=True)
        variants = [copy.with_name(f"{number}-{path.name}") for number in range(_FACTOR)]
        if path.suffix.lower() in _IMAGE_SUFFIXES:
            _write_image_variants(path, variants)
        elif path.suffix in _LABEL_SUFFIXES and path.stem in stems:
            for variant in variants:
                shutil.copyfile(path, variant)
        else:
            shutil.copyfile(path, copy)


def _write_image_variants(path: Path, variants: list[Path]) -> None:
    with Image.open(path) as image:
        rgb = image.convert("RGB")
        quantization = getattr(image, "quantization", None)  # It keeps a JPEG's file size.
    recolourings = itertools.product((rgb.split(), ImageOps.invert(rgb).split()), _CHANNEL_ORDERS)
    for variant, (channels, order) in zip(variants, recolourings, strict=False):
        Image.merge("RGB", [channels[index] for index in order]).save(variant, qtables=quantization)


def measure(data: Path, out: Path) -> Measurement:
    """Runs `inspect` in a new process, and returns the process's total time and peak memory."""
    command = [sys.executable, "-m", "object_detection", "inspect", str(data), f"--out={out}"]
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        printed = log.read()
    if process.returncode or "refuses" in printed:
        raise SystemExit(printed)
    num_images = int(printed.partition("Inspected ")[2].split()[0].replace(",", ""))
    return Measurement(num_images, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        small = measure(data, Path(scratch, "small"))
        write_variants(data, Path(scratch, "data"))
        large = measure(Path(scratch, "data"), Path(scratch, "large"))
    for each in (small, large):
        print(
            f"{each.num_images:,} images: {each.seconds:.1f} s ({each.processor_seconds:.1f} s of "
            f"processor time), {each.peak_kib / 1024:.0f} MiB at the peak"
        )
    ratio = large.seconds / small.seconds
    growth = (large.peak_kib - small.peak_kib) / (large.num_images - small.num_images)
    print(
        f"Large data set's time divided by the small one's: {ratio:.1f}. Memory per additional "
        f"image: {growth:.1f} KiB"
    )
    if large.num_images != _FACTOR * small.num_images:
        raise SystemExit("The larger data set was not read in full.")
    if small.seconds > _MOST_SECONDS:
        raise SystemExit(f"Target missed: inspecting DATA took longer than {_MOST_SECONDS} s.")
    if ratio > _MOST_RATIO:
        raise SystemExit(
            f"Target missed: ten times the images took more than {_MOST_RATIO} times as long."
        )
    if growth > _MOST_KIB_PER_IMAGE:
        raise SystemExit(
            f"Target missed: each additional image took more than {_MOST_KIB_PER_IMAGE} KiB of "
            "memory."
        )


if __name__ == "__main__":
    main()
