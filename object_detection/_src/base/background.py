"""Defines `read_ahead` and `write_behind`, which move reading or writing to a background thread.

Both helpers keep the order of their items, hold a bounded number of items, and raise a background
exception in the caller's thread. Their threads see the caller's context variables.
"""

import collections
import contextlib
import contextvars
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

_Item = TypeVar("_Item")

_END: Any = object()


def read_ahead(items: Iterable[_Item], depth: int) -> Generator[_Item, None, None]:
    """Yields `items`, while a background thread prefetches up to `depth` further items.

    An exception from `items` is raised after the items before it. Closing the returned generator
    ends the thread, and closes `items` if that is a generator. Use `contextlib.closing` where the
    thread must end before a file that it reads is closed.
    """
    iterator = iter(items)
    context = contextvars.copy_context()
    reader = ThreadPoolExecutor(1, "object_detection_reader")

    def request() -> Future[_Item]:
        return reader.submit(context.run, lambda: next(iterator, _END))

    try:
        requests = collections.deque(request() for _ in range(depth))
        while True:
            item = requests.popleft().result()
            if item is _END:
                return
            requests.append(request())
            yield item
    finally:
        reader.shutdown(cancel_futures=True)
        if isinstance(iterator, Generator):
            iterator.close()


@contextlib.contextmanager
def write_behind(write: Callable[[_Item], object], depth: int) -> Iterator[Callable[[_Item], None]]:
    """Yields a function that queues an item for `write`, which runs in a background thread.

    The function waits while more than `depth` items are unwritten. Leaving the `with` block waits
    for all of them, even after an exception or Ctrl+C, so that no finished work is lost.

    Once `write` has raised an exception, no later item is written. The exception is raised by a
    later call of the function, or at the end of the block.
    """
    context = contextvars.copy_context()
    unwritten: collections.deque[Future[None]] = collections.deque()
    failure: BaseException | None = None

    def write_unless_failed(item: _Item) -> None:
        nonlocal failure
        if failure is not None:
            return
        try:
            write(item)
        except BaseException as error:
            failure = error

    def submit(item: _Item) -> None:
        unwritten.append(writer.submit(context.run, write_unless_failed, item))
        if len(unwritten) > depth:
            unwritten.popleft().result()
        if failure is not None:
            raise failure

    try:
        with ThreadPoolExecutor(1, "object_detection_writer") as writer:
            yield submit
    finally:
        # A write error replaces Ctrl+C, or callers would wrongly report that results were saved.
        if failure is not None:
            raise failure
