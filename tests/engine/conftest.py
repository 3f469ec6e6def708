import pytest


@pytest.fixture(autouse=True)
def backbones(request):
    """Gives small backbones to the quick tests. The others start processes or load real weights."""
    if not any(map(request.node.get_closest_marker, ("slow", "end_to_end"))):
        request.getfixturevalue("small_backbones")
