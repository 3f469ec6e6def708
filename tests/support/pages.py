"""What the tests of the report and of the page of `inspect` share."""

MARKUP = "</script><img src=x onerror=alert(1)>&amp;'`$_{"
PHONE = 360
DESKTOP = 1300

# Lists the visible elements that stick out of the window, or out of a box that would scroll.
_OVERFLOWING = """() => [...document.querySelectorAll("html, .scroll, .matrix, .panel, dialog")]
    .filter((node) => node.scrollWidth > node.clientWidth + 1)
    .map((node) => node.id || node.className || node.tagName)"""


def class_names(count):
    """Returns names of all lengths. The first holds markup."""
    pieces = ("bishop", "black-queen", "a rather long name of a class", "knight")
    return [MARKUP, *(f"{pieces[n % len(pieces)]} {n}" for n in range(1, count))]


def assert_nothing_overflows(page):
    for width in (PHONE, DESKTOP):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(_OVERFLOWING) == []
