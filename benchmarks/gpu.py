"""Times the training step of each model family, on the GPU if there is one, or else on the CPU.

For some families, the same network is also timed in PyTorch. The images are synthetic and the
weights are random, so the benchmark needs no downloads.
"""

import argparse
import dataclasses
import io
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.contenders import OURS, Contender, pytorch
from benchmarks.workloads import CONFIGS, LARGE, WORKLOADS, Workload
from object_detection._src.base.gpus import can_use_gpu
from object_detection._src.cli.process import run_command
from object_detection._src.data import shapes
from object_detection._src.data.records.writer import to_example, write_records
from tools.environments import ROOT

FAMILIES = {
    "ssd": Workload(CONFIGS / "tf1/ssd_mobilenet_v1_coco.config", 24),
    "faster_rcnn": Workload(CONFIGS / "tf1/faster_rcnn_inception_v2_coco.config", 1),
    "center_net": Workload(
        CONFIGS / "tf2/centernet_resnet50_v1_fpn_512x512_coco17_tpu-8.config", 8
    ),
    "small": dataclasses.replace(WORKLOADS["W4"], batch_size=16),
    "large": LARGE,
    "detr": dataclasses.replace(WORKLOADS["W5"], batch_size=4),
    "owl_vit": Workload(CONFIGS / "presets/owlvit-base.config", 4),
    "d_fine": Workload(CONFIGS / "presets/dfine-nano.config", 8),
}
_DRIVER = dataclasses.replace(OURS, driver="on_device")
_DEMO = Workload(CONFIGS.parent / "_src/config/demo.config", 4, size=(64, 64))
_BUDGET_SECONDS = 120
# Of 640x480. More than the cache of decoded images holds, so that the input has work to do.
_IMAGES = 1000
_EVALUATION_IMAGES = 8


def write_photos(path: Path, count: int) -> Path:
    """Writes large, noisy images of the demo's shapes, which decode as slowly as photographs."""
    rng = np.random.default_rng(0)
    grain = rng.integers(0, 16, (480, 640, 1), np.uint8)

    def photo(number: int) -> Any:
        drawn = shapes.draw_shapes(f"{number}.jpg", rng)
        file = io.BytesIO()
        pixels = np.asarray(Image.open(io.BytesIO(drawn.encoded)).resize((640, 480)))
        Image.fromarray(np.minimum(pixels, 240) + grain).save(file, "JPEG", quality=85)
        return to_example(
            dataclasses.replace(drawn, encoded=file.getvalue(), height=480, width=640)
        )

    write_records(str(path), map(photo, range(count)))
    return path


def figures_of(side: Contender, *arguments: object) -> dict[str, Any]:
    timing = side.run(*arguments)
    line = next(line for line in reversed(timing.lines) if line.startswith("{"))
    return json.loads(line) | {"host_bytes": timing.peak_bytes}


def row(name: str, batch: int, figures: dict[str, Any]) -> str:
    text = (
        f"{name:14} batch {batch:2}  {figures['weights'] / 1e6:5.1f}M weights  "
        f"{figures['step']:6.3f} s a step  {batch / figures['step']:6.1f} images/s  "
        f"{(figures['device_bytes'] or figures['host_bytes']) / 1e9:5.2f} GB"
    )
    if "input_wait" in figures:
        text += (
            f"  input wait {figures['input_wait']:.0%}  first step {figures['first_step']:.0f} s"
        )
    return text


def main() -> None:
    parts = [*FAMILIES, "budget"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument(
        "--replay",
        type=Path,
        help="write the compiled training steps to this folder for replay.py, and time nothing",
    )
    parser.add_argument("--environments", type=Path, default=ROOT)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(parts)}.")
    has_gpu = can_use_gpu()
    steps = 100 if has_gpu else 6
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        records = (
            write_photos(folder / "train.record", _IMAGES),
            write_photos(folder / "eval.record", _EVALUATION_IMAGES),
        )
        if not given.replay:
            print(
                "Measured on the GPU. The memory figures are GPU memory"
                if has_gpu
                else "Measured on the CPU, with a batch size of 2 or 1"
            )
        for part in given.parts:
            workload = FAMILIES.get(part, _DEMO)
            if not (has_gpu or given.replay or part == "budget"):
                workload = dataclasses.replace(workload, batch_size=min(workload.batch_size, 2))
            config = workload.config_for(Path(), folder, shapes.NAMES, records)
            batch = workload.batch_size
            if given.replay and part in FAMILIES:
                given.replay.mkdir(parents=True, exist_ok=True)
                written = "arguments" in figures_of(_DRIVER, "lower", config, given.replay / part)
                print(
                    f"{part:14}",
                    "written" if written else "not compiled, because its input size varies",
                )
            elif part in FAMILIES:
                print(row(part, batch, figures_of(_DRIVER, "steps", config, steps)), flush=True)
                if workload.peer and workload.size:
                    arguments = workload.peer, batch, *workload.size, len(shapes.NAMES), steps
                    figures = figures_of(pytorch(given.environments), *arguments)
                    print(row("  in PyTorch", batch, figures), flush=True)
            elif not given.replay:
                run = figures_of(_DRIVER, "budget", config, folder / "run", _BUDGET_SECONDS)
                print(
                    f"A run with the XLA-compiled step took {run['share']:.0%} of its time budget "
                    f"of {_BUDGET_SECONDS} s"
                )


if __name__ == "__main__":
    sys.exit(run_command(main))
