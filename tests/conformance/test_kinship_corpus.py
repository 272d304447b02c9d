"""Kinship and splits of real relatives: mice, 1000 Genomes trios and inbred soybeans."""

import polars as pl
import pytest

import genoprep
from peers import peer


def test_the_mice_get_plink2s_table_and_a_split_that_parts_no_close_pair(corpus, tmp_path):
    stem = corpus / "benchmarks/mouse_hs/mouse_hs"
    peer("plink2", "--bfile", stem, "--make-king-table", "--king-table-filter", 0.177, cwd=tmp_path)
    theirs = pl.read_csv(tmp_path / "plink2.kin0", separator="\t")
    ours = genoprep.kinship(f"{stem}.bed", min_kinship=0.177)
    both = ours.join(theirs, on=["IID1", "IID2"])
    assert len(both) == len(ours) == len(theirs) and (both["kinship"] - both["KINSHIP"]).abs().max() < 2e-6

    table = genoprep.split(pheno=f"{stem}.pheno.tsv", trait="body_weight", test=0.2, genotypes=f"{stem}.bed")
    one, other = (theirs[side].replace_strict(table["IID"], table["split"]) for side in ("IID1", "IID2"))
    assert not (one != other).any()
    assert len(table.filter(split="test")) > 320 and table["split"].count() > 1650


def test_a_thousand_sites_keep_trios_together(corpus):
    path = corpus / "vcf/tiny1000G.vcf.gz"
    close = genoprep.kinship(path).filter(degree="first")
    table = genoprep.split(pheno=pl.DataFrame({"IID": genoprep.Genotypes(path).samples}), genotypes=path)
    one, other = (close[side].replace_strict(table["IID"], table["split"]) for side in ("IID1", "IID2"))
    assert len(close) > 1200 and (one == other).all() and not table["split"].has_nulls()


def test_king_refuses_inbred_lines_whose_families_a_split_mostly_keeps(corpus):
    stem = corpus / "benchmarks/soynam/soynam"
    with pytest.raises(genoprep.UserError, match="inbred lines"):
        genoprep.kinship(f"{stem}.bed")
    table = genoprep.split(pheno=f"{stem}.pheno.tsv", test=0.2, genotypes=f"{stem}.bed")
    with_most = table.group_by("FID").agg(pl.col("split").unique_counts().max())["split"].sum()
    assert with_most > 0.75 * len(table)  # 0.6 at random
