"""Makes the demo's finished run folder from stored weights, in seconds.

`tools/write_demo_checkpoint.py` trained the weights, on generated shapes only.
"""

import shutil
from pathlib import Path
from unittest import mock

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.findings import Findings
from object_detection._src.cli import demo, scripts
from object_detection._src.config.label_map import read_label_map

STORED = Path(__file__).with_name("demo_checkpoint")


def write_demo_run(folder):
    """Writes the data and checkpoints, and evaluates them to get the metrics and pictures.

    The metrics are not stored, because they vary slightly with the processor and with Pillow.
    """
    run = RunFolder(str(folder))
    with mock.patch.dict(demo._IMAGES, train=100):  # As many as quantization calibrates on.
        demo._write_inputs(run)
    pipeline = read_pipeline(str(folder / "data" / "demo.config"), Findings())
    run.record(pipeline, read_label_map(pipeline.config.train_input_reader.label_map_path))
    for place in (folder, folder / "best"):
        place.mkdir(exist_ok=True)
        for part in STORED.iterdir():
            shutil.copyfile(part, place / f"ckpt-2{part.suffix}")
        (place / "checkpoint").write_bytes(b'model_checkpoint_path: "ckpt-2"\n')
    flags = [f"--pipeline_config_path={run.config}", f"--model_dir={run}"]
    assert scripts.model_main_tf2([*flags, f"--checkpoint_dir={run}", "--eval_timeout=0"]) == 0
