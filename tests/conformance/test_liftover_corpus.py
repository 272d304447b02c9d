import io

import polars as pl
import pytest
from pyliftover import LiftOver

from genoprep._internal.base.errors import InputError
from genoprep._internal.commands.liftover import liftover
from genoprep._internal.effects import load_effects
from genoprep._internal.genome.chain import Chain
from genoprep._internal.genome.reference import Reference
from genoprep._internal.genome.sites import Sites
from peers import peer

FORWARD, BACKWARD = "liftover/GRCh37_to_GRCh38.chain.gz", "liftover/GRCh38_to_GRCh37.chain.gz"


def hapmap(corpus, build):
    path = corpus / f"liftover/hapmap_chr20_CEU.{build}.bcf"
    text = peer("bcftools", "query", "-f", "%POS %REF %ALT %ID\n", path)
    variants = pl.read_csv(io.StringIO("pos ref alt id\n" + text), separator=" ")
    return variants.with_columns(chrom=pl.lit("20"))


@pytest.mark.parametrize(
    ("name", "source", "target", "agreeing"),
    [(FORWARD, "hg19", "hg38", 63_387), (BACKWARD, "hg38", "hg19", 63_387)],
)
def test_hapmap_lands_on_its_other_build(corpus, name, source, target, agreeing):
    chain, old, new = Chain(corpus / name), hapmap(corpus, source), hapmap(corpus, target)
    chain.check("hapmap", survey=chain.survey(old))
    with pytest.raises(InputError, match="wrong direction"):
        chain.check("hapmap", survey=chain.survey(new))
    lifted = chain.lift(old)
    assert lifted["problem"].drop_nulls().to_list() == ["unmapped"] * 2
    both = lifted.filter(pl.col("problem").is_null()).join(new, on="id")
    assert (both["pos"] == both["pos_right"]).sum() == len(both) == agreeing
    chosen = both.gather_every(50)
    assert chain.sources(Sites.at(chosen)).wants(old.join(chosen, on="id", how="semi")).all()


def test_the_papers_variants_lift_as_in_pyliftover(corpus):
    chain, other = Chain(corpus / FORWARD), LiftOver(str(corpus / FORWARD))
    old = load_effects(corpus / "paper_features/5e-4.txt").variants
    chain.check("list", survey=chain.survey(old))
    for (chrom, pos), new in zip(
        old.select("chrom", "pos").rows(), chain.lift(old).rows(named=True), strict=True
    ):
        expected = [hit[1] + 1 for hit in other.convert_coordinate(chrom, pos - 1)]
        assert expected == ([] if new["problem"] else [new["pos"]])


def test_a_score_lands_on_the_catalogs_positions(corpus, tmp_path):
    path, output = corpus / "pgs/PGS000662_hmPOS_GRCh38.txt.gz", tmp_path / "out.tsv"
    with pytest.raises(InputError, match="is on GRCh38"):
        liftover(path, chain=corpus / FORWARD, output=output)
    liftover(path, chain=corpus / FORWARD, output=output, columns={"base_pair_location": "chr_position"})
    both = load_effects(output).variants.join(load_effects(path).variants, on="id")
    is_indel = both["ref"].str.len_bytes() != both["alt"].str.len_bytes()
    assert (len(both), is_indel.sum()) == (242 + 22, 22)
    assert (both["pos_right"] - both["pos"] == is_indel.cast(int)).all()
    assert (both["beta"] == both["beta_right"]).all()


def test_the_reference_base_of_a_bim_file(corpus):
    rows = [line.split() for line in (corpus / "fasta/1kg_EUR_chr17_first1Mb.bim").read_text().splitlines()]
    variants = pl.DataFrame([{"chrom": r[0], "pos": int(r[3]), "ref": r[5], "alt": r[4]} for r in rows])
    checked = Reference(corpus / "fasta/GRCh37_chr17_first1Mb.fa.gz").normalize(variants)
    assert (checked["swapped"].sum(), checked["problem"].null_count()) == (182, 209)
