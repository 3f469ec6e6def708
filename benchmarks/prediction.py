"""Compares the start-up and per-image times of our DETR and OWL-ViT with those of `transformers`.

Each implementation runs in a fresh process, with its weights already downloaded. The
implementations take turns, and each figure is the median over the rounds.
"""

import argparse
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.contenders import Contender
from object_detection._src.base import machine
from object_detection._src.weights import cache
from tools import environments


class NamedModel(NamedTuple):
    name: str
    repository: str
    words: str = ""  # The classes, for an open-vocabulary model.


_UNCACHED = "ours, no cached graph"  # As with classes or options that were never used before.
_MODELS = (
    NamedModel("detr-resnet-50", "facebook/detr-resnet-50"),
    NamedModel("owlvit-base", "google/owlvit-base-patch32", "person,chair,bottle"),
)


@dataclass(frozen=True)
class Seconds:
    first: float  # From the start of the process to the first image's detections.
    further: float  # The mean for each later image.


def measure(contender: Contender, model: NamedModel, images: list[Path]) -> Seconds:
    """Times one implementation on `images`, in a new process."""
    source = model.name
    if contender.driver == "torch_peers_predict":
        source = model.repository
    if contender.name == _UNCACHED:
        for graph_file in Path(cache.root()).glob("*/graphs/*"):
            if graph_file.suffix in (".pb", ".json"):
                graph_file.unlink()
    ends = contender.run(source, model.words, *images, steps=len(images)).ends
    return Seconds(first=ends[0], further=(ends[-1] - ends[0]) / (len(ends) - 1))


def contenders(root: Path, baseline: Path | None) -> list[Contender]:
    """Returns the implementations to time, starting with this package in the current checkout.

    `root` is the folder of the Python environments. `baseline`, if given, is another checkout of
    this package to compare with.
    """
    python = Path(sys.executable)
    this_checkout = {"PYTHONPATH": str(Path(__file__).parents[1])}
    sides = [Contender("ours", python, "ours_predict", this_checkout)]
    sides.append(Contender(_UNCACHED, python, "ours_predict", this_checkout))
    peer = environments.python_of("pytorch", root)
    sides.append(Contender("transformers", peer, "torch_peers_predict"))
    if machine.has_bfloat16():
        autocast = {"AUTOCAST": "bfloat16"}
        sides.append(Contender("transformers, bfloat16", peer, "torch_peers_predict", autocast))
    if baseline is not None:
        sides.append(Contender("baseline", python, "ours_predict", {"PYTHONPATH": str(baseline)}))
    return sides


def compare(sides: list[Contender], model: NamedModel, images: list[Path], rounds: int) -> None:
    """Times one model in each implementation of `sides`, and prints the median times.

    Each time is also shown as a multiple of the time of `sides[0]`.
    """
    for side in sides:  # This downloads the weights, and fills the caches.
        if side.name != _UNCACHED:
            measure(side, model, images[:2])
    results = [[measure(side, model, images) for side in sides] for _ in range(rounds)]
    medians = [
        Seconds(
            first=statistics.median(each.first for each in of_side),
            further=statistics.median(each.further for each in of_side),
        )
        for of_side in zip(*results, strict=True)
    ]
    ours = medians[0]
    print(f"{model.name:24} {'first detection':>22} {'further image':>22}")
    for side, seconds in zip(sides, medians, strict=True):
        print(
            f"  {side.name:22} {seconds.first:11.2f} s ({seconds.first / ours.first:.2f}x) "
            f"{seconds.further:12.3f} s ({seconds.further / ours.further:.2f}x)"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder of JPEG images")
    parser.add_argument("--images", type=int, default=9, help="the number of images to use")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--baseline", type=Path, help="another checkout of this package to time")
    parser.add_argument("--environments", type=Path, default=environments.ROOT)
    given = parser.parse_args()
    images = sorted(given.folder.rglob("*.jpg"))[: given.images]
    if len(images) < 2:
        parser.error(f"{given.folder} must hold at least two .jpg files")
    sides = contenders(given.environments, given.baseline)
    for model in _MODELS:
        compare(sides, model, images, given.rounds)


if __name__ == "__main__":
    main()
