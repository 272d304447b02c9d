"""Benchmarks against peers: `nox -s bench -- --help`.

Each module of `SUITES` has a function `run(folder, repeats)` that makes its inputs in `folder` (or finds them
there), races us against the peer, checks that the results agree and yields a `Result` per row of the table.
"""

SUITES = (
    "startup",
    "vcf",
    "bgen",
    "score",
    "clump",
    "model",
    "gwas",
    "mixed",
    "kinship",
    "ldpred2",
    "scale",
    "busy",
    "long_tables",
    "growth",
    "analysis",
    "genome",
    "yardstick",
)
