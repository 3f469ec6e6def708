import collections

from object_detection._src.loader.order import RecordOrder


def test_each_pass_holds_each_record_once_in_a_new_order():
    order = RecordOrder([range(30), range(30, 50)], [], seed=1, shuffle=True)
    passes = [[order[start + i] for i in range(50)] for start in (0, 50, 5 * 10**12)]
    assert all(sorted(numbers) == list(range(50)) for numbers in passes)
    assert len(set(map(tuple, passes))) == 3


def test_weights_set_each_files_share_and_leave_no_record_out():
    order = RecordOrder([range(90), range(90, 100)], [1, 1], seed=1, shuffle=True)
    counts = collections.Counter(order[position] for position in range(900))
    assert counts == dict.fromkeys(range(90), 5) | dict.fromkeys(range(90, 100), 45)
