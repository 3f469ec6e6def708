"""Connected components of a graph."""

import collections
from collections.abc import Iterable


def connected_groups(count: int, links: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Groups the numbers below `count` that links join, directly or not. All are in order."""
    parents = list(range(count))

    def root(number: int) -> int:
        while parents[number] != number:
            parents[number] = parents[parents[number]]
            number = parents[number]
        return number

    for first, second in links:
        parents[root(first)] = root(second)
    groups = collections.defaultdict(list)
    for number in range(count):
        groups[root(number)].append(number)
    return list(groups.values())
