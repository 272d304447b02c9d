"""`genoprep score` on the PGS Catalog's files, and its percentiles in real people."""

import numpy as np
import polars as pl
import pytest

import genoprep
from cohorts import Sample, read
from genoprep import Genotypes
from peers import peer
from stores import read_table

col = pl.col

FILES = [
    "PGS000001.txt.gz",
    "PGS000001_hmPOS_GRCh37.txt.gz",
    "PGS000001_hmPOS_GRCh38.txt.gz",
    "PGS000662_hmPOS_GRCh38.txt.gz",
    "PGS000781.txt.gz",
    "PGS000802_hmPOS_GRCh37.txt",
    "PGS001229_22.txt",
    "PGS003378_hmPOS_GRCh38.txt.gz",
    "PGS004255_hmPOS_GRCh38.txt.gz",
    "complex_variants_PGS000021.txt",
]


def read_rows(file):
    """The rows that name a variant, with an ID, a place and both alleles made up where the file has none."""
    rows = pl.read_csv(file, separator="\t", comment_prefix="#", infer_schema=False, null_values=".")
    rows = rows.filter(col("effect_allele").str.contains("^[ACGT]+$"))
    number = pl.int_range(1, pl.len() + 1)
    ids = pl.coalesce(col("^rsID$"), pl.format("v{}", number))
    other = col("effect_allele").replace_strict({"A": "G", "C": "T", "G": "A", "T": "C"}, default=None)
    rows = rows.with_columns(id=ids, other=pl.coalesce(col("^other_allele$"), other))
    # Ensembl puts an indel a base after VCF does.
    is_indel = col("effect_allele").str.len_bytes() != col("other").str.len_bytes()
    harmonised = col("hm_pos").cast(int) - (is_indel & (col("hm_source") == "ENSEMBL"))
    pos = (
        harmonised if "hm_pos" in rows else col("chr_position").cast(int) if "chr_position" in rows else None
    )
    return rows.with_columns(
        chrom=pl.coalesce(col("^chr_name$"), pl.lit("1")), pos=pl.coalesce(pos, 1000 * number)
    )


def made_up(rows, rng):
    """Genotypes in which either allele may be REF, and the counts of the effect alleles."""
    names = rows.select(pl.concat_str("chrom", "pos", "other", "effect_allele", separator=":")).to_series()
    counts = rng.binomial(2, 0.4, (len(rows), 50))
    cohort = Sample(names.to_list(), counts, ids=rows["id"].to_list()).swapped(rng.random(len(rows)) < 0.5)
    return cohort.take(sorted(range(len(rows)), key=lambda i: cohort.records[i][:2])), counts


def plink_sums(bed, rows, *modifiers):
    rows.select("id", "effect_allele", "effect_weight").write_csv(bed.with_suffix(".w"), separator="\t")
    stem = bed.with_suffix("")
    score = ["--score", bed.with_suffix(".w"), "header", "cols=scoresums", *modifiers]
    peer("plink2", "--bfile", stem, *score, "--out", stem)
    return read(bed.with_suffix(".sscore"))["SCORE1_SUM"].to_numpy()


@pytest.mark.parametrize("name", FILES)
def test_a_scoring_file_gives_plinks_sums(corpus, tmp_path, name):
    rows = read_rows(file := corpus / "pgs" / name)
    cohort, counts = made_up(rows, np.random.default_rng(0))
    bed = cohort.write(tmp_path / "c.bed")
    if "dosage_0_weight" in rows:  # which plink2 cannot apply
        weights = rows.select(col(r"^dosage_\d_weight$").cast(float)).to_numpy()
        expected = np.take_along_axis(weights, counts, axis=1).sum(axis=0)
    elif "is_dominant" in rows:
        parts = rows.partition_by("is_dominant", "is_recessive", as_dict=True)
        models = {("True", "False"): ["dominant"], ("False", "True"): ["recessive"], ("False", "False"): []}
        expected = sum(plink_sums(bed, part, *models[key]) for key, part in parts.items())
    else:
        expected = plink_sums(bed, rows)
    if name.startswith("complex"):  # most of its variance is in HLA types
        assert genoprep.score(bed, weights=file)["score"].count() == 0
    got = genoprep.score(bed, weights=file, min_coverage=0)
    np.testing.assert_allclose(got["score"], expected, rtol=1e-5, atol=1e-6)
    assert name.startswith("complex") or got["coverage"].min() == 1


def test_the_prostate_score_finds_its_authors_positions_in_one_person(corpus, tmp_path):
    rows = read_rows(file := corpus / "pgs/PGS000662_hmPOS_GRCh38.txt.gz")
    cohort, counts = made_up(rows.with_columns(pos="chr_position", id=pl.lit(".")), np.random.default_rng(1))
    got = genoprep.score(cohort.take_people([3]).write(tmp_path / "c.vcf"), weights=file)
    expected = rows["effect_weight"].cast(float).to_numpy() @ counts[:, 3]
    assert got.select("score", "coverage").row(0) == pytest.approx((expected, 1))


def test_829_variants_of_the_height_score_count_alone_as_in_the_cohort(corpus, tmp_path):
    genotypes, file = corpus / "plink/cineca_synthetic_subset.pgen", corpus / "pgs/PGS001229_22.txt"
    got = genoprep.score(genotypes, weights=file, output=tmp_path / "s.tsv")
    assert (read(tmp_path / "s.outcomes.tsv")["status"] == "kept").sum() == 829
    truth = read_table(corpus / "pgs/PGS001229_22.cineca.sscore.gz")
    error = (got["score"] - truth["SCORE1_SUM"]).abs()
    # plink2 filled the few missing calls with the cohort's mean.
    assert error.filter(got["coverage"] == got["coverage"].max()).max() < 1e-5
    assert genoprep.score(Genotypes(genotypes, keep=[got["IID"][7]]), weights=file).equals(got[7])


def test_a_tenth_of_every_ancestry_passes_the_90th_percentile(corpus):
    """Half of the people are the reference. One score's share among 90 people has an error of 3 points."""
    everyone, rng = Genotypes(corpus / "ancestry/1kg_phase1_thinned.bed"), np.random.default_rng(0)
    labels = read_table(corpus / "ancestry/ancestry-labels-1kg.tsv")
    people = pl.DataFrame({"IID": everyone.samples})
    people = people.with_columns(ancestry=col("IID").replace_strict(labels[:, 0], labels[:, 1]))
    # Random weights, with a bias such as a GWAS leaves: towards the alleles that are common in Europe.
    dosages = everyone.read()
    bias = np.nanmean(dosages[people["ancestry"] == "EUR"], axis=0) - np.nanmean(dosages, axis=0)
    alleles = everyone.variants().select("chrom", "pos", effect_allele="alt", other_allele="ref")
    scores = [alleles.with_columns(effect_weight=rng.normal(bias / 4, 1)) for _ in range(10)]
    reference, cohort = (Genotypes(everyone.paths, keep=everyone.samples[half::2]) for half in (0, 1))
    got = genoprep.score(cohort, weights=scores, reference=reference).join(people, on="IID")
    assert got["percentile"].count() > 0.98 * len(got)

    def shares(is_top):
        return dict(got.with_columns(top=is_top).group_by("ancestry").agg(col("top").mean()).rows())

    tenth = dict.fromkeys(["AFR", "AMR", "EAS", "EUR"], 0.1)
    assert shares(col("percentile") > 90) == pytest.approx(tenth, abs=0.03)
    unadjusted = shares((col("score").rank() / pl.len()).over("weights") > 0.9)
    assert unadjusted["EUR"] > 0.2 > 0.02 > unadjusted["AFR"]
