"""Defines the files in a training run's folder (`model_dir`), and locks the folder.

It also keeps a run from overwriting files that the user put there.
"""

import contextlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import filelock
from google.protobuf import text_format
from google.protobuf.message import Message

from object_detection._src.artifacts import run_info
from object_detection._src.base import files, paths
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.outputs.signatures import is_foreign
from object_detection._src.base.wording import flag
from object_detection._src.config.label_map import LabelMap, read_label_map
from object_detection._src.config.pipeline import Pipeline
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)

_BEST = "best"
_DATA = "data"
_CHECKPOINT_LIST = "checkpoint"  # TensorFlow's name for the file that lists checkpoints.
# The usual file name, and a fallback name for when the user has a file under the usual name.
_CONFIG = ("pipeline.config", "pipeline.used.config")
_LABEL_MAP = ("label_map.pbtxt", "label_map.used.pbtxt")

# Signatures: the first bytes of our files, which tell them from a user's files of the same name.
_COPY_HEADER = b"# Written by object_detection: what this run used.\n"
_COPY_START = re.compile(re.escape(_COPY_HEADER.strip()))
_CHECKPOINT_LIST_START = re.compile(rb"model_checkpoint_path:|\Z")
_FINISHED_START = re.compile(rb"\d+ \d+\n\Z")
_TRAINED_ON_START = re.compile(rb"PK.{28}keys\.npy", re.DOTALL)
# A metrics file may start with lines that a crash truncated. A whole line or the end must follow.
_WHOLE_LINE = rb'\{"step": \d+, "split": "(train|eval)", [^\n]*"time": '
_CUT_LINE = rb'\{("s[^}\r\n]*|"|)'
_METRICS_START = re.compile(rb"((%b)?\r?\n)*(%b|(%b)?\Z)" % (_CUT_LINE, _WHOLE_LINE, _CUT_LINE))


@dataclass(frozen=True)
class RunFolder:
    """A training run's folder, with a property for the path of each file in it.

    The folder may be local or in a bucket, and need not exist yet. `str(run)` is its path.

    To add a file to the layout, add a property for it. Also list the file in
    `refuse_foreign_files`, so that a user's file of the same name is not overwritten. Files such as
    the report need not be listed, because they get another name if their usual name is taken.
    """

    path: str

    def __str__(self) -> str:
        return self.path

    @classmethod
    def holding(cls, checkpoints: str) -> "RunFolder":
        """Returns the run folder that the checkpoint folder `checkpoints` belongs to.

        That is the parent of a folder named `best`, and otherwise `checkpoints` itself.
        """
        folder = checkpoints.rstrip("/")
        if os.path.basename(folder) == _BEST:
            return cls(os.path.dirname(folder))
        return cls(folder)

    @classmethod
    def of_weights(cls, weights: str) -> "RunFolder | None":
        """Returns the run that `weights` points into, or None if that is not one of our runs.

        `weights` may be a run folder, its `best/` subfolder, or a checkpoint prefix in either.
        """
        if not weights or weights.startswith(("hf://", "http://", "https://")):
            return None
        try:
            is_folder = files.is_folder(weights)
        except OSError:
            return None  # The error is reported later, when the weights are loaded.
        if not (is_folder or os.path.basename(weights).startswith(("ckpt-", "model.ckpt-"))):
            return None
        folder = weights
        if not is_folder:
            folder = os.path.dirname(weights) or "."
        run = cls.holding(files.absolute(folder))
        if not run.has_recorded_config:
            return None
        return run

    @property
    def checkpoints(self) -> str:
        """The folder of `ckpt-N.*`, and of the file `checkpoint` that lists them."""
        return self.path

    @property
    def best(self) -> str:
        """The folder of the checkpoint that scored best in evaluation."""
        return self._join(_BEST)

    @property
    def config(self) -> str:
        """The path of the config that the run used."""
        return self._copy_path(_CONFIG)

    @property
    def has_recorded_config(self) -> bool:
        """Whether the folder holds the copy of the config that our trainer writes at the start."""
        return is_recorded_copy(self.config) and files.exists(self.config)

    @property
    def best_config(self) -> str:
        """The path of the config that the checkpoint in `best/` was evaluated with.

        This is `best/pipeline.config` if the run has since been resumed with other model settings
        or another tile size, and otherwise the run's config.
        """
        kept = files.join(self.best, _CONFIG[0])
        if files.exists(kept):
            return kept
        return self.config

    @property
    def trained_on(self) -> str:
        """The path of the file that lists the images that the weights were trained on."""
        return self._join("trained_on.npz")

    @property
    def config_to_resume(self) -> str:
        """The path of the config to resume with, which is the copy that the run saved.

        The copy is normally `pipeline.config`, and the user may have edited it. If the user keeps a
        file of their own under that name, the copy is `pipeline.used.config` instead.
        """
        usual = self._join(_CONFIG[0])
        if is_foreign(usual, _COPY_START):
            return self.config
        return usual

    @property
    def label_map(self) -> str:
        """The path of the label map that the run used."""
        return self._copy_path(_LABEL_MAP)

    @property
    def data(self) -> str:
        """The folder for the TFRecords, label map and config that `train` or `demo` generates."""
        return self._join(_DATA)

    @property
    def metrics(self) -> str:
        return self._join("metrics.jsonl")

    @property
    def evaluator_metrics(self) -> str:
        """The path of the file in which a separate evaluator process logs its metrics.

        Its lines are later merged into the run's main metrics file.
        """
        return self._join("metrics.evaluator.jsonl")

    @property
    def report(self) -> str:
        return self._join("report.html")

    @property
    def profile(self) -> str:
        """The folder of the profiler's traces."""
        return self._join("profile")

    @property
    def demo_curves(self) -> str:
        return self._join("curves.png")

    @property
    def demo_pictures(self) -> str:
        return self._join("pictures")

    @property
    def finished_marker(self) -> str:
        """The path of the file that tells a cluster's evaluator that training has ended."""
        return self._join(".finished")

    def events(self, split: str, set_name: str | None = None) -> str:
        """Returns the TensorBoard log folder for a split, "train" or "eval".

        `set_name` selects a subfolder, for one of several named data sets.
        """
        if set_name:
            return self._join(f"{split}/{set_name}")
        return self._join(split)

    def serving_export(self, version: int) -> str:
        """Returns the folder for a cloud job's SavedModel: `export/Servo/VERSION` in the run.

        The original TensorFlow Object Detection API uses the same path.
        """
        return self._join("export", "Servo", str(version))

    def create(self) -> None:
        """Creates the folder if it is missing, or raises `UserError` if that is impossible."""
        if files.scheme(self.path):  # In a bucket, making a folder does not test write access.
            paths.refuse_unwritable(self.path)
        paths.refuse_unusable(self.path)
        try:
            files.make_folder(self.path)
        except OSError as error:
            raise UserError(
                f"The folder {self} cannot be created: {error.strerror}. Choose another folder."
            ) from None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and locks it against other trainers during the `with` block.

        The operating system holds the lock, so it is released however the process ends. A folder in
        a bucket is not locked.
        """
        self.create()
        lock = self._join(".lock")
        with contextlib.ExitStack() as stack:
            try:
                if not files.scheme(self.path):
                    _refuse_foreign_lock(lock)
                    stack.enter_context(filelock.FileLock(lock, timeout=0))
            except filelock.Timeout:
                raise UserError(
                    f"Another trainer is using {self}. Stop that trainer, or choose another "
                    f"{flag('model_dir')}. To evaluate the run while it trains, run model_main "
                    "with --checkpoint_dir."
                ) from None
            except RuntimeError:  # The file system has no locks.
                logger.warning(
                    "The run folder %s cannot be locked, because its file system has no locks. "
                    "Training continues. Make sure that no other trainer uses the folder.",
                    self,
                )
            except OSError as error:
                raise UserError(
                    f"The run folder {self} cannot be written to: {error.strerror}. Choose another "
                    "folder."
                ) from None
            yield

    def refuse_foreign_files(self, *, trains: bool) -> None:
        """Raises `UserError` if the job would overwrite a user's file or folder in the run folder.

        If `trains` is False, the job only evaluates, so only the metrics files are checked.
        """
        reserved = {self.metrics: _METRICS_START, self.evaluator_metrics: _METRICS_START}
        if trains:
            reserved |= {
                self._join(_CONFIG[1]): _COPY_START,
                self._join(_LABEL_MAP[1]): _COPY_START,
                self.finished_marker: _FINISHED_START,
                self._join(run_info.FILE_NAME): run_info.SIGNATURE,
                self.trained_on: _TRAINED_ON_START,
                files.join(self.checkpoints, _CHECKPOINT_LIST): _CHECKPOINT_LIST_START,
                files.join(self.best, _CHECKPOINT_LIST): _CHECKPOINT_LIST_START,
            }
            _refuse_foreign(reserved, folders=(self.best,))
        else:
            _refuse_foreign(reserved)

    @contextlib.contextmanager
    def explaining_file_errors(self) -> Iterator[None]:
        """Converts `PermissionError` to `UserError`, and any other `OSError` to `RunError`."""
        try:
            yield
        except PermissionError as error:
            raise UserError(
                f"The path {error.filename or self} cannot be used: {error.strerror}. Change its "
                "permissions, or choose another folder."
            ) from None
        except OSError as error:
            raise RunError(
                f"The path {error.filename or self} could not be read or written: "
                f"{error.strerror or error}. Check the disk and its free space, then run the same "
                "command to resume."
            ) from None

    def record(self, pipeline: Pipeline, label_map: LabelMap | None) -> None:
        """Saves the run's config, label map and `run_info.json`, without replacing users' files."""
        # The run's own copy can be replaced without loss, unless the user has added comments.
        is_replaceable = pipeline.is_runs_own and not _has_user_comments(pipeline.path)
        info = run_info.read_run_info(self.path)
        self._keep_best_config(info, pipeline.config)
        folders = list(dict.fromkeys([*info.folders, files.absolute(self.path)]))
        text = text_format.MessageToString(pipeline.config, as_utf8=True)
        replace(info, folders=folders, trained_config=text).write(self.path)
        protected_path = "" if is_replaceable else pipeline.path
        self._write_copy(_CONFIG, pipeline.config, read_from=protected_path)
        if label_map is not None:
            self._write_copy(_LABEL_MAP, label_map.message, read_from=label_map.path)

    def forget_best_config(self) -> None:
        """Removes `best/pipeline.config`, which is stale once a new best checkpoint is saved."""
        kept = files.join(self.best, _CONFIG[0])
        if is_recorded_copy(kept):
            files.remove(kept)

    def recorded_label_map(self) -> LabelMap | None:
        """Returns the run's saved copy of its label map, or None if there is no such copy."""
        path = self.label_map
        if not files.exists(path) or is_foreign(path, _COPY_START):
            return None
        return read_label_map(path)

    def _keep_best_config(self, info: run_info.RunInfo, config: TrainEvalPipelineConfig) -> None:
        """Saves the run's previous config in `best/` if the run resumes with changed settings.

        This lets the best checkpoint still be run with the settings that it was evaluated with.
        Nothing is saved if the new `config` has the same model settings and tile size as before.
        """
        kept = files.join(self.best, _CONFIG[0])
        has_best = any(name.endswith(".index") for name in files.names_in(self.best))
        if not (has_best and info.trained_config) or files.exists(kept):
            return
        before = text_format.Parse(info.trained_config, TrainEvalPipelineConfig())
        has_same_tiles = before.eval_config.tile_size == config.eval_config.tile_size
        if before.model != config.model or not has_same_tiles:
            files.write(kept, _COPY_HEADER + info.trained_config.encode())

    def _join(self, *names: str) -> str:
        return files.join(self.path, *names)

    def _copy_path(self, names: tuple[str, str]) -> str:
        """Returns the path of the run's saved copy of its config or label map.

        `names` holds the usual file name and a fallback name. The fallback is used if that file
        exists.
        """
        usual, fallback = map(self._join, names)
        if files.exists(fallback):
            return fallback
        return usual

    def _write_copy(self, names: tuple[str, str], message: Message, *, read_from: str) -> None:
        """Writes the run's copy of a config or a label map.

        Args:
            names: The usual file name, and a fallback name to use if the user has a file with the
                usual name.
            message: The config or the label map.
            read_from: The file that `message` was read from, which must not be changed. Pass "" if
                no file needs that protection.
        """
        usual, fallback = map(self._join, names)
        content = _COPY_HEADER + text_format.MessageToString(message, as_utf8=True).encode()
        if read_from and files.same(read_from, fallback):
            return
        # People often keep the file that they edit in model_dir.
        is_edited = read_from and files.same(read_from, usual) and files.read(usual) != content
        if is_edited or is_foreign(usual, _COPY_START):
            files.write(fallback, content)
        else:
            files.write(usual, content)
            files.remove(fallback)


def is_recorded_copy(path: str) -> bool:
    """Returns whether the file at `path` is a config or label map that a training run saved.

    Such a file is recognized by its header. The result is also True if nothing exists at `path`.
    """
    try:
        return not is_foreign(path, _COPY_START)
    except OSError:
        return False


def _has_user_comments(path: str) -> bool:
    """Returns whether a config file has any "#" comment, apart from the header that we write."""
    header_or_string = _COPY_START.pattern + rb'|"[^\n]*"'
    return b"#" in re.sub(header_or_string, b"", files.read(path))


def _refuse_foreign(starts: Mapping[str, re.Pattern[bytes]], folders: tuple[str, ...] = ()) -> None:
    """Raises `UserError` if a user's file or folder is at a path that the run needs.

    Args:
        starts: For each file path, a pattern for the first bytes of the file that this package
            writes there. An existing file that does not match is the user's.
        folders: Paths that must be folders if they exist.
    """
    foreign = [path for path, start in starts.items() if is_foreign(path, start)]
    foreign += [path for path in folders if files.exists(path) and not files.is_folder(path)]
    if foreign:
        raise _in_the_way(foreign)


def _refuse_foreign_lock(path: str) -> None:
    """Raises `UserError` if a user's file or folder is at the path of the run's lock file.

    Locking would truncate a user's file. Our own lock file is always empty, so any file that is not
    empty is the user's. Only the size is checked, because on Windows a locked file cannot be read.
    """
    with contextlib.suppress(FileNotFoundError):
        if files.is_folder(path) or files.size(path) > 0:
            raise _in_the_way([path])


def _in_the_way(foreign: list[str]) -> UserError:
    """Returns the error to raise for a user's files or folders at paths that the run needs."""
    return UserError(
        f"The run would overwrite {', '.join(foreign)}, which object-detection did not write. "
        f"Move or rename each path named here, or choose another {flag('model_dir')}."
    )
