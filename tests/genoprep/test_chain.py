import gzip

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyliftover import LiftOver

from genoprep._internal.base.errors import InputError
from genoprep._internal.genome.builds import LENGTHS
from genoprep._internal.genome.chain import Chain, mark_collisions
from genoprep._internal.genome.reference import Reference
from genoprep._internal.genome.sites import Sites

SCHEMA = {"chrom": pl.String, "pos": pl.Int64, "ref": pl.String, "alt": pl.String}
# Chromosome 1, counting from 1: 1-10 go to 6-15, 13-20 to 16-23, and 21-30 backwards to 40-31.
CHAIN = """chain 9 chr1 100 + 0 20 chr1 120 + 5 23 1
10 2 0
8

chain 9 chr1 100 + 20 30 chr1 120 - 80 90 2
10

chain 9 chr1 100 + 30 40 chr2 50 + 0 10 3
10

chain 9 chr1 100 + 40 50 chr1_KI270706v1_random 50 + 0 10 4
10

chain 9 chr1 100 + 50 60 chr1 120 + 50 60 5
10

chain 9 chr1 100 + 55 60 chr1 120 + 70 75 6
5

chain 9 chr1 100 + 60 65 chr1 120 + 5 10 7
5

chain 9 chr1 100 + 0 5 HG1_PATCH 50 + 0 5 8
5

chain 9 chrX 50 + 0 50 chrX 60 + 10 60 9
50
"""


def table(*rows):
    return pl.DataFrame(list(rows), SCHEMA, orient="row")


def load(folder, text):
    (folder / "a.chain").write_text(text)
    return Chain(folder / "a.chain")


CASES = {
    ("1", 1, "A", "G"): ("1", 6, "A", "G", None),
    ("1", 10, "A", "G"): ("1", 15, "A", "G", None),
    ("1", 13, "AT", "A"): ("1", 16, "AT", "A", None),
    ("1", 21, "A", "G"): ("1", 40, "T", "C", None),
    ("1", 30, "A", "T"): ("1", 31, "T", "A", None),
    ("1", 22, "AC", "GT"): ("1", 38, "GT", "AC", None),
    ("1", 23, "A", "."): ("1", 38, "T", ".", None),
    ("1", 24, None, None): ("1", 37, None, None, None),
    ("23", 1, "I", "D"): ("X", 11, "I", "D", None),
}
PROBLEMS = {
    ("1", 11, "A", "G"): "unmapped",
    ("7", 1, "A", "G"): "unmapped",
    (None, None, "A", "G"): "no_position",
    ("1", 10, "AT", "A"): "spans_gap",
    ("1", 22, "A", "AT"): "minus_strand_indel",
    ("1", 22, "I", "D"): "minus_strand_symbolic",
    ("1", 31, "A", "G"): "other_chromosome",
    ("1", 41, "A", "G"): "alt_contig",
    ("1", 56, "A", "G"): "several_hits",
}


@pytest.mark.parametrize(
    "text",
    [CHAIN, CHAIN.replace("chr", ""), CHAIN + "\n" + CHAIN.replace("chr", ""), CHAIN.replace("\n", "\r\n")],
    ids=["UCSC", "Ensembl", "both", "CRLF"],
)
def test_cases_worked_by_hand(tmp_path, text):
    lifted = load(tmp_path, text).lift(table(*CASES, *PROBLEMS))
    assert lifted.rows() == [*CASES.values(), *((*row, problem) for row, problem in PROBLEMS.items())]


def test_other_columns_and_earlier_problems_stay(tmp_path):
    chain = load(tmp_path, CHAIN)
    variants = table(("1", 1, "A", "G")).with_columns(problem=pl.lit("duplicate"), beta=0.5)
    assert chain.lift(variants).equals(variants)
    assert mark_collisions(chain.lift(variants.clear()), variants.clear()).equals(variants.clear())


def test_two_sites_on_one_collide_but_two_alleles_of_one_site_do_not(tmp_path):
    variants = table(("1", 1, "A", "G"), ("1", 61, "C", "T"), ("1", 2, "A", "G"), ("1", 2, "A", "T"))
    marked = mark_collisions(load(tmp_path, CHAIN).lift(variants), variants)
    assert marked["problem"].to_list() == ["collision", "collision", None, None]


@st.composite
def chains(draw):
    """The text of chains of four blocks each, which may overlap."""
    text, gap = "", st.integers(0, 8)
    for number in range(25):
        sizes = draw(st.tuples(*[st.integers(1, 59)] * 4))
        gaps = draw(st.tuples(*[st.tuples(gap, gap, gap)] * 2))
        # The first two overlap and the third lies apart, so that each outcome occurs.
        starts = [draw(st.integers(0, 3999)) for _ in gaps] if number > 2 else [4500 * (number // 2), 7]
        source, target = (f"{at} {at + sum(sizes) + sum(own)}" for at, own in zip(starts, gaps, strict=True))
        text += f"chain 1 1 5000 + {source} 1 6000 {draw(st.sampled_from('+-'))} {target} {number}\n"
        text += "".join(f"{size} {a} {b}\n" for size, a, b in zip(sizes, *gaps, strict=False))
        text += f"{sizes[-1]}\n\n"
    return text


@pytest.mark.slow
@settings(max_examples=6)
@given(text=chains())
def test_every_position_lifts_as_in_pyliftover(tmp_path, text):
    chain = load(tmp_path, text)
    peer = LiftOver(str(chain.path))
    lifted = chain.lift(table(*(("1", pos, "A", "C") for pos in range(1, 5001))))
    for old, (_, pos, ref, _, problem) in enumerate(lifted.rows()):
        hits = peer.convert_coordinate("1", old)
        assert problem == {0: "unmapped", 1: None}.get(len(hits), "several_hits")
        if problem is None:
            assert (pos - 1, "+" if ref == "A" else "-") == hits[0][1:3]
    assert lifted["problem"].n_unique() == 3


@settings(max_examples=10)
@given(text=chains())
def test_sources_hold_all_that_lands_on_the_sites(tmp_path, text):
    chain = load(tmp_path, text)
    variants = table(*(("1", pos, "A", "C") for pos in range(1, 5001)))
    lifted = chain.lift(variants)
    hit = lifted.filter(pl.col("problem").is_null())["pos"].gather_every(40)
    sites = Sites.at(
        table(*(("1", pos, "A", "C") for pos in [*hit, *range(7, 6000, 61)]), ("9", 1, "A", "C"))
    )
    lands = sites.wants(lifted) & lifted["problem"].is_null().to_numpy()
    wanted = chain.sources(sites).wants(variants)
    assert lands.any()
    assert wanted[lands].all()
    plus = ((lifted["ref"] == "A") & lifted["problem"].is_null()).to_numpy()
    assert (wanted[plus] == lands[plus]).all()


@settings(max_examples=10)
@given(
    bases=st.lists(st.sampled_from("AAATTC"), min_size=396, max_size=396),
    indels=st.lists(st.tuples(st.integers(10, 380), st.text("AT", min_size=1, max_size=3)), min_size=20),
)
def test_minus_strand_indels_give_the_same_haplotype(tmp_path_factory, bases, indels):
    def other_strand(bases):
        return bases[::-1].translate(str.maketrans("ACGT", "TGCA"))

    tmp_path, source = tmp_path_factory.mktemp("minus"), "GC" + "".join(bases) + "GC"
    target = other_strand(source)
    (tmp_path / "target.fa").write_text(f">1\n{target}\n")
    reference = Reference(tmp_path / "target.fa")
    rows = []
    for pos, inserted in indels:
        anchor = source[pos - 1]
        rows += [
            ("1", pos, source[pos - 1 : pos + len(inserted)], anchor),
            ("1", pos, anchor, anchor + inserted),
        ]
    chain = load(tmp_path, "chain 1 1 400 + 0 400 1 400 - 0 400 1\n400\n")
    lifted = chain.lift(table(*rows), reference)
    for (_, old, old_ref, old_alt), (_, pos, ref, alt, problem) in zip(rows, lifted.rows(), strict=True):
        carried = source[: old - 1] + old_alt + source[old - 1 + len(old_ref) :]
        assert target[: pos - 1] + alt + target[pos - 1 + len(ref) :] == other_strand(carried)
        assert (problem, ref[0]) == (None, alt[0])
    assert reference.normalize(lifted).select(lifted.columns).equals(lifted)


def human_chain(folder):
    """GRCh37 to GRCh38 for chromosome 20, with a gap every 5 Mb that lies elsewhere in the target."""
    old, new = LENGTHS["20"]
    blocks = "4900000 100000 100000\n" * 10
    return load(folder, f"chain 1 20 {old} + 0 50000010 20 {new} + 1000000 51000010 1\n{blocks}10\n")


def test_the_wrong_direction_stops(tmp_path):
    chain = human_chain(tmp_path)
    assert (chain.source_build, chain.target_build) == ("GRCh37", "GRCh38")
    on_source = table(*(("20", pos, "A", "G") for pos in range(1, 50_000_000, 9973)))
    on_target = chain.lift(on_source).filter(pl.col("problem").is_null())
    chain.check("f", build="hg19", survey=chain.survey(on_source))
    chain.check("f", survey=chain.survey(on_source))
    with pytest.raises(InputError, match=r"is on GRCh38, but .* from GRCh37 to GRCh38"):
        chain.check("f", build="hg38")
    with pytest.raises(InputError, match="fit only the target build, such as 20:64000000"):
        chain.check("f", survey=chain.survey(table(("20", 64_000_000, "A", "G"))))
    with pytest.raises(InputError, match="covers only in the target build"):
        chain.check("f", survey=chain.survey(on_target))


def test_one_stretch_that_the_chain_lacks_does_not_stop(tmp_path, caplog):
    variants = table(*(("20", pos, "A", "G") for pos in range(4_900_001, 5_000_000, 500)))
    chain = human_chain(tmp_path)
    chain.check("f", survey=chain.survey(variants))
    assert "Check that it is on GRCh37" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CHAIN.encode()[:-3], "cut off"),
        (gzip.compress(CHAIN.encode())[:-20], "cut off"),
        (b"<html>Not found</html>", "not a chain file"),
        (b"", "holds no chain"),
    ],
)
def test_damaged_chains_stop(tmp_path, content, message):
    (tmp_path / "a.chain").write_bytes(content)
    with pytest.raises(InputError, match=message):
        Chain(tmp_path / "a.chain")
