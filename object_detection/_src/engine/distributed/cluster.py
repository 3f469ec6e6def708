"""Parses `TF_CONFIG`, which lists a distributed job's processes and gives this process's role."""

import json
import os
import re
from dataclasses import dataclass
from typing import Literal

from object_detection._src.base.errors import UserError, did_you_mean

Role = Literal["chief", "worker", "evaluator", "ps"]
_ROLES = ("chief", "master", "worker", "evaluator", "ps")
_EXAMPLE = '{"cluster": {"chief": ["a:2222"], "worker": ["b:2222"]}, "task": {"type": "chief"}}'


@dataclass(frozen=True)
class Cluster:
    """The addresses of a distributed job's processes, and this process's role among them.

    The default values describe training in a single process.
    """

    role: Role = "chief"
    index: int = 0  # This process's position in `trainers`.
    trainers: tuple[str, ...] = ()  # The HOST:PORT of the chief, and then of each worker.
    evaluator: str | None = None  # The evaluator's HOST:PORT.

    @classmethod
    def from_environment(cls) -> "Cluster":
        """Returns the cluster that `TF_CONFIG` describes, or a single process if it is unset.

        If no chief is listed, the first worker is the chief.

        Raises:
            UserError: If `TF_CONFIG` is malformed or inconsistent.
        """
        text = os.environ.get("TF_CONFIG", "").strip()
        try:
            given = json.loads(text or "{}")
            tasks = dict(given.get("cluster") or {})
            task = given.get("task") or {}
            task_type = str(task.get("type", ""))
            index = int(task.get("index", 0))
        except (ValueError, TypeError, AttributeError):
            raise UserError(
                f"TF_CONFIG is not valid JSON for a cluster. A valid example: {_EXAMPLE}"
            ) from None
        if not tasks:
            if task_type == "evaluator":
                return cls("evaluator")
            return cls("chief")
        _check_tasks(tasks, task_type, index)
        chiefs = [*tasks.get("chief", ()), *tasks.get("master", ())]
        trainers = (*chiefs, *tasks.get("worker", ()))
        evaluator = next(iter(tasks.get("evaluator", ())), None)
        if len(chiefs) > 1 or len(tasks.get("evaluator", ())) > 1 or not trainers:
            raise UserError(
                "TF_CONFIG must list a chief or a worker, and at most one chief and one evaluator."
            )
        if task_type == "evaluator":
            return cls("evaluator", 0, trainers, evaluator)
        if task_type == "ps":
            return cls("ps", 0, trainers, evaluator)
        if task_type == "worker":
            index += len(chiefs)
        if index == 0:
            return cls("chief", index, trainers, evaluator)
        return cls("worker", index, trainers, evaluator)


def _check_tasks(tasks: dict[str, list[str]], task_type: str, index: int) -> None:
    """Checks the contents of `TF_CONFIG`, and raises `UserError` if they are invalid.

    Every task type must be known, and every address must be HOST:PORT. The cluster `tasks` must
    also list this process, which `task_type` and `index` identify. Only an evaluator may be
    unlisted.
    """
    for name in (*tasks, task_type):
        if name not in _ROLES:
            raise UserError(
                f"TF_CONFIG has the unknown task type {name!r}.{did_you_mean(name, _ROLES)} "
                f"The types are {', '.join(_ROLES)}."
            )
    for name, addresses in tasks.items():
        if not isinstance(addresses, list) or not all(
            re.fullmatch(r".+:\d{1,5}", str(address)) for address in addresses
        ):
            raise UserError(
                f"TF_CONFIG gives {addresses!r} as the addresses of the task type {name!r}. Give "
                "a list of HOST:PORT strings."
            )
    is_unlisted_evaluator = task_type == "evaluator" and not tasks.get(task_type)
    if index not in range(len(tasks.get(task_type, ()))) and not is_unlisted_evaluator:
        raise UserError(
            f"TF_CONFIG sets this task to {task_type} {index}, which its cluster does not list. "
            "Correct the task's type or index."
        )
