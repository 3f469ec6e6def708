import pytest

from tests.support.killing import kill_and_resume


@pytest.mark.slow
def test_twenty_kills_lose_nothing(project):
    cut_short = kill_and_resume(project, kills=20)
    print(f"\n{cut_short} of 20 kills came during a save")
    assert cut_short >= 5
