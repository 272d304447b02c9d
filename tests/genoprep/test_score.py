"""`score`: the sums against plink2 and by hand, coverage, and scores that do not fit."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import genoprep
from cohorts import PLAIN_PAIRS, Sample, random_sample, read, write_in_any_format
from genoprep import Genotypes, UserError
from genoprep._internal.cli import main
from genoprep._internal.genotypes import cohort as cohort_module
from genoprep._internal.genotypes.cohort import Cohort
from genoprep._internal.genotypes.readers import base
from genoprep._internal.scoring import shelf
from peers import peer
from raw_data import rows_of, write_raw
from scoring_files import catalog_table, write_catalog
from vcf_files import vcf_text

RNG = np.random.default_rng(0)
COHORT = random_sample(0, 60, 30, ("1", "2", "X"), [*PLAIN_PAIRS, "AT", "GC"], missing=0.02)
COHORT = replace(COHORT, ids=[f"rs{i}" for i in range(60)])
WEIGHTS, FOR_REF = RNG.normal(size=60).round(4), RNG.random(60) < 0.5
SCORED = COHORT.swapped(FOR_REF)  # its ALT alleles have the effects
TABLE = catalog_table(SCORED, WEIGHTS)
SUMS = WEIGHTS @ np.nan_to_num(SCORED.dosages)


@pytest.fixture
def score(tmp_path):
    def run(cohort, *weights, **options):
        genotypes = cohort.write(tmp_path / "c.vcf") if isinstance(cohort, Sample) else cohort
        return genoprep.score(genotypes, weights=weights, output=tmp_path / "s.tsv", force=True, **options)

    return run


@pytest.fixture
def statuses(tmp_path):
    return lambda: read(tmp_path / "s.outcomes.tsv")["status"].to_list()


def plink_sums(folder, genotypes, rows, *modifiers):
    (folder / "plink.txt").write_text("".join(f"{name} {allele} {weight}\n" for name, allele, weight in rows))
    options = ["--score", folder / "plink.txt", "no-mean-imputation", "cols=scoresums", *modifiers]
    peer("plink2", *genotypes, *options, "--out", folder / "plink")
    return read(folder / "plink.sscore")["SCORE1_SUM"].to_numpy()


def write_vcf(path, lines, people):
    path.write_bytes(vcf_text(*(line.replace(" ", "\t") for line in lines), samples=people.split()))
    return path


def fractional(sample):
    blurred = sample.dosages + np.random.default_rng(1).uniform(-0.4, 0.4, sample.dosages.shape)
    return replace(sample, dosages=blurred.clip(0, 2).round(3))


@pytest.mark.parametrize("kind", ["vcf", "vcf.gz", "bed", "pgen", "bgen", "store"])
def test_the_sum_is_the_same_in_any_format_and_strand(score, tmp_path, kind):
    table = score(write_in_any_format(COHORT.flipped(), tmp_path / "c", kind), TABLE)
    assert table.columns == ["IID", "weights", "score", "coverage", "filled_score", "note"]
    assert table["IID"].to_list() == COHORT.people
    np.testing.assert_allclose(table["score"], SUMS, atol=1e-7)
    np.testing.assert_allclose(read(tmp_path / "s.tsv")["score"], table["score"])


@pytest.mark.parametrize("model", [None, "dominant", "recessive"])
def test_dosages_give_plinks_sums(score, tmp_path, model):
    cohort = fractional(COHORT.take(range(40)))
    vcf = cohort.write(tmp_path / "c.vcf", '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">')
    table = TABLE[:40].with_columns(is_dominant=model == "dominant", is_recessive=model == "recessive")
    rows = zip(cohort.ids, table["effect_allele"], WEIGHTS, strict=False)
    expected = plink_sums(tmp_path, ["--vcf", vcf, "dosage=DS", "--make-pgen"], rows, *[model] * bool(model))
    # plink2 holds a dosage to 1/16,384. Bytes would be 50 times as far off.
    for genotypes in (vcf, tmp_path / "plink.pgen", cohort.write(tmp_path / "c.bgen")):
        np.testing.assert_allclose(score(genotypes, table, min_coverage=0)["score"], expected, atol=5e-4)


def test_multiallelic_sites_and_haploid_calls_give_plinks_sums(score, tmp_path):
    lines = [
        "1 5 a A G,T . . . GT 0/1 1/2 0/2 0/0",
        "1 9 b C CA,T . . . GT 0/2 2/2 0/1 ./.",
        "1 20 c G A,C . . . GT 0/2 1/1 0/0 1/2",
        "1 30 d G A . . . GT 0/1 1/1 0/0 0/1",
        "X 5000000 e A G . . . GT 1 0 0/1 1/1",
        "Y 5000000 f A G . . . GT 1 0 . .",
        "MT 50 g A G . . . GT 1 0 0 1",
    ]
    vcf = write_vcf(tmp_path / "c.vcf", lines, "m1 m2 f1 f2")
    (tmp_path / "sex.txt").write_text("#IID SEX\nm1 1\nm2 1\nf1 2\nf2 2\n")
    effects, others, weights = "ATGAGAG", ["G", "C", None, "G", "A", "G", "A"], 2.0 ** np.arange(7)
    table = {"rsID": list("abcdefg"), "effect_allele": list(effects), "other_allele": others}
    genotypes = ["--vcf", vcf, "--update-sex", tmp_path / "sex.txt"]
    expected = plink_sums(tmp_path, genotypes, zip("abcdefg", effects, weights, strict=True))
    got = score(vcf, pl.DataFrame(table | {"effect_weight": weights}), min_coverage=0)
    assert got["score"].to_list() == expected.tolist()


def test_weights_per_dosage_and_several_terms_of_a_variant(score, statuses):
    cohort = Sample(["1:5:A:G", "1:9:C:T"], [[0, 1, 2, 0.5], [2, 0, 1, 1]])
    by_dosage = {"dosage_0_weight": [-1, 0.1], "dosage_1_weight": [3, 0.2], "dosage_2_weight": [4, 0.7]}
    table = catalog_table(cohort.swapped([False, True]), 0, **by_dosage).drop("effect_weight")
    assert score(cohort, table)["score"].to_list() == [-0.9, 3.7, 4.2, 1.2]
    terms = cohort.take([0, 0, 0, 0]).swapped([False, False, True, False])
    table = catalog_table(terms, [1.0, 10, 100, 1], is_recessive=[False, True, False, False])
    assert score(cohort, table).select("score", "coverage").rows()[:3] == [(200, 1), (101, 1), (12, 1)]
    assert statuses() == ["kept", "kept", "kept", "duplicate"]


@pytest.mark.parametrize(
    "columns", [["rsID", "effect_allele"], ["chr_name", "chr_position", "effect_allele"]]
)
def test_a_file_may_lack_positions_or_the_other_allele(score, columns):
    table = TABLE.with_columns(rsID=pl.Series(COHORT.ids)).select(*columns, "effect_weight")
    np.testing.assert_allclose(score(COHORT, table)["score"], SUMS, atol=1e-7)


def test_many_files_take_one_pass_and_little_memory(score, tmp_path, monkeypatch):
    passes, blocks = [], Cohort.blocks
    monkeypatch.setattr(Cohort, "blocks", lambda *args, **keys: passes.append(1) or blocks(*args, **keys))
    monkeypatch.setattr(base, "BLOCK_GENOTYPES", 200)
    monkeypatch.setattr(shelf, "_BYTES_IN_MEMORY", 0)
    (tmp_path / "other").mkdir()
    parts = {"a.txt": slice(40), "b.txt": slice(20, 60), "other/a.txt": slice(1, 60, 2)}
    files = [write_catalog(tmp_path / name, TABLE[rows]) for name, rows in parts.items()]
    table = score(COHORT.write(tmp_path / "c.bed"), *files, min_coverage=0)
    assert len(passes) == 1
    assert table["weights"].unique(maintain_order=True).to_list() == [str(files[0]), "b.txt", str(files[2])]
    expected = [WEIGHTS[rows] @ np.nan_to_num(SCORED.dosages[rows]) for rows in parts.values()]
    np.testing.assert_allclose(table["score"], np.concatenate(expected), atol=1e-7)


@pytest.mark.parametrize("long", [False, True])
def test_each_set_of_weights_in_a_file_is_a_score(score, tmp_path, long):
    sets = {"PGS1": WEIGHTS, "PGS2": -2 * WEIGHTS}
    table = TABLE.drop("effect_weight").with_columns(**sets)
    if long:
        table = table.unpivot(list(sets), index=TABLE.columns[:4], variable_name="accession")
        table = table.rename({"value": "effect_weight"})
    got = score(COHORT, write_catalog(tmp_path / "both.txt", table))
    assert got["weights"].unique(maintain_order=True).to_list() == ["both.txt:PGS1", "both.txt:PGS2"]
    np.testing.assert_allclose(got["score"], np.r_[SUMS, -2 * SUMS], atol=1e-7)


def test_a_person_alone_scores_as_in_a_crowd(score, tmp_path):
    table = TABLE.with_columns(allelefrequency_effect=pl.Series(RNG.uniform(0.1, 0.9, 60)))
    person = int(np.isnan(COHORT.dosages).sum(axis=0).argmax())
    together = score(COHORT, table)[person]
    alone = COHORT.take_people([person])
    assert score(alone, table).equals(together)
    # As PLINK 1 writes one person: it names only the alleles that it has seen.
    alone = alone.swapped(alone.dosages[:, 0] == 2)
    calls = alone.dosages[:, 0]
    alone = alone.rewrite(
        lambda i, c, pos, ref, alt: (
            c,
            pos,
            "0" if np.isnan(calls[i]) else ref,
            alt if calls[i] == 1 else "0",
        )
    )
    assert score(alone.write(tmp_path / "one.bed"), table).equals(together)


def test_raw_data_scores_as_a_vcf_does(score, tmp_path):
    person = COHORT.take_people([2]).plus("1:7:AT:A", [0]).plus("1:99:C:CGG", [1])
    table = catalog_table(person.swapped([*FOR_REF, True, False]), [*WEIGHTS, 3, 5])
    got = score(write_raw(tmp_path / "P2.txt", rows_of(person, 0)), table)
    assert got.equals(score(person, table))
    assert got["score"][0] == pytest.approx(SUMS[2] + 11)


def test_coverage_is_the_observed_share_of_the_whole_variance(score, statuses):
    af = np.linspace(0.05, 0.9, 60)
    table = TABLE.with_columns(allelefrequency_effect=af, is_haplotype=pl.int_range(60) == 1)
    cohort = COHORT.take(range(1, 60))
    cohort.dosages[1], cohort.dosages[30:, 0], cohort.dosages[:, 1] = np.nan, np.nan, np.nan
    observed = np.vstack([np.zeros((3, 30)), ~np.isnan(cohort.dosages[2:])])
    variance, got = WEIGHTS**2 * af * (1 - af), score(cohort, table)
    np.testing.assert_allclose(got["coverage"], variance @ observed / variance.sum(), atol=1e-6)
    assert statuses() == ["absent", "haplotype_term", "no_calls", *["kept"] * 57]
    assert (
        got["score"].is_null().to_list() == got["note"].is_not_null().to_list() == [True] * 2 + [False] * 28
    )
    assert "--min-coverage is 0.75" in got["note"][0]
    filled = WEIGHTS @ np.where(observed, SCORED.dosages, 2 * af[:, None])
    np.testing.assert_allclose(got["filled_score"][2:], filled[2:], atol=1e-7)
    assert score(cohort, table, min_coverage=0)["note"][0] == "The person has no genotypes on chromosome X."
    lenient = score(cohort, table, min_coverage=0, allow_absent_chromosomes=True)
    assert lenient["score"].is_null().to_list() == [False, True] + [False] * 28


def test_a_fifth_of_a_score_is_no_score(score, caplog):
    got = score(COHORT.take(range(0, 60, 5)), TABLE)
    assert got["coverage"].max() == pytest.approx((WEIGHTS[::5] ** 2).sum() / (WEIGHTS**2).sum(), abs=1e-6)
    assert got["score"].count() == 0
    assert "lost as absent" in caplog.text


def test_a_score_that_does_not_fit_costs_the_others_nothing(score, statuses):
    moved = catalog_table(SCORED.shifted(17), WEIGHTS)
    got = score(COHORT, moved, TABLE)
    assert got["weights"].unique(maintain_order=True).to_list() == ["frame 1", "frame 2"]
    assert got["score"][:30].count() == 0
    assert "builds probably differ" in got["note"][0]
    np.testing.assert_allclose(got["score"][30:], SUMS, atol=1e-7)
    assert statuses() == ["score_not_applied"] * 60 + ["kept"] * 60
    with pytest.raises(UserError, match="builds probably differ"):
        score(COHORT, moved)


def test_an_absent_chromosome_stops_unless_it_is_allowed_or_trivial(score):
    without_first = COHORT.take(range(20, 60))

    def weighing(first):
        return catalog_table(SCORED, [first] * 20 + [1.0] * 40)

    for tables in ([weighing(0.3)], [weighing(2)], [TABLE[20:], weighing(0.3)]):
        with pytest.raises(UserError, match=r"Chromosome 1 is absent.*--allow-absent-chromosomes"):
            score(without_first, *tables)
    assert score(without_first, weighing(0.3), allow_absent_chromosomes=True)["score"].count() == 30
    assert score(without_first, weighing(0.01))["score"].count() == 30
    assert "Chromosome 1 is absent" in score(without_first, TABLE[20:], weighing(2))["note"][-1]


def test_a_note_gives_the_coverage_to_one_decimal(score):
    table = catalog_table(SCORED, [1.0] * 60)
    note = score(
        replace(COHORT, dosages=np.ones((60, 30))).take([0, 20]), table, allow_absent_chromosomes=True
    )["note"]
    assert note[0].startswith("Only 3.3% ")


def test_a_chain_lifts_the_genotypes_to_the_weights(score, tmp_path):
    size = 10**7
    chains = (
        f"chain 1 {c} {size} + 0 {size - 17} {c} {size} + 17 {size} {c}\n{size - 17}\n\n" for c in "12X"
    )
    (tmp_path / "up.chain").write_text("".join(chains))
    lifted = Genotypes(COHORT.write(tmp_path / "c.bed"), chain=tmp_path / "up.chain")
    got = score(lifted, catalog_table(SCORED.shifted(17), WEIGHTS))
    np.testing.assert_allclose(got["score"], SUMS, atol=1e-7)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("batch", [1, 100])
def test_of_duplicate_records_the_better_counts_in_any_order(score, tmp_path, monkeypatch, order, batch):
    monkeypatch.setattr(cohort_module, "_BATCH_VARIANTS", batch)
    names = ["1:5:A:G", "1:9:C:T"]
    first = Sample(names, [[0.25], [1]], info=["R2=0.5", "TYPED"])
    second = Sample(names, [[1.5], [0.75]], info=["R2=0.9", "R2=0.99"])
    files = [first.write(tmp_path / "first.vcf"), second.write(tmp_path / "second.vcf")][::order]
    assert score(files, catalog_table(first, [1.0, 10]))["score"].to_list() == [11.5]


def test_a_record_that_cannot_be_decoded_gives_its_reason(score, statuses, tmp_path):
    vcf = write_vcf(tmp_path / "c.vcf", ["1 5 . A G . . . GT 0/1/1 0/0", "1 9 . C T . . . GT 0/1 1/1"], "a b")
    got = score(vcf, catalog_table(Sample(["1:5:A:G", "1:9:C:T"], np.eye(2)), [1.0, 3]))
    assert got.select("score", "coverage").rows() == [(3, 0.9), (6, 0.9)]
    assert statuses() == ["polyploid", "kept"]


def test_a_variant_only_vcf_needs_absent_as_ref_and_a_known_reference(score, tmp_path):
    person = Sample(COHORT.variants, np.tile([[1], [2], [1], [1], [2], [1], [0], [1], [2], [1]], (6, 1)))
    listed = person.take(np.flatnonzero(person.dosages[:, 0]))
    for_alt = catalog_table(person, 1.0)
    with pytest.raises(UserError, match=r"leave out the sites.*--absent-as-ref"):
        score(listed, for_alt)
    assert score(listed, for_alt, absent_as_ref=True).select("score", "coverage").row(0) == (72, 1)
    with pytest.raises(UserError, match=r"no record says which allele.*--fasta"):
        score(listed, TABLE, absent_as_ref=True)
    genome = {chrom: bytearray(b"N" * 2_000_000) for chrom in "12X"}
    for chrom, pos, _, ref, _ in COHORT.records:
        genome[chrom][pos - 1] = ord(ref)
    (tmp_path / "ref.fa").write_text("".join(f">{c}\n{bases.decode()}\n" for c, bases in genome.items()))
    got = score(Genotypes(tmp_path / "c.vcf", fasta=tmp_path / "ref.fa"), TABLE, absent_as_ref=True)
    assert got["score"][0] == pytest.approx(WEIGHTS @ person.swapped(FOR_REF).dosages[:, 0])


def test_a_gvcf_counts_its_blocks_and_not_those_without_reads(score, tmp_path):
    (tmp_path / "ref.fa").write_text(">1\n" + "A" * 60 + "\n")
    lines = [
        "1 1 . A <NON_REF> . . END=19 GT:DP 0/0:30",
        "1 20 . A G,<NON_REF> . . . GT:DP 0/1:30",
        "1 21 . A <NON_REF> . . END=40 GT:DP ./.:0",
    ]
    genotypes = Genotypes(write_vcf(tmp_path / "c.g.vcf", lines, "P"), fasta=tmp_path / "ref.fa")
    table = catalog_table(Sample(["1:5:G:A", "1:9:A:C", "1:20:A:G", "1:33:G:A"], np.eye(4)), [3.0, 1, 2, 1])
    got = score(genotypes, table)
    assert got.select("score", "coverage").row(0) == (8, pytest.approx(14 / 15))


def test_a_row_without_a_sound_weight_counts_as_an_average_one(score, statuses):
    table = catalog_table(
        COHORT.take(range(5)), [1, 1, np.inf, 1, 1], is_dominant=[True, False, False, True, True]
    )
    got = score(
        Sample(COHORT.variants[:5], np.ones((5, 1))),
        table.with_columns(is_recessive=pl.int_range(5) == 4),
        min_coverage=0,
    )
    assert statuses() == ["kept", "kept", "no_weight", "kept", "bad_effect"]
    assert got["score"][0] == 3
    assert got["filled_score"].is_finite().all()
    assert 0.5 < got["coverage"][0] < 0.7


def test_mistakes_are_named(score, tmp_path):
    file = write_catalog(tmp_path / "w.txt", TABLE)
    with pytest.raises(UserError, match="given 2 times"):
        score(COHORT, file, file)
    with pytest.raises(UserError, match="No file of weights"):
        score(COHORT)
    with pytest.raises(UserError, match=r"has no weights.*--column beta="):
        score(COHORT, COHORT.write_list(tmp_path / "list.txt"))
    with pytest.raises(UserError, match="has 30 people, and a reference needs 50"):
        score(COHORT, file, reference=tmp_path / "c.vcf")


def test_the_command_takes_several_files(tmp_path):
    first, second = (write_catalog(tmp_path / name, TABLE) for name in ("a.txt", "b.txt"))
    words = ["score", "--weights", first, COHORT.write(tmp_path / "c.bed"), "--weights", second]
    assert CliRunner().invoke(main, [*map(str, words), "-o", str(tmp_path / "s.tsv")]).exit_code == 0
    np.testing.assert_allclose(read(tmp_path / "s.tsv")["score"], np.r_[SUMS, SUMS], atol=1e-7)
