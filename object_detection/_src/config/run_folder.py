"""A run's folder, the user's `model_dir`: which files it holds, and who may write them."""

import contextlib
import logging
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import filelock
from google.protobuf import text_format
from google.protobuf.message import Message

from object_detection._src.base import files, paths
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.signatures import is_foreign
from object_detection._src.config import run_info
from object_detection._src.config.label_map import LabelMap, read_label_map
from object_detection._src.config.pipeline import Pipeline
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)

_BEST, _DATA = "best", "data"
_CHECKPOINT_LIST = "checkpoint"  # TensorFlow's name for it.
# Each has a second name, for when the user has a file under the first.
_CONFIG = ("pipeline.config", "pipeline.used.config")
_LABEL_MAP = ("label_map.pbtxt", "label_map.used.pbtxt")

# How our files start, which tells them from a user's files of the same name.
_COPY_HEADER = b"# Written by object_detection: what this run used.\n"
_COPY_START = re.compile(re.escape(_COPY_HEADER.strip()))
_CHECKPOINT_LIST_START = re.compile(rb"model_checkpoint_path:|\Z")
_FINISHED_START = re.compile(rb"\d+ \d+\n\Z")
_TRAINED_ON_START = re.compile(rb"PK.{28}keys\.npy", re.DOTALL)
_LOCK_START = re.compile(rb"\Z")  # Locking empties the file.
# A line of ours, after any that a crash cut short, or only such lines.
_WHOLE_LINE = rb'\{"step": \d+, "split": "(train|eval)", [^\n]*"time": '
_CUT_LINE = rb'\{("s[^}\r\n]*|"|)'
_METRICS_START = re.compile(rb"((%b)?\r?\n)*(%b|(%b)?\Z)" % (_CUT_LINE, _WHOLE_LINE, _CUT_LINE))


@dataclass(frozen=True)
class RunFolder:
    """Every path in a run's folder, which may be local or in a bucket, and need not exist yet.

    To add a file, add its property. If it has no other name to fall back on where the user has a
    file under that one, also list it in `refuse_foreign_files`. `str(run)` is the folder's path.
    """

    path: str

    def __str__(self) -> str:
        return self.path

    @classmethod
    def holding(cls, checkpoints: str) -> "RunFolder":
        """Returns the run that a folder of checkpoints belongs to: itself, unless it is `best/`."""
        folder = checkpoints.rstrip("/")
        return cls(os.path.dirname(folder) if os.path.basename(folder) == _BEST else folder)

    @classmethod
    def of_weights(cls, weights: str) -> "RunFolder | None":
        """Returns our run at a folder, its `best/` or a checkpoint in either, or else None."""
        if not weights or weights.startswith(("hf://", "http://", "https://")):
            return None
        try:
            is_folder = files.is_folder(weights)
        except OSError:
            return None  # Whoever loads the weights says why they cannot be reached.
        if not (is_folder or os.path.basename(weights).startswith("ckpt-")):
            return None
        run = cls.holding(files.absolute(weights if is_folder else os.path.dirname(weights) or "."))
        return run if run.has_recorded_config else None

    @property
    def checkpoints(self) -> str:
        """The folder of `ckpt-N.*`, and of the file `checkpoint` that lists them."""
        return self.path

    @property
    def best(self) -> str:
        """The folder of the checkpoint with the best main metric."""
        return self._join(_BEST)

    @property
    def config(self) -> str:
        """The config that the run used."""
        return self._recorded(_CONFIG)

    @property
    def has_recorded_config(self) -> bool:
        """Whether a run of ours has begun in this folder."""
        return is_recorded_copy(self.config) and files.exists(self.config)

    @property
    def best_config(self) -> str:
        """The config that `best/` was scored with.

        It is `best/pipeline.config` once the run has gone on with another model or tile size.
        """
        kept = files.join(self.best, _CONFIG[0])
        return kept if files.exists(kept) else self.config

    @property
    def trained_on(self) -> str:
        """The list of the images that the weights were trained on."""
        return self._join("trained_on.npz")

    @property
    def config_to_resume(self) -> str:
        """The run's copy with any edits, and never a user's own file that has its name."""
        usual = self._join(_CONFIG[0])
        return self.config if is_foreign(usual, _COPY_START) else usual

    @property
    def label_map(self) -> str:
        """The label map that the run used."""
        return self._recorded(_LABEL_MAP)

    @property
    def data(self) -> str:
        """The folder in which `train` and `demo` prepare their records."""
        return self._join(_DATA)

    @property
    def metrics(self) -> str:
        return self._join("metrics.jsonl")

    @property
    def evaluator_metrics(self) -> str:
        """The lines of an evaluator that runs beside the trainer, until they are merged."""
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
        """Tells a cluster's evaluator that no checkpoint follows."""
        return self._join(".finished")

    def events(self, split: str, set_name: str | None = None) -> str:
        """Returns the folder of TensorBoard events for "train", "eval", or a named set of it."""
        return self._join(f"{split}/{set_name}" if set_name else split)

    def serving_export(self, version: int) -> str:
        """Returns the folder of a cloud job's SavedModel, which is where upstream puts it."""
        return self._join("export", "Servo", str(version))

    def create(self) -> None:
        if files.scheme(self.path):  # Making a folder there proves nothing.
            paths.refuse_unwritable(self.path)
        paths.refuse_unusable(self.path)
        try:
            files.make_folder(self.path)
        except OSError as error:
            raise UserError(
                f"The folder {self} cannot be made: {error.strerror}. Choose another."
            ) from None

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Creates the folder, and keeps other trainers out of it.

        The operating system holds the lock, so it ends with its process, however that dies.
        """
        self.create()
        lock = self._join(".lock")
        with contextlib.ExitStack() as stack:
            try:
                if not files.scheme(self.path):
                    _refuse_foreign({lock: _LOCK_START})
                    stack.enter_context(filelock.FileLock(lock, timeout=0))
            except filelock.Timeout:
                raise UserError(
                    f"Another trainer is using {self}. Stop it, or choose another model_dir. "
                    "To evaluate beside it, add --checkpoint_dir."
                ) from None
            except RuntimeError:  # The file system has no locks.
                logger.warning(
                    "%s cannot be locked. Make sure that no other trainer uses it.", self
                )
            except OSError as error:
                raise UserError(
                    f"{self} cannot be written to: {error.strerror}. Choose another."
                ) from None
            yield

    def refuse_foreign_files(self, *, trains: bool) -> None:
        """Refuses a folder in which the user has something under a name that the job needs."""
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
        _refuse_foreign(reserved, folders=(self.best,) if trains else ())

    @contextlib.contextmanager
    def explaining_file_errors(self) -> Iterator[None]:
        """Turns a denied access or a full disk into a message."""
        try:
            yield
        except PermissionError as error:
            raise UserError(
                f"{error.filename or self} cannot be used: {error.strerror}. "
                "Change its permissions, or choose another folder."
            ) from None
        except OSError as error:
            raise RunError(
                f"{error.filename or self} could not be read or written: "
                f"{error.strerror or error}. "
                "Check the disk and its free space, then run the same command to go on."
            ) from None

    def record(self, pipeline: Pipeline, label_map: LabelMap | None) -> None:
        """Stores the config and label map that the run uses, without harming the user's own."""
        # The run's own copy holds nothing but what the new one will, unless it has comments.
        is_spare = pipeline.is_runs_own and b"#" not in re.sub(
            _COPY_START.pattern + rb'|"[^\n]*"', b"", files.read(pipeline.path)
        )
        info = run_info.read_run_info(self.path)
        self._keep_best_config(info, pipeline.config)
        folders = list(dict.fromkeys([*info.folders, files.absolute(self.path)]))
        text = text_format.MessageToString(pipeline.config, as_utf8=True)
        replace(info, folders=folders, trained_config=text).write(self.path)
        self._record(_CONFIG, pipeline.config, read_from="" if is_spare else pipeline.path)
        if label_map is not None:
            self._record(_LABEL_MAP, label_map.message, read_from=label_map.path)

    def forget_best_config(self) -> None:
        """Removes the config of a best checkpoint that a better one has replaced."""
        kept = files.join(self.best, _CONFIG[0])
        if is_recorded_copy(kept):
            files.remove(kept)

    def recorded_label_map(self) -> LabelMap | None:
        """Returns the label map that a run of ours was trained with, if it had one."""
        path = self.label_map
        is_ours = files.exists(path) and not is_foreign(path, _COPY_START)
        return read_label_map(path) if is_ours else None

    def _keep_best_config(self, info: run_info.RunInfo, config: TrainEvalPipelineConfig) -> None:
        """Stores the earlier config in `best/`, if `config` would run its weights differently."""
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

    def _recorded(self, names: tuple[str, str]) -> str:
        usual, other = map(self._join, names)
        return other if files.exists(other) else usual

    def _record(self, names: tuple[str, str], message: Message, *, read_from: str) -> None:
        usual, other = map(self._join, names)
        content = _COPY_HEADER + text_format.MessageToString(message, as_utf8=True).encode()
        if read_from and files.same(read_from, other):
            return
        # People often keep the file that they edit in model_dir.
        is_edited = read_from and files.same(read_from, usual) and files.read(usual) != content
        if is_edited or is_foreign(usual, _COPY_START):
            files.write(other, content)
        else:
            files.write(usual, content)
            files.remove(other)


def is_recorded_copy(path: str) -> bool:
    """Whether a file is a run's copy of its config or label map."""
    try:
        return not is_foreign(path, _COPY_START)
    except OSError:
        return False


def _refuse_foreign(starts: Mapping[str, re.Pattern[bytes]], folders: tuple[str, ...] = ()) -> None:
    foreign = [path for path, start in starts.items() if is_foreign(path, start)]
    foreign += [path for path in folders if files.exists(path) and not files.is_folder(path)]
    if foreign:
        raise UserError(
            f"The run needs to write {', '.join(foreign)}, and what is there is not its own. "
            "Move that away, or choose another model_dir."
        )
