"""Parts of messages."""

import pytest

from object_detection._src.base.wording import first_few


@pytest.mark.parametrize(
    ("items", "text"),
    [
        (["a", "b"], "a, b"),
        (["a", "b", "c"], "a, b and 1 more"),
        (["a"] * 1502, "a, a and 1,500 more"),
    ],
)
def test_a_long_list_is_cut_and_the_rest_counted(items, text):
    assert first_few(items, 2) == text
