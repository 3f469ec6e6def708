"""Trains the demo, and stores its best checkpoint for the tests' `demo` fixture.

    python -m tools.write_demo_checkpoint [MODEL_DIR]

Run it after a change to the demo's model or shapes. A demo run in MODEL_DIR is resumed.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.cli import verbs
from object_detection._src.weights.locate import files_of, prefixes_in

STORED = Path(__file__).parents[1] / "tests" / "support" / "demo_checkpoint"


def write_checkpoint(model_dir: str) -> None:
    status = verbs.main(["demo", f"--model_dir={model_dir}"])
    if status:
        sys.exit(status)
    STORED.mkdir(exist_ok=True)
    for path in files_of(prefixes_in(RunFolder(model_dir).best)[-1]):
        shutil.copyfile(path, STORED / f"ckpt{os.path.splitext(path)[1]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_checkpoint(sys.argv[1] if sys.argv[1:] else scratch)
