"""Ruling out the rows that are far from the boundary, which are most, 64 at a time.

A word has a bit for each row. It is passed down the trees, keeping at each branch the rows whose cube reaches that
way. A row is far if the best leaves that it reaches do not add up to enough.
"""

import math
from typing import NamedTuple

import numpy as np

from wdf_monitor.arrays import Array
from wdf_monitor.distance.trees.goal import Goal
from wdf_monitor.distance.trees.walk import Ball, half_width, inner, outer

_WORD = 64


class Sieve(NamedTuple):
    """The table of splits, arranged for words."""

    #: The lanes in use, and where each one's distinct edges start. They rise, and end in a spare place.
    lanes: Array
    starts: Array
    edges: Array
    #: For each branch, after all that lead to it: its node, its place in `edges`, and its left and right node.
    branches: Array
    #: The leaves tree by tree, and where each tree's start.
    leaves: Array
    tree_starts: Array


def make_sieve(table: Array, roots: Array) -> Sieve:
    depth, level, number = np.full(len(table), -1), roots, 0
    while len(level):
        depth[level], level = number, level[table["left"][level] > 0]
        level, number = np.unique([table["left"][level], table["right"][level]]), number + 1
    order = np.argsort(depth)[(depth < 0).sum() :]
    nodes, leaves = order[table["left"][order] > 0], order[table["left"][order] == 0]
    splits, leaves = table[nodes], leaves[np.argsort(table["tree"][leaves])]
    lanes, places, edges, starts = np.unique(splits["lane"]), np.zeros(len(nodes), np.intp), [], [0]
    for lane in lanes:
        distinct, back = np.unique(splits["edge"][splits["lane"] == lane], return_inverse=True)
        places[splits["lane"] == lane] = starts[-1] + back
        edges.append(np.append(distinct, np.inf))
        starts.append(starts[-1] + len(distinct) + 1)
    branches = np.column_stack([nodes, places, splits["left"], splits["right"]]).astype(np.uint32)
    tree_starts = np.searchsorted(table["tree"][leaves], np.arange(len(roots) + 1))
    return Sieve(lanes, np.array(starts), np.concatenate(edges), branches, leaves.astype(np.uint32), tree_starts)


def ranked(sieve: Sieve, table: Array, gains: Array) -> Sieve:
    """The same, with each tree's leaves in order of falling gain."""
    return sieve._replace(leaves=sieve.leaves[np.lexsort((-gains[sieve.leaves], table["tree"][sieve.leaves]))])


def near_rows(sieve: Sieve, goal: Goal, ball: Ball, rows: Array, which: Array, sought: int, radius: float) -> Array:
    """Those of the rows `which` that may have the verdict sought within a radius. The sieve is ranked for it."""
    bounds = np.zeros((math.ceil(len(which) / _WORD), _WORD))
    ways, reached = np.empty((len(sieve.edges), 2), np.uint64), np.empty(len(goal.values), np.uint64)
    _add_best_leaves(sieve, goal.roots, goal.values, ball, rows, which, radius, ways, reached, bounds)
    total = bounds.ravel()[: len(which)]
    return np.asarray(which[total >= goal.low if sought > 0 else total <= goal.high])


@inner
def _first_edge(edges: Array, start: int, count: int, value: float) -> int:
    """The place of the first edge that is at least a value."""
    while count > 1:
        half = count >> 1
        start += half * (edges[np.uint64(start + half - 1)] < value)
        count -= half
    return start


@inner
def _mark_ways(sieve: Sieve, ball: Ball, rows: Array, block: Array, radius: float, ways: Array) -> None:
    """For each edge, the rows that reach its left, and those that do not reach its right."""
    for at in range(len(sieve.lanes)):
        slot, start, stop = sieve.lanes[at] >> 1, sieve.starts[at], sieve.starts[at + 1]
        width, missing = half_width(ball, slot, radius), start if sieve.lanes[at] & 1 else stop - 1
        for place in range(start, stop):
            ways[place, 0] = ways[place, 1] = 0
        for bit in range(len(block)):
            value, low, high = rows[np.uint64(block[bit]), slot], missing, missing
            if not math.isnan(value):
                low = _first_edge(sieve.edges, start, stop - start, value - width)
                high = _first_edge(sieve.edges, start, stop - start, value + width) if width else low
            ways[np.uint64(low), 0] |= np.uint64(1) << np.uint64(bit)
            ways[np.uint64(high), 1] |= np.uint64(1) << np.uint64(bit)
        for place in range(start + 1, stop):
            ways[place, 0] |= ways[place - 1, 0]
            ways[place, 1] |= ways[place - 1, 1]


@outer
def _add_best_leaves(
    sieve: Sieve,
    roots: Array,
    values: Array,
    ball: Ball,
    rows: Array,
    which: Array,
    radius: float,
    ways: Array,
    reached: Array,
    bounds: Array,
) -> None:
    branches = sieve.branches
    for block in range(len(bounds)):
        _mark_ways(sieve, ball, rows, which[_WORD * block : _WORD * (block + 1)], radius, ways)
        for node in range(len(reached)):
            reached[node] = 0
        for root in roots:
            reached[root] = ~np.uint64(0)
        for at in range(len(branches)):
            arriving, place = reached[branches[at, 0]], branches[at, 1]
            reached[branches[at, 2]] |= arriving & ways[place, 0]
            reached[branches[at, 3]] |= arriving & ~ways[place, 1]
        bound = bounds[block]
        for tree in range(len(sieve.tree_starts) - 1):
            served = np.uint64(0)
            for leaf in sieve.leaves[sieve.tree_starts[tree] : sieve.tree_starts[tree + 1]]:
                fresh, value = reached[leaf] & ~served, values[leaf]
                served |= fresh
                for bit in range(_WORD if fresh else 0):
                    bound[bit] += value if fresh >> np.uint64(bit) & np.uint64(1) else 0.0
