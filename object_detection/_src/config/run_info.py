"""`run_info.json`: what a run folder remembers beside its config."""

import dataclasses
import json
import re
from dataclasses import dataclass, field

from object_detection._src.base import files
from object_detection._src.base.signatures import is_foreign
from object_detection._src.config.migrations import FORMAT_VERSION, current_run_info

FILE_NAME = "run_info.json"
SIGNATURE = re.compile(rb'\{\s*"format_version"')


@dataclass(frozen=True, kw_only=True)
class RunInfo:
    """What lets a run mean the same after it was moved, or went on with other settings."""

    # Every place where the run was trained. A config's paths within them mean the run's own files.
    folders: list[str] = field(default_factory=list)
    # The text of the config that it was last trained with. Users may edit `pipeline.config`.
    trained_config: str = ""
    # The size in bytes of each training record file whose images are listed as trained on.
    listed_records: dict[str, int] = field(default_factory=dict)

    def write(self, folder: str) -> None:
        values = {"format_version": FORMAT_VERSION} | dataclasses.asdict(self)
        files.write(files.join(folder, FILE_NAME), json.dumps(values, indent=1))


def read_run_info(folder: str) -> RunInfo:
    """Returns a folder's `RunInfo`, which is empty if the folder holds no run."""
    path = files.join(folder, FILE_NAME)
    try:
        stored = None if is_foreign(path, SIGNATURE) else json.loads(files.read(path))
        return RunInfo(**current_run_info(stored, folder))
    except (OSError, ValueError, TypeError):
        return RunInfo(**current_run_info(None, folder))
