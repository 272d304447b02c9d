"""base/kinship: the estimator, and the search for copies and relatives."""

import numpy as np
import pytest

from families import child, draw_people, in_ld, retyped, stored
from genoprep._internal.base.kinship import avx2, kernels, relatives
from genoprep._internal.base.kinship.calls import pack, pack_informative
from genoprep._internal.base.kinship.kin import connect, find_kin
from genoprep._internal.base.kinship.king import King, count, pairs_of, tiles


def plain_king(one, other):
    both = ~np.isnan(one + other)
    one, other = one[both], other[both]
    return 0.5 - ((one - other) ** 2).sum() / (4 * min((one == 1).sum(), (other == 1).sum()))


def kin_of(dosages, *groups, **options):
    return find_kin(pack_informative(stored(dosages)), *groups, **options)


def pairs(kin, copy=None):
    return {(i, j) for i, j, _, is_copy in kin.pairs.iter_rows() if copy in (None, is_copy)}


@pytest.mark.parametrize("order", ["C", "F"])
def test_kernels_equal_the_formula_and_rule_out_no_pair_above_the_threshold(order):
    rng = np.random.default_rng(0)
    dosages = draw_people(rng, 150, rng.uniform(0.05, 0.95, 700)).sum(axis=1)
    dosages = retyped(rng, dosages, missing=rng.choice([0, 0.02, 0.6], (150, 1)))
    calls = pack(np.asarray(stored(dosages), order=order))
    [tile] = tiles(np.arange(150))
    first, second = pairs_of(*tile)
    expected = np.array([plain_king(dosages[i], dosages[j]) for i, j in zip(first, second, strict=True)])
    assert count(calls, first, second).kinship == pytest.approx(expected)
    candidates = set(zip(*King(calls).candidates(*tile, 0.03), strict=True))
    above = set(zip(first[expected > 0.03], second[expected > 0.03], strict=True))
    assert len(above) > 100 and above <= candidates and len(candidates) < len(first) / 2


@pytest.mark.parametrize("module", [kernels, avx2])
def test_sharing_equals_products_of_matrices(module):
    if module is avx2 and not avx2.is_faster():
        pytest.skip("not used on this processor")
    rng = np.random.default_rng(5)
    dosages = rng.choice([0, 1, 2, np.nan], (200, 1100))
    dosages[:3] = [[0], [1], [2]]  # the largest sums
    first, second, sharing = np.arange(7), rng.permutation(200)[:195], np.zeros((7, 195), np.int32)
    module.add_sharing(pack(stored(dosages)), first, second, sharing)
    ref, het, alt = ((dosages == call).astype(int) for call in range(3))
    assert (sharing == (het @ het.T - 2 * (ref @ alt.T + alt @ ref.T))[np.ix_(first, second)]).all()


@pytest.mark.slow
def test_siblings_are_found_with_a_thousand_variants_in_ld():
    rng = np.random.default_rng(6)
    people = in_ld(rng, 2000, 200, size=5, n_haplotypes=8).reshape(2000, 200, 5)
    people[1950:] = np.where(rng.random((50, 200, 1)) < 0.5, people[:50], people[1950:])  # kinship ¼
    kin = kin_of(people.reshape(2000, -1))
    assert kin.threshold < 0.177 and pairs(kin) == {(1950 + i, i) for i in range(50)}


@pytest.mark.slow
@pytest.mark.parametrize("screened", [False, True])
def test_relatives_are_found_and_a_minority_is_not_taken_for_a_family(monkeypatch, screened):
    monkeypatch.setattr(relatives, "_UNSCREENED", 0 if screened else np.inf)
    rng = np.random.default_rng(1)
    af = rng.uniform(0.1, 0.9, 8000)
    founders = np.r_[draw_people(rng, 1000, af), draw_people(rng, 60, rng.beta(3 * af, 3 * (1 - af)))]
    children = child(rng, founders[:20], founders[20:40])
    grandchildren = child(rng, children, founders[40:60])
    dosages = np.r_[founders, grandchildren].sum(axis=1)
    expected = {(1060 + i, i + shift) for i in range(20) for shift in (0, 20, 40)}
    kin = kin_of(dosages)
    assert kin.is_king and kin.threshold == 0.0884 and pairs(kin) == pairs(kin, copy=False) == expected
    assert np.flatnonzero(~kin.unrelated()).tolist() == list(range(1060, 1080))
    between = kin_of(dosages, np.arange(10), np.arange(500, 1080))
    assert pairs(between) == {pair for pair in expected if pair[1] < 10}


def test_inbred_lines_get_a_measure_that_needs_no_heterozygotes():
    rng = np.random.default_rng(2)
    parents = draw_people(rng, 200, rng.uniform(0.1, 0.9, 3000))
    sisters = [child(rng, parents[:10], parents[:10])[:, 0] for _ in range(2)]
    kin = kin_of(2.0 * np.r_[parents[10:, 0], *sisters, parents[10:11, 0]])
    assert not kin.is_king
    assert pairs(kin, copy=False) == {(200 + i, 190 + i) for i in range(10)}
    assert pairs(kin, copy=True) == {(210, 0)}


@pytest.mark.parametrize("n_people", [300, 6000])
@pytest.mark.parametrize(("errors", "missing"), [(0, 0), (0.02, 0.05), (0, 0.3)])
def test_a_few_hundred_variants_tell_copies_and_not_relatives(n_people, errors, missing):
    rng = np.random.default_rng(3)
    dosages = in_ld(rng, n_people, 48)
    kin = kin_of(np.r_[dosages, retyped(rng, dosages[:50], errors, missing)])
    assert kin.tells_copies and pairs(kin, copy=True) == {(n_people + i, i) for i in range(50)}
    assert n_people < 1000 or kin.threshold is None


@pytest.mark.parametrize(("n_loci", "size"), [(1, 3), (4, 7), (1, 400), (3, 200)])
def test_people_who_match_by_chance_are_no_copies(n_loci, size):
    dosages = in_ld(np.random.default_rng(4), 1500, n_loci, size)
    assert len(np.unique(dosages, axis=0)) < 1500
    kin = kin_of(dosages)
    assert not kin.tells_copies and kin.threshold is None and kin.pairs.is_empty()


@pytest.mark.parametrize("shape", [(1, 50), (2, 1), (40, 600)])
@pytest.mark.parametrize("value", [0, 1, np.nan])
def test_nothing_is_found_where_nothing_varies(shape, value):
    assert kin_of(np.full(shape, value, float)).pairs.is_empty()


def test_chains_of_pairs_connect():
    assert connect(7, np.array([5, 4, 6, 3]), np.array([4, 1, 2, 5])).tolist() == [0, 1, 2, 1, 1, 1, 2]
