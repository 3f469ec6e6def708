import contextvars
import itertools
import threading

import pytest

from object_detection._src.base.background import read_ahead, write_behind


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) <= before


def test_reading_keeps_the_order_and_raises_after_the_earlier_items():
    def items():
        yield from [0, None, 2]
        raise OSError("damaged")

    taken = []
    with pytest.raises(OSError, match="damaged"):
        for item in read_ahead(items(), 2):
            taken.append(item)
    assert taken == [0, None, 2]


def test_reading_runs_ahead_by_its_depth_and_closes_an_abandoned_source():
    events = []
    is_ahead = threading.Event()

    def items():
        try:
            for number in itertools.count():
                events.append(number)
                if number == 3:
                    is_ahead.set()
                yield number
        finally:
            events.append("closed")

    source = items()
    reader = read_ahead(source, 3)
    assert next(reader) == 0
    assert is_ahead.wait(30)
    reader.close()
    assert events == [0, 1, 2, 3, "closed"]


def test_writing_keeps_the_order_and_lags_by_at_most_its_depth():
    written = []
    with write_behind(written.append, 2) as write:
        for number in range(50):
            write(number)
            assert len(written) >= number - 1
    assert written == list(range(50))


def test_ctrl_c_waits_for_the_unwritten_items():
    written = []
    may_write = threading.Event()

    def slow(item):
        assert may_write.wait(30)
        written.append(item)

    with pytest.raises(KeyboardInterrupt), write_behind(slow, 3) as write:
        write(0)
        write(1)
        may_write.set()
        raise KeyboardInterrupt
    assert written == [0, 1]


@pytest.mark.parametrize("num_items", [3, 50])
def test_nothing_is_written_after_a_failure(num_items):
    written = []

    def failing(item):
        if item == 2:
            raise OSError("full")
        written.append(item)

    with pytest.raises(OSError, match="full"), write_behind(failing, 4) as write:
        for number in range(num_items):
            write(number)
    assert written == [0, 1]


def test_the_threads_see_the_callers_context():
    variable = contextvars.ContextVar("variable", default="unset")
    variable.set("set")
    seen = list(read_ahead((variable.get() for _ in range(1)), 1))
    with write_behind(lambda _: seen.append(variable.get()), 1) as write:
        write(None)
    assert seen == ["set", "set"]
