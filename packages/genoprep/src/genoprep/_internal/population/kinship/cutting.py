"""Cutting a web of relatives into sets of given shares, through few and weak ties."""

import heapq
from collections import defaultdict

import numpy as np
from scipy import sparse

from ...base.jit import kernel

_BALANCE = 4.0  # what a χ² of 1 in the sets' sizes costs, in the ties of an average person
_SWEEPS = 300
_MOST_STEPS = 3_000_000
_ATTEMPTS = 4
_SPARE = 0.25  # of each set


def cut(
    rng: np.random.Generator, ties: sparse.csr_array, loads: sparse.csr_array, shares: np.ndarray
) -> np.ndarray:
    """A set for each node, given the weights of their `ties`, and nodes × strata of people.

    The first stratum is everyone. Nodes are merged along their strongest ties, level by level. The largest
    are placed by annealing, and each finer level mends the borders.
    """
    sizes = loads[:, [0]].toarray().ravel()
    largest = max(2, shares[shares > 0].min() * sizes.sum() / 2)
    penalty = _BALANCE * ties.sum() / sizes.sum()
    levels, parents = [(ties, loads)], []
    while (parent := _merge(ties, sizes, largest)).max() + 1 < 0.97 * len(parent):
        members = sparse.csr_array((np.ones(len(parent)), (parent, np.arange(len(parent)))))
        ties, loads, sizes = members @ ties @ members.T, members @ loads, members @ sizes
        ties = sparse.csr_array(ties - sparse.diags_array(ties.diagonal()))
        levels.append((ties, loads))
        parents.append(parent)

    targets = np.outer(shares, loads.sum(axis=0))
    costs, choices = penalty / (targets + 1), np.flatnonzero(shares)

    def attempt() -> tuple[float, np.ndarray]:
        sets = rng.choice(len(shares), len(sizes), p=shares / shares.sum())
        for level in reversed(range(len(levels))):
            own = [_parts(matrix) for matrix in levels[level]]
            heat = penalty * (sizes.max() / 8 if level == len(parents) else 2**level / 100)
            steps = min(_MOST_STEPS, max(20_000, _SWEEPS * len(sets) // (1 if level else 3)))
            cost = _anneal(
                own[0], own[1], targets, costs, choices, sets, heat, steps, int(rng.integers(2**31))
            )
            sets = sets[parents[level - 1]] if level else sets
        return cost, sets

    return min((attempt() for _ in range(_ATTEMPTS)), key=lambda each: each[0])[1]


def bridges(first: np.ndarray, second: np.ndarray, sets: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Few people without whom these pairs are gone, as far as their sets can spare them."""
    sizes = np.bincount(sets)
    spare, preference = np.ceil(_SPARE * (sizes - 1)), sizes[sets] + rng.random(len(sets))
    partners = defaultdict(set)
    for one, other in zip(first.tolist(), second.tolist(), strict=True):
        partners[one].add(other)
        partners[other].add(one)
    waiting = [(-len(own), -preference[person], person) for person, own in partners.items()]
    heapq.heapify(waiting)
    chosen: list[int] = []
    while waiting:
        count, rank, person = heapq.heappop(waiting)
        if not spare[sets[person]]:
            continue
        if -count == len(partners[person]):
            chosen.append(person)
            spare[sets[person]] -= 1
            for other in partners[person]:
                partners[other].remove(person)
        elif partners[person]:
            heapq.heappush(waiting, (-len(partners[person]), rank, person))
    return chosen


def _merge(ties: sparse.csr_array, sizes: np.ndarray, largest: float) -> np.ndarray:
    """Each node's parent, which it shares with at most one other: that with most ties per pair of people."""
    edges = sparse.triu(ties, 1).tocoo()
    strength = edges.data / (sizes[edges.row] * sizes[edges.col])
    best = np.zeros(len(sizes))
    np.maximum.at(best, np.r_[edges.row, edges.col], np.r_[strength, strength])
    fit = sizes[edges.row] + sizes[edges.col] <= largest
    fit &= 2 * strength >= np.maximum(best[edges.row], best[edges.col])  # else one has a far better partner
    order = np.flatnonzero(fit)[np.argsort(-strength[fit], kind="stable")]
    parent, taken = np.arange(len(sizes)), set[int]()
    for one, other in zip(edges.row[order].tolist(), edges.col[order].tolist(), strict=True):
        if one not in taken and other not in taken:
            taken |= {one, other}
            parent[other] = one
    return np.unique(parent, return_inverse=True)[1]


Rows = tuple[np.ndarray, np.ndarray, np.ndarray]


def _parts(matrix: sparse.csr_array) -> Rows:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data.astype(np.float64)


@kernel
def _anneal(
    ties: Rows,
    loads: Rows,
    targets: np.ndarray,
    costs: np.ndarray,
    choices: np.ndarray,
    sets: np.ndarray,
    heat: float,
    steps: int,
    seed: int,
) -> float:
    """Improve `sets` by moves and swaps. Returns the ties that are cut plus the cost of the imbalance."""
    np.random.seed(seed)
    excess, held = -targets, np.zeros((len(sets), len(targets)))  # `held`: each node's ties into each set

    def shift(node: int, old: int, new: int) -> float:
        change = 0.0
        for at in range(loads[0][node], loads[0][node + 1]):
            stratum, count = loads[1][at], loads[2][at]
            change += costs[old, stratum] * count * (count - 2 * excess[old, stratum])
            change += costs[new, stratum] * count * (count + 2 * excess[new, stratum])
            excess[old, stratum] -= count
            excess[new, stratum] += count
        return change + held[node, old] - held[node, new]

    def settle(node: int, new: int) -> None:
        for at in range(ties[0][node], ties[0][node + 1]):
            held[ties[1][at], sets[node]] -= ties[2][at]
            held[ties[1][at], new] += ties[2][at]
        sets[node] = new

    for node in range(len(sets)):
        for at in range(loads[0][node], loads[0][node + 1]):
            excess[sets[node], loads[1][at]] += loads[2][at]
        for at in range(ties[0][node], ties[0][node + 1]):
            held[ties[1][at], sets[node]] += ties[2][at]
    for step in range(steps):
        node, other = np.random.randint(len(sets)), np.random.randint(len(sets))
        swap = step % 2 == 1
        old, new = sets[node], sets[other] if swap else choices[np.random.randint(len(choices))]
        if old == new:
            continue
        allowed = -heat * 0.002 ** (step / steps) * np.log(np.random.random())
        change = shift(node, old, new) + (shift(other, new, old) if swap else 0.0)
        if swap and change < allowed:  # the tie between the two stays cut
            for at in range(ties[0][node], ties[0][node + 1]):
                change += 2 * ties[2][at] * (ties[1][at] == other)
        if change < allowed:
            settle(node, new)
            if swap:
                settle(other, old)
        else:
            shift(node, new, old)
            if swap:
                shift(other, old, new)
    parted = held.sum()
    for node in range(len(sets)):
        parted -= held[node, sets[node]]
    return parted / 2 + (costs * excess**2).sum()
