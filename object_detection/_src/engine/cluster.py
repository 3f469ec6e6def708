"""The tasks of a cloud job, and this process's part among them, from `TF_CONFIG`."""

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
    """A job's tasks, and which of them this process is. The default is a job of one process."""

    role: Role = "chief"
    index: int = 0  # Among the trainers.
    trainers: tuple[str, ...] = ()  # Each one's HOST:PORT, the chief's first.
    evaluator: str | None = None

    @classmethod
    def from_environment(cls) -> "Cluster":
        text = os.environ.get("TF_CONFIG", "").strip()
        try:
            given = json.loads(text or "{}")
            tasks, task = dict(given.get("cluster") or {}), given.get("task") or {}
            kind, index = str(task.get("type", "")), int(task.get("index", 0))
        except (ValueError, TypeError, AttributeError):
            raise UserError(f"TF_CONFIG is not a cluster's JSON, such as {_EXAMPLE}") from None
        if not tasks:
            return cls("evaluator" if kind == "evaluator" else "chief")
        _check(tasks, kind, index)
        chiefs = [*tasks.get("chief", ()), *tasks.get("master", ())]
        trainers = (*chiefs, *tasks.get("worker", ()))
        evaluator = next(iter(tasks.get("evaluator", ())), None)
        if len(chiefs) > 1 or len(tasks.get("evaluator", ())) > 1 or not trainers:
            raise UserError(
                "TF_CONFIG needs a chief or a worker, and at most one chief and evaluator."
            )
        if kind in ("evaluator", "ps"):
            return cls("ps" if kind == "ps" else "evaluator", 0, trainers, evaluator)
        if kind == "worker":
            index += len(chiefs)
        return cls("worker" if index else "chief", index, trainers, evaluator)


def _check(tasks: dict[str, list[str]], kind: str, index: int) -> None:
    for name in (*tasks, kind):
        if name not in _ROLES:
            raise UserError(
                f"TF_CONFIG has the task type {name!r}.{did_you_mean(name, _ROLES)} "
                f"The types are {', '.join(_ROLES)}."
            )
    for name, addresses in tasks.items():
        if not isinstance(addresses, list) or not all(
            re.fullmatch(r".+:\d{1,5}", str(address)) for address in addresses
        ):
            raise UserError(f"TF_CONFIG has {addresses!r} for {name}. Give a list of HOST:PORT.")
    is_unlisted_evaluator = kind == "evaluator" and not tasks.get(kind)
    if index not in range(len(tasks.get(kind, ()))) and not is_unlisted_evaluator:
        raise UserError(
            f"TF_CONFIG makes this task {kind} {index}, which its cluster does not list."
        )
