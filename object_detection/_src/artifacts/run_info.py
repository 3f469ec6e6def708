"""Reads and writes `run_info.json`, the metadata that a run folder keeps beside its config."""

import dataclasses
import json
import re
from dataclasses import dataclass, field

from object_detection._src.artifacts.migrations import FORMAT_VERSION, current_run_info
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.outputs.signatures import is_foreign

FILE_NAME = "run_info.json"
SIGNATURE = re.compile(rb'\{\s*"format_version"')


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """The contents of `run_info.json`, such as a run's former paths and its last training config.

    A run needs this history to keep working after its folder is moved, or after it is resumed with
    different settings.
    """

    # Every path that the run folder had during training. Config paths under these are its files.
    folders: list[str] = field(default_factory=list)
    # The text of the config that the run last trained with. `pipeline.config` may have been edited.
    trained_config: str = ""
    # The size in bytes, by path, of each TFRecord file whose images are already in
    # `trained_on.npz`.
    listed_records: dict[str, int] = field(default_factory=dict)
    # Whether the run started in float32 on a CPU, and so resumes in float32 and not in bfloat16.
    # The config can override this.
    keeps_float32: bool = False
    # The "name" and "settings" of each Python augmentation that the run last trained with.
    augmentations: list[dict[str, str]] = field(default_factory=list)

    def write(self, folder: str) -> None:
        values = {"format_version": FORMAT_VERSION} | dataclasses.asdict(self)
        files.write(files.join(folder, FILE_NAME), json.dumps(values, indent=1))


def read_run_info(folder: str) -> RunInfo:
    """Returns a folder's `RunInfo`, which is empty if the folder holds no run."""
    path = files.join(folder, FILE_NAME)
    try:
        stored = None
        if not is_foreign(path, SIGNATURE):
            stored = json.loads(files.read(path))
        return RunInfo(**current_run_info(stored, folder))
    except UserError:
        raise  # The format is newer than this release.
    except (OSError, ValueError, TypeError):
        return RunInfo(**current_run_info(None, folder))
