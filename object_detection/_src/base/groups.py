"""Connected components of a graph."""

import collections
from collections.abc import Iterable


def connected_groups(count: int, links: Iterable[tuple[int, int]]) -> list[list[int]]:
    """Returns the connected components of an undirected graph, found by union-find.

    Args:
        count: The number of nodes. Nodes are numbered from 0.
        links: The edges, as pairs of node numbers.

    Returns:
        Each component's nodes in ascending order. Components are sorted by their first node.
    """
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
