"""A user's working folder, and the commands run on it in this process."""

import subprocess
import sys
from pathlib import Path

import tensorflow as tf
from google.protobuf import text_format

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.findings import Findings
from object_detection._src.cli import scripts, verbs
from object_detection._src.reporting.history import read_metrics
from object_detection._src.weights.locate import prefixes_in
from tests.support import records
from tests.support.commands import Shell

TINY_CONFIG = Path(__file__).with_name("tiny.config")
TINY_PRESET = """model { anchor_free {
  image_resizer { fixed_shape_resizer { height: 64 width: 64 } }
  feature_extractor { num_filters: 16 }
} }"""
FAKE_MODEL_MAIN = f"""import runpy, sys
from object_detection._src.base.runtime import start_tensorflow
start_tensorflow()
sys.path.append({str(Path(__file__).parents[2])!r})
from tests.support import fake_network
fake_network.install_step(setattr)
fake_network.install_evaluation(setattr)
runpy.run_module("object_detection.model_main", run_name="__main__")"""


class Project(Shell):
    def __init__(self, folder, capsys):
        super().__init__(folder, capsys)
        self.config, self.labels = folder / "tiny.config", folder / "labels.pbtxt"
        self.model_dir = folder / "run"
        self.config.write_text(TINY_CONFIG.read_text())
        self.labels.write_text(records.LABEL_MAP)
        self.write("train", records.examples(10))
        self.write("eval", records.examples(5, first=1000))

    def write(self, split, items):
        return Path(records.write(self.folder / f"{split}.record", items))

    def edit(self, old, new):
        """Changes the config's text, and returns the number of the first line that changed."""
        text = self.config.read_text()
        self.config.write_text(text.replace(old, new))
        return text[: text.index(old)].count("\n") + 1

    def set(self, override):
        config = read_pipeline(str(self.config), Findings(), override).config
        self.config.write_text(text_format.MessageToString(config))

    def check(self, override=""):
        return self.run(verbs.main, "check", self.config, "--config_override", override)

    def flags(self, model_dir=None):
        return [
            f"--pipeline_config_path={self.config}",
            f"--model_dir={model_dir or self.model_dir}",
        ]

    def train(self, *flags, model_dir=None):
        return self.run(scripts.model_main_tf2, *self.flags(model_dir), *flags)

    def fit(self, data, *flags, model_dir="run", override=""):
        """Runs the `train` verb. Unless there are --weights, it trains a tiny preset."""
        fresh = (
            []
            if "--weights" in flags
            else ["--weights=none", f"--config_override={TINY_PRESET} {override}"]
        )
        return self.run(verbs.main, "train", data, "--model_dir", model_dir, *fresh, *flags)

    def used(self, model_dir="run"):
        """Returns the config that a run has stored under the usual name."""
        return read_pipeline(str(self.folder / model_dir / "pipeline.config"), Findings()).config

    def start(self, *flags, model_dir=None, fakes_network=False):
        """Starts a trainer in a process of its own, with both streams on one pipe."""
        program = ["-m", "object_detection.model_main"]
        if fakes_network:
            program = ["-c", FAKE_MODEL_MAIN]
        command = [sys.executable, *program, *self.flags(model_dir)]
        return subprocess.Popen(
            [*command, *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def metrics(self, split, model_dir=None):
        lines = read_metrics(RunFolder(str(model_dir or self.model_dir)))
        return [line for line in lines if line["split"] == split]

    def stored(self, model_dir=None):
        """Returns the newest checkpoint's values by key, less the count of saves."""
        return stored_values(prefixes_in(str(model_dir or self.model_dir))[-1])


def stored_values(prefix):
    reader = tf.compat.v1.train.NewCheckpointReader(str(prefix))
    return {
        key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE"): reader.get_tensor(key)
        for key in reader.get_variable_to_shape_map()
        if not key.startswith(("_CHECKPOINTABLE", "save_counter"))
    }


def assert_same_bits(first, second):
    assert first.keys() == second.keys()
    assert [key for key in first if first[key].tobytes() != second[key].tobytes()] == []


def read_until(process, phrase):
    lines = []
    for line in process.stdout:
        lines.append(line)
        if phrase in line:
            return
    raise AssertionError(f"The process ended without {phrase!r}:\n{''.join(lines)}")
