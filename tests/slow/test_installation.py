"""Each way to install gives a working demo, outside the checkout. These take the committed code."""

import subprocess
import sys
from pathlib import Path

import pytest

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.evaluation.coco_evaluation import MAP_AT_50
from object_detection._src.reporting.history import read_metrics

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["wheel", "sdist", "git"])
def test_the_demo_learns(way, tmp_path):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    source = f"git+{ROOT.as_uri()}"
    if way != "git":
        run("git", "clone", "--quiet", ROOT, "clone")
        run(sys.executable, "-m", "build", f"--{way}", "--outdir=dist", "clone")
        (source,) = (tmp_path / "dist").iterdir()
    run(sys.executable, "-m", "venv", "environment")
    run(tmp_path / "environment/bin/pip", "install", "--quiet", source)
    assert list(tmp_path.glob("environment/lib/*/site-packages/object_detection/py.typed"))
    run(tmp_path / "environment/bin/object-detection", "demo", "--model_dir=demo")
    last = read_metrics(RunFolder(str(tmp_path / "demo")))[-1]
    print(f"\nFrom {way}: mAP at IoU 0.5 is {last[MAP_AT_50]:.3f} after {last['time']:.0f} s")
    assert last[MAP_AT_50] >= 0.8
