"""The kernels against the plain decoder, on sound and on malformed bytes."""

from collections import Counter
from itertools import cycle, islice
from math import comb
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose

from bench.bgen_writer import genotype_block, write_bgen, write_records
from genoprep._internal.base.errors import InputError
from genoprep._internal.compute import libdeflate
from genoprep._internal.genotypes.readers.bgen import fast, plain, reader
from whole_files import opened, read, run_with_bounds_checks

pytestmark = pytest.mark.slow

NAMES = ["rs1"] * 10 + ["", ".", '"quoted'] * 2 + ["é", "tab\t"]
PLOIDIES = [[2], [2], [1, 2], [0, 1, 2], [1], [1, 2, 3]]


@st.composite
def genotype_blocks(draw, n_people, n_alleles):
    """A few kinds of people, repeated."""
    bits, phased = draw(st.sampled_from([8, 8, 16]) | st.integers(1, 32)), draw(st.booleans())
    ploidies = st.sampled_from(draw(st.sampled_from(PLOIDIES[: 6 if n_alleles == 2 else 5])))
    missing = st.sampled_from(draw(st.sampled_from([[False], [False, False, True]])))
    kinds = []
    for z, is_missing in draw(st.lists(st.tuples(ploidies, missing), min_size=1, max_size=5)):
        values = []
        for outcomes in [n_alleles] * z if phased else [comb(z + n_alleles - 1, z)]:
            cuts = st.lists(st.integers(0, 2**bits - 1), min_size=outcomes - 1, max_size=outcomes - 1)
            values += np.diff([0, *sorted(draw(cuts))]).tolist()
        kinds.append((z, is_missing, values))
    ploidy, missing, values = zip(*islice(cycle(kinds), n_people), strict=True)
    values, ploidy, missing = np.concatenate(values), np.array(ploidy), np.array(missing)
    return genotype_block(values, ploidy, missing=missing, bits=bits, phased=phased, n_alleles=n_alleles)


def mutated(draw, content, first=0):
    place = draw(st.sampled_from(range(first, len(content))))
    before, after = content[:place], content[place:]
    values = [0, 1, 2, 3, 9, 128, 255, after[0] ^ 1 << draw(st.integers(0, 7))]
    changed = [before + bytes([value]) + after[1:] for value in values]
    return draw(st.sampled_from([*changed, before, before + b"\0" + after]))


def write_file(path, draw, n_variants, damage=None):
    """Returns the people to read."""
    n_people = draw(st.sampled_from([17, 1, 3, 70]))
    variants, blocks = [], []
    for pos in range(1, n_variants + 1):
        alleles = ["a", "CT" * draw(st.sampled_from([1, 200])), "G"][: draw(st.sampled_from([2, 2, 2, 1, 3]))]
        variants.append(("01", pos, draw(st.sampled_from(NAMES)), *alleles))
        blocks.append(draw(genotype_blocks(n_people, len(alleles))))
    if damage == "genotypes":
        blocks[0] = mutated(draw, blocks[0])
    compression = draw(st.sampled_from(["zlib", "zlib", "zstd", None]))
    ids = list(map(str, range(n_people)))
    write_records(path, variants, blocks, ids, index=False, compression=compression)
    if damage == "file":
        path.write_bytes(mutated(draw, path.read_bytes(), opened(path)._header.records_start))
    return draw(st.none() | arrays(bool, n_people).map(np.flatnonzero))


def compare(path, people):
    """Both paths give one block or one message. Returns which."""
    outcomes = []
    for small in (0, 2**62):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(reader, "SMALL_GENOTYPES", small)
            patch.setattr(fast, "SCAN_BYTES", 700)
            patch.setattr(plain, "CHUNK_RECORDS", 8)
            try:
                outcomes.append(read(path, people=people))
            except InputError as error:
                outcomes.append(str(error))
    compiled, reference = outcomes
    if isinstance(reference, str):
        assert "a.bgen" in reference and isinstance(compiled, str) and "a.bgen" in compiled
        return "refused"
    assert compiled.variants.equals(reference.variants)
    assert_allclose(compiled.dosages, reference.dosages, rtol=0, atol=3e-7)
    return "read"


def fuzz(path):
    counts = Counter()

    @settings(max_examples=400)
    @given(st.data(), st.sampled_from(["genotypes", "file"]))
    def check(data, damage):
        counts[compare(path, write_file(path, data.draw, 2, damage))] += 1

    check()
    assert min(counts["read"], counts["refused"]) > 40, counts


@settings(max_examples=25)
@given(data=st.data())
def test_sound_files_agree(tmp_path, data):
    path = tmp_path / "a.bgen"
    assert compare(path, write_file(path, data.draw, 20)) == "read"


def test_malformed_files_agree_and_stay_in_bounds(tmp_path):
    run_with_bounds_checks(__file__, tmp_path)


@pytest.mark.parametrize("bits", [8, 16, 11])
@pytest.mark.parametrize("compression", ["zlib", "hidden libdeflate", "zstd", None])
def test_usual_records_never_reach_the_plain_code(tmp_path, monkeypatch, bits, compression):
    if compression == "hidden libdeflate":
        compression = "zlib"
        monkeypatch.setattr(libdeflate, "_library", lambda: None)
    dosages = np.random.default_rng(0).choice([0, 1, 2, np.nan], (3, 101))
    haploid = np.arange(3)[:, None] * (dosages != 1) > 0
    variants, ids = [("X", pos, "v", "A", "C") for pos in (1, 2, 3)], list(map(str, range(101)))
    path = write_bgen(
        tmp_path / "a.bgen", variants, dosages, ids, bits, False, haploid=haploid, compression=compression
    )
    monkeypatch.setattr(reader, "SMALL_GENOTYPES", 0)
    monkeypatch.delattr(plain, "decode")
    monkeypatch.delattr(plain, "read_record")
    (task,) = opened(path).tasks()
    np.testing.assert_array_equal(task().dosages, dosages)


if __name__ == "__main__":
    fuzz(Path("a.bgen"))
