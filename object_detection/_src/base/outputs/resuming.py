"""Lets a long command, such as `predict`, resume after an interruption.

The command collects its output in a temporary folder, called a draft, inside the output folder OUT.
Its work is divided into tasks, such as one for each image. The draft has this layout:

    OUT/.partial-results/
      lock                    held by the running command
      published               exists if an unfinished command has moved files into OUT
      SETTINGS/journal        the finished tasks, with their results and their files' fingerprints
      SETTINGS/new/           the files, under their final relative paths

SETTINGS is a hash of the model and the options. Results from different settings are therefore never
mixed, and starting a command with a wrong option does not delete the earlier work.
"""

import contextlib
import errno
import hashlib
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import filelock

from object_detection._src.base import files, paths
from object_detection._src.base.disk_map import DiskMap
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.outputs import drafts, ownership, publishing
from object_detection._src.base.outputs.destination import Destination
from object_detection._src.base.outputs.drafts import NEW_FILES, RESUMABLE
from object_detection._src.base.outputs.journal import Entry, Journal
from object_detection._src.base.outputs.ownership import path_of

logger = logging.getLogger(__name__)

_LOCK = "lock"
_PUBLISHED = "published"
_INTERRUPTED = "interrupted"  # The stamp of a task that Ctrl+C cut short. It matches no input.


@contextlib.contextmanager
def resumable(folder: str, settings: str, local_cache: str) -> Iterator["ResumableDraft"]:
    """Locks an output folder, and yields the draft: a temporary folder for unfinished output.

    The draft is removed when the `with` block ends normally. After an exception it is kept, unless
    it holds no work.

    Args:
        folder: The output folder. It is created if necessary.
        settings: A text that differs whenever the same input would give different output.
        local_cache: The local folder that holds the draft if `folder` is in a bucket.

    Raises:
        UserError: If `folder` is not writable, or another command is writing to it.
        RunError: If writing or moving the files fails.
    """
    paths.refuse_unusable(folder)
    root = os.path.abspath(os.path.join(folder, RESUMABLE))
    if files.scheme(folder):
        root = os.path.join(local_cache, RESUMABLE, _short_hash(folder.rstrip("/")))
    else:
        drafts.remove_abandoned(os.path.abspath(folder))
    own_folder = os.path.join(root, _short_hash(settings))
    with _locked(root, folder):
        draft = None
        try:
            _mention_other_work(root, own_folder)
            draft = ResumableDraft(folder, own_folder)
            with contextlib.closing(draft):
                yield draft
            for name in set(os.listdir(root)) - {_LOCK}:
                files.remove(os.path.join(root, name))
        except OSError as error:
            cause = error.strerror or str(error)
            if error.filename:
                cause += f" ({error.filename})"
            raise RunError(
                f"{folder} could not be written: {cause}. If the disk is full, free some space. "
                f"Then run the same command again to continue. The work so far is in {root}."
            ) from None
        finally:
            if draft is not None and draft.is_empty:
                shutil.rmtree(own_folder, ignore_errors=True)


class ResumableDraft:
    """A temporary folder that collects a command's output, and survives an interruption.

    There is one draft for each output folder and set of options. The work is divided into named
    tasks, which run one after another. A task adds files and JSON-serializable results, which a
    later command can reuse only if the task finished.
    """

    def __init__(self, folder: str, own_folder: str) -> None:
        self._folder = folder
        self._own_folder = own_folder
        self._published_flag = os.path.join(os.path.dirname(own_folder), _PUBLISHED)
        self._new_files = os.path.join(own_folder, NEW_FILES)
        os.makedirs(self._new_files, exist_ok=True)
        self._journal = Journal(os.path.join(own_folder, "journal"))
        self._done: DiskMap[Entry] = DiskMap()  # The tasks whose output belongs to this command.
        self.is_empty = not self._journal.earlier

    def close(self) -> None:
        self._journal.close()

    def resume(self, task: str, stamp: Callable[[], str]) -> bool:
        """Reuses an earlier command's output for the unit of work named `task`, if it is valid.

        The output is valid if its files are unchanged, and `stamp()`, a hash of the task's input,
        equals the hash that the earlier command recorded. Returns whether the output was reused.
        """
        entry = self._journal.earlier.get(task)
        if entry is None or entry.stamp != stamp():
            return False
        try:
            is_intact = all(self._has_file(*file) for file in self._values("file", entry))
        except ValueError:
            return False
        if is_intact:
            self._done[task] = entry
        return is_intact

    @property
    def num_earlier_tasks(self) -> int:
        """The number of tasks (units of work) that earlier commands saved in this draft folder."""
        return len(self._journal.earlier)

    def is_done(self, task: str) -> bool:
        return task in self._done

    @contextlib.contextmanager
    def task(self, name: str, stamp: str) -> Iterator[None]:
        """Records the output of the `with` block as one unit of work, which a resume can skip.

        The output is the files and results that the block passes to `write`, `add_file` and
        `add_result`. `name` identifies the task, and `stamp` is a hash of its input.

        After Ctrl+C, the partial output can still be moved to the output folder, but a later
        command repeats the task. After any other exception, the partial output is discarded.
        """
        start = self._journal.offset
        try:
            yield
        except KeyboardInterrupt:
            if self._journal.offset > start:
                self._finish(name, _INTERRUPTED, start)
            raise
        self._finish(name, stamp, start)

    def path_for(self, name: str) -> str:
        """Returns the temporary local path at which to write the output file `name`.

        The path's parent folder is created if it is missing.
        """
        path = path_of(self._new_files, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def write(self, name: str, content: bytes) -> None:
        """Writes an output file into the temporary folder, and registers it as `add_file` does.

        `name` is the file's "/"-separated path within the output folder.
        """
        with open(self.path_for(name), "wb") as file:
            file.write(content)
        self._journal.append({"file": (name, ownership.fingerprint_of(content))})

    def add_file(self, name: str) -> None:
        """Registers the output file `name`, so that `publish` will move it to the output folder.

        The caller must already have written the file at `path_for(name)`. Call this inside a
        `with draft.task(...)` block. The file is recorded, with its size and hash, as output of
        that block.
        """
        self._journal.append({"file": (name, ownership.fingerprint(self.path_for(name)))})

    def add_result(self, result: object) -> None:
        self._journal.append({"result": result})

    def results(self, task: str) -> Iterator[Any]:
        """Yields the values that were passed to `add_result` during the unit of work `task`.

        Nothing is yielded if that task has not finished.
        """
        entry = self._done.get(task)
        if entry is not None:
            yield from self._values("result", entry)

    def has_finished_output(self, name: str) -> bool:
        """Returns whether the output folder holds a file `name` that a completed command wrote."""
        return files.exists(path_of(self._folder, name)) and not os.path.exists(
            self._published_flag
        )

    def publish(
        self, destination: Destination, summaries: Iterable[str], is_outdated: Callable[[str], bool]
    ) -> DiskMap[str]:
        """Moves the finished tasks' files into the output folder.

        Args:
            destination: The output folder, with its rules for replacing files.
            summaries: The names of files that belong to no task, such as result tables. The caller
                has written each at `path_for(name)`. They are moved last.
            is_outdated: Decides which older output files to delete. It is called with the name of
                each file that this package wrote into the folder earlier and is not replacing now.

        Returns:
            The size and hash of each moved file, by name.

        Raises:
            UserError: If something that must not be replaced is in the way.
        """
        outputs: DiskMap[str] = DiskMap()
        for _, entry in self._done.entries():
            outputs.update(self._values("file", entry))
        for name in summaries:
            outputs[name] = ownership.fingerprint(self.path_for(name))
        destination.check(outputs)
        Path(self._published_flag).touch()
        publishing.publish(self._own_folder, outputs, destination, is_outdated)
        return outputs

    def _finish(self, task: str, stamp: str, start: int) -> None:
        self._done[task] = self._journal.finish(task, stamp, start)
        self.is_empty = False

    def _values(self, kind: str, entry: Entry) -> Iterator[Any]:
        """Yields a task's journal records of one `kind`: "file" or "result"."""
        return (record[kind] for record in self._journal.records(entry) if kind in record)

    def _has_file(self, name: str, fingerprint: str) -> bool:
        """Returns whether the output file `name` still has the size and hash in `fingerprint`.

        The file is looked up in the temporary folder first, and then in the final output folder.
        """
        path = path_of(self._new_files, name)
        if not os.path.exists(path):
            path = path_of(self._folder, name)
        return ownership.matches(path, [fingerprint])


@contextlib.contextmanager
def _locked(root: str, folder: str) -> Iterator[None]:
    """Creates and locks `root`, the folder for unfinished output, during the `with` block.

    On exit, `root` is removed if it is empty, and so are any empty parent folders that were created
    for it. `folder` is the output folder, for error messages.
    """
    existing = paths.nearest_existing(root)
    lock_path = os.path.join(root, _LOCK)
    lock = filelock.FileLock(lock_path, timeout=0)
    try:
        os.makedirs(root, exist_ok=True)
        _acquire_if_supported(lock)
    except filelock.Timeout:
        raise UserError(
            f"Another command is writing its results to {folder}. Wait until it has ended, or "
            "choose another folder."
        ) from None
    except OSError as error:
        raise UserError(
            f"{folder} cannot be written to: {error.strerror}. Choose another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()
        with contextlib.suppress(OSError):
            if set(os.listdir(root)) <= {_LOCK}:
                files.remove(lock_path)
                os.rmdir(root)
                # The output folder goes too, if this command created it and left it empty.
                parent = os.path.dirname(root)
                while len(parent) > len(existing):
                    os.rmdir(parent)
                    parent = os.path.dirname(parent)


def _acquire_if_supported(lock: filelock.BaseFileLock) -> None:
    """Acquires a file lock, except on a mount that has no locks."""
    try:
        lock.acquire()
    except NotImplementedError:
        pass
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP):
            raise


def _mention_other_work(root: str, own_folder: str) -> None:
    """Warns if `root` holds unfinished output that was made with another model or options."""
    if set(os.listdir(root)) - {_LOCK, _PUBLISHED, os.path.basename(own_folder)}:
        logger.warning(
            "%s holds unfinished work with another model or other options. That work is not "
            "used, and is removed when this command finishes.",
            root,
        )


def _short_hash(text: str) -> str:
    """Returns a 12-digit hex hash of `text`, kept short because Windows limits path lengths."""
    return hashlib.sha256(ascii(text).encode()).hexdigest()[:12]
