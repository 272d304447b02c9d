"""The kernels and the lookup against the plain reader, on generated records and on damaged ones."""

from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from genoprep._internal.base.errors import InputError
from genoprep._internal.genotypes.readers.vcf import decoder
from vcf_files import read, record, vcf_text
from whole_files import run_with_bounds_checks

pytestmark = pytest.mark.slow

FORMATS = [
    "GT",
    "GT",
    "GT:DS",
    "GT:DS",
    "DS",
    "GT:HDS:GP:DS",
    "GT:DS:HDS:GP",
    "HDS",
    "GT:HDS",
    "GP",
    "GT:GP",
    "DS:GP",
    "HDS:DS",
    "GT:AD",
    "AD:GT",
    "GT:AD:DP:FT",
    "GT:GQ:MIN_DP",
    "GT:DS:FT",
]
NOISE = [
    *(bytes([byte]) for byte in b"\t\t::,,..|/-+e 0123\r\n\0\xff"),
    b"",
    b"",
    b"e-",
    b"9" * 30,
    b":" * 70,
]


STYLES = [".3f", ".3f", ".0f", ".3g", ".6f", ".9f", ".2e"]


@st.composite
def records(draw, n_people, pos):
    """A few kinds of people, repeated."""

    def one_of(*values):
        return draw(st.sampled_from(values))

    keys, n_alts = one_of(*FORMATS).split(":"), one_of(1, 1, 1, 2, 11)
    ploidies, has_gaps = one_of([2], [2], [2, 1]), one_of(False, False, True)

    def is_missing():
        return has_gaps and one_of(*[False] * 7, True)

    def numbers(count, top=1):
        style = one_of(*STYLES)
        roots = draw(st.lists(st.integers(0, 10**4), min_size=min(count, 3), max_size=min(count, 3)))
        return ",".join(format(top * (root / 10**4) ** 3, style) for root in islice(cycle(roots), count))

    def cell():
        ploidy = one_of(*ploidies)
        alleles = ["." if is_missing() else str(one_of(*range(n_alts + 1))) for _ in range(ploidy)]
        fields = {
            "GT": lambda: one_of("|", "/").join(alleles),
            "DS": lambda: numbers(n_alts, ploidy),
            "HDS": lambda: numbers(ploidy),
            "GP": lambda: numbers(n_alts + 1 if ploidy == 1 else (n_alts + 1) * (n_alts + 2) // 2),
            "AD": lambda: one_of("0,7", "0,0", "x" * one_of(1, 5, 58, 59, 60, 130)),
            "FT": lambda: one_of("PASS", "PASS", "q10", "PASS;q10"),
            **dict.fromkeys(["DP", "MIN_DP", "GQ"], lambda: one_of("10", "0", "7")),
        }
        texts = ["." if is_missing() else fields[key]() for key in keys]
        return ":".join(texts[: draw(st.integers(1, len(keys)))] if is_missing() else texts)

    alt = one_of(*[",".join("C" * (i + 1) for i in range(n_alts))] * 20, ".")
    cells = " ".join(islice(cycle([cell() for _ in range(min(n_people, 7))]), n_people))
    return record(":".join(keys), cells, chrom=one_of(*"111X"), pos=pos, alt=alt)


@st.composite
def files(draw, damaged):
    """The text, and the people to read."""
    n_people = draw(st.sampled_from([5, 1, 2, 17, 70]))
    lines = [draw(records(n_people, 5_000_000 + i)) for i in range(1 if damaged else 8)]
    text = bytearray(vcf_text(*lines, meta=draw(st.sampled_from([[], ["##source=PLINKv2.00"]]))))
    in_samples = st.sampled_from(range(-len(lines[0].split("\t", 9)[9]) - 2, 0))
    faults = st.tuples(in_samples, st.integers(0, 1), st.sampled_from(NOISE))
    for place, length, noise in draw(st.lists(faults, min_size=1, max_size=2)) if damaged else ():
        at = len(text) + place
        text[at : at + length] = noise
    people = st.sets(st.integers(0, n_people - 1), min_size=1).map(sorted).map(np.array)
    return text, draw(st.none() | people)


def outcome(path, people, way):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoder, "SMALL_INPUT", 0 if way == "kernels" else np.inf)
        if way == "plain":
            patch.setattr(decoder, "look_up_rows", lambda *_: None)
        try:
            return read(path, people=people, sex={f"s{i}": 1 + i % 2 for i in range(70)})
        except InputError as error:
            return str(error)


def compare(path, n_files, *, damaged):
    """Returns how often each kind of outcome was met."""
    seen = Counter()

    @settings(max_examples=n_files)
    @given(files(damaged))
    def check(file):
        text, people = file
        path.write_bytes(text)
        plain = outcome(path, people, "plain")
        for fast in (outcome(path, people, "lookup"), outcome(path, people, "kernels")):
            if isinstance(plain, str) or isinstance(fast, str):
                assert plain == fast
            else:
                assert plain[0].equals(fast[0])
                np.testing.assert_allclose(fast[1], plain[1], atol=1e-6)
        seen["stops" if isinstance(plain, str) else "is read"] += 1

    check()
    return seen


def test_both_paths_agree_and_kernels_stay_in_bounds(tmp_path):
    run_with_bounds_checks(__file__, tmp_path)


def test_both_paths_agree_when_optimized(tmp_path):
    assert compare(tmp_path / "a.vcf", 75, damaged=False)["is read"] > 60


@pytest.mark.parametrize(
    ("keys", "cells", "alt"),
    [
        ("GT", "0|1 ./. 1/1", "G"),
        ("GT", "0|2 1 .", "G,T"),
        ("GT:AD:PL", "0/1:3,4:9,0,9 ./.", "G"),
        ("GT:DS", "0|1:0.981 0|0:0 ./.:. 1/1", "G"),
        ("GT:DS", "0|2:1e-05,1", "G,T"),
        ("GT:HDS:GP:DS", "0|1:0,0.9:0.1,0.9,0:0.9", "G"),
        ("DS", "0.5 .", "G"),
        ("HDS", "0.5,0.1 1", "G"),
        ("GT:GP", "0/0:0.9,0.1,0", "G"),
        ("GT", "0/0", "<NON_REF>"),
        ("GT:DP:GQ:MIN_DP:FT", "0/0:9:0:4:PASS 0/0:0", "<NON_REF>"),
    ],
)
def test_usual_records_are_not_declined(tmp_path, monkeypatch, keys, cells, alt):
    monkeypatch.delattr(decoder, "count_alleles")
    (tmp_path / "a.vcf").write_bytes(vcf_text(record(keys, cells, alt=alt)).replace(b"\n", b"\r\n"))
    assert outcome(tmp_path / "a.vcf", None, "kernels")[0]["problem"].is_null().all()


@pytest.mark.parametrize(
    ("keys", "cells"), [("GT", "0|1 ./."), ("DS", "0.5 2"), ("GT:HDS:DS", "0|1:0,0.9:0.9 1/1:1,1:2.000")]
)
def test_usual_records_of_a_small_file_are_looked_up(tmp_path, monkeypatch, keys, cells):
    monkeypatch.delattr(decoder, "count_alleles")
    (tmp_path / "a.vcf").write_bytes(vcf_text(record(keys, cells)))
    assert outcome(tmp_path / "a.vcf", None, "lookup")[0]["problem"].is_null().all()


if __name__ == "__main__":
    assert compare(Path("a.vcf"), 90, damaged=False)["is read"] > 75
    seen = compare(Path("a.vcf"), 440, damaged=True)
    assert min(seen["stops"], seen["is read"]) > 50, seen
