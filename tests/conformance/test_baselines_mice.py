"""Table 2 from real mice, with no outside program. Albinism is recessive, and nearly one gene's doing."""

import polars as pl
from click.testing import CliRunner

from genoprep._internal.cli import main as genoprep
from vader_core._internal.cli import main as vader_core


def test_every_method_predicts_albinism(corpus, tmp_path, monkeypatch):
    def run(program, *words):
        result = CliRunner().invoke(program, [str(word) for word in words])
        assert result.exit_code == 0, result.output

    monkeypatch.chdir(tmp_path)
    mice, trait = corpus / "benchmarks/mouse_hs/mouse_hs", ["--trait", "coat_albino"]
    labels = ["--pheno", "mice.tsv", *trait, "--split-column", "split"]
    run(genoprep, "split", "--pheno", f"{mice}.pheno.tsv", *trait, "--test", 0.2, "-o", "mice.tsv")
    run(genoprep, "gwas", f"{mice}.bed", *labels, "-o", "gwas.tsv")
    thresholds = ["--p", 1e-30, "--p", 1e-15]
    run(
        genoprep,
        "prepare",
        "--sumstats",
        "gwas.tsv",
        "--cohort",
        f"{mice}.bed",
        *thresholds,
        "--genome-variants",
        0,
        "-o",
        "study",
    )
    run(vader_core, "compare", "study", *labels, "--trials", 2, "-o", "out")

    table = pl.read_csv("out/table2.tsv", separator="\t", null_values="NA")
    print(table.select("model", "p", "auc", "mcc", "note"))
    assert len(table) == 8
    assert table["note"].is_null().all()
    learned, summed = table[:6], table[6:]
    assert learned["auc"].min() > 0.95
    assert summed["auc"].min() > 0.9
