import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import xlogy

from genoprep._internal.selection.ld import (
    count_alleles,
    haplotype_r2,
    is_monomorphic,
    may_exceed,
    pack_calls,
    pack_people,
)
from peers import peer
from plink_clumps import stored, write_bed


def r2_of(first, second, *, male=None):
    calls = pack_calls(stored(np.array([first, second], dtype=float)), np.arange(2), haploid=male)
    return haplotype_r2(*calls, pack_people(np.zeros(0, dtype=bool) if male is None else male))


def random_pairs(rng, n_pairs, n_people):
    """Two rows a pair, with any table of genotypes: often sparse, and far from Hardy-Weinberg."""
    weights = rng.gamma(rng.choice([0.2, 0.5, 3], (n_pairs, 1)), size=(n_pairs, 9))
    cells = rng.multinomial(1, weights / weights.sum(axis=1, keepdims=True), (n_people, n_pairs)).argmax(2).T
    calls = np.stack([cells // 3, cells % 3], axis=1).reshape(-1, n_people)
    return np.where(rng.random(calls.shape) < 0.05, np.nan, calls)


def r2_by_search(first, second):
    """Maximise the likelihood of the genotype table over a fine grid of haplotype frequencies."""
    called = ~np.isnan(first + second)
    first, second = first[called].astype(int), second[called].astype(int)
    p, q = first.mean() / 2, second.mean() / 2
    if not p * q * (1 - p) * (1 - q) > 0:
        return np.nan
    both = np.linspace(max(0, p + q - 1), min(p, q), 20_001)
    haplotypes = {(1, 1): both, (1, 0): p - both, (0, 1): q - both, (0, 0): 1 - p - q + both}
    genotypes = np.zeros((3, 3, len(both)))
    for (a, b), one in haplotypes.items():
        for (c, d), other in haplotypes.items():
            genotypes[a + c, b + d] += np.abs(one * other)
    counts = np.bincount(3 * first + second, minlength=9).reshape(3, 3, 1)
    best = both[xlogy(counts, genotypes).sum(axis=(0, 1)).argmax()]
    return (best - p * q) ** 2 / (p * q * (1 - p) * (1 - q))


@pytest.mark.slow
@settings(max_examples=400)
@given(st.lists(st.just(0) | st.integers(0, 25), min_size=16, max_size=16).filter(lambda n: n[:3] != [0] * 3))
def test_r2_maximises_the_likelihood(counts):
    """`counts` are the people with each pair of calls, of which either may be missing."""
    calls = np.array(np.meshgrid(*[[0, 1, 2, np.nan]] * 2)).reshape(2, 16)
    pair = np.repeat(calls, counts, axis=1)
    assert r2_of(*pair) == pytest.approx(r2_by_search(*pair), abs=3e-4, nan_ok=True)


@pytest.mark.slow
@pytest.mark.parametrize("chrom", ["1", "X", "Y"])
def test_r2_equals_plink(tmp_path, chrom):
    rng = np.random.default_rng(2)
    calls = random_pairs(rng, 1000, 70)
    rows, male = np.arange(len(calls)), rng.random(70) < (1 if chrom == "Y" else 0.5)
    variants = pl.DataFrame({"chrom": chrom, "pos": rows // 2 * 5000 + 1, "variant": rows.astype(str)})
    write_bed(tmp_path / "panel.bed", variants, calls, male=male)
    options = ["--ld-window-kb", 1, "--ld-window-r2", 0, "--memory", 200]
    peer("plink1.9", "--bfile", "panel", "--r2", "dprime", *options, cwd=tmp_path)
    pairs = [line.split() for line in (tmp_path / "plink.ld").read_text().splitlines()[1:]]
    assert len(pairs) > 700
    ours = [r2_of(calls[int(p[2])], calls[int(p[5])], male=None if chrom == "1" else male) for p in pairs]
    np.testing.assert_allclose(ours, [float(p[6]) for p in pairs], atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("n_people", "male_share"), [(6, 0), (6, 0.5), (70, 0), (70, 0.5)])
def test_allele_counts_rule_out_only_pairs_below_the_threshold(n_people, male_share):
    rng = np.random.default_rng(3)
    male = rng.random(n_people) < male_share
    dosages, haploid = stored(random_pairs(rng, 1000, n_people)), pack_people(male)
    calls = pack_calls(dosages, np.arange(len(dosages)), haploid=male)
    counts, pairs = count_alleles(calls, haploid), np.arange(len(calls)).reshape(-1, 2).tolist()
    for first, second in pairs:
        r2 = haplotype_r2(calls[first], calls[second], haploid)
        assert np.isnan(r2) or may_exceed(counts, first, second, r2)
    assert not all(may_exceed(counts, *pair, 0.8) for pair in pairs)


def test_dosages_round_to_the_nearest_call():
    assert r2_of([0.49, 0.51, 1.49, 1.51, 0, 2], [0, 1, 1, 2, 0, 2]) == pytest.approx(1)


def test_a_variant_with_one_allele_is_monomorphic():
    rows = [[0, 0, 0], [2, 2, np.nan], [0.4, np.nan, 0], [np.nan] * 3, [1, 1, 1], [0, 2, np.nan], [0, 0, 0.6]]
    assert is_monomorphic(stored(np.array(rows))).tolist() == [True] * 4 + [False] * 3


def test_one_carrier_among_many_people_is_enough():
    assert is_monomorphic(stored(np.eye(601, 600))).tolist() == [False] * 600 + [True]
