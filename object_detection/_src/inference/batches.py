"""Groups images into batches, and pairs the results with their inputs again."""

import collections
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yields lists of `size` consecutive items. The last list may be shorter.

    If `items` raises an exception, the items before it are yielded first, so that a damaged video
    frame does not cost the results of the frames before it.
    """
    batch: list[Item] = []
    try:
        for item in items:
            batch.append(item)
            if len(batch) == size:
                yield batch
                batch = []
    except Exception:
        if batch:
            yield batch
        raise
    if batch:
        yield batch


def paired_with_results(
    items: Iterable[Item], run: Callable[[Iterator[Item]], Iterable[Result]]
) -> Iterator[tuple[Item, Result]]:
    """Yields `(item, result)` pairs, where `run` maps an iterator of items to results in order.

    `run` may read ahead, for example to fill a batch. Only the items that still await a result are
    kept in memory, whereas `itertools.tee` would keep dozens of images.
    """
    waiting: collections.deque[Item] = collections.deque()

    def remembered() -> Iterator[Item]:
        for item in items:
            waiting.append(item)
            yield item

    for result in run(remembered()):
        yield waiting.popleft(), result


def run_in_groups(
    items: Sequence[Item],
    key: Callable[[Item], Hashable],
    run: Callable[[list[Item]], Sequence[Result]],
) -> list[Result]:
    """Calls `run` on each group of items with equal `key`, and returns results in input order."""
    groups = collections.defaultdict(list)
    for index, item in enumerate(items):
        groups[key(item)].append(index)
    results: dict[int, Result] = {}
    for indices in groups.values():
        group_results = run([items[index] for index in indices])
        results.update(zip(indices, group_results, strict=True))
    return [results[index] for index in range(len(items))]
