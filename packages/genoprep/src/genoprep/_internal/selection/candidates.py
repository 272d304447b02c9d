"""The variants that a genome-wide set is chosen from: those that all cohorts have, with any GWAS effects."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from ..base.loci import rsid
from ..effects import STATISTICS, Effects
from ..genome.outcomes import count_outcomes
from ..genome.variants import IDENTITY, IS_SNP, reverse_complement
from ..matching import AMBIGUOUS, check_match
from ..matching.alleles import Evidence
from ..matching.effect_allele import check_effect_allele
from ..matching.harmonization import drop_where
from ..matching.lookup import locate, match_records
from ..matching.matcher import Matcher
from .survey import Survey

_SAMPLE = 100_000  # variants from all over the genome, which show how two files relate

col = pl.col


@dataclass(frozen=True)
class Candidates:
    """A row for each record of the first cohort that passed QC in its survey.

    `table` has `chrom`, `pos`, `calls`, `status` and `dropped_in`; for cohort i, its `record{i}` and whether
    to `swap{i}` that; the `STATISTICS`, and `no_effect`, which is null or why they are empty; `information`,
    the variance of the true dosage that the cohort sees; whether it is a `plain` SNP, no palindrome; and the
    GWAS's rsID, as `id`.
    """

    table: pl.DataFrame
    unused_effects: Counter[str]  # the rows of the GWAS that are in no row of the table, by reason


def find_candidates(
    surveys: Sequence[Survey], effects: Effects | None, matcher: Matcher, *, check: bool
) -> Candidates:
    """Match a few chromosomes at a time. `check` stops at files that cannot be meant for each other."""
    first, *others = surveys
    some = first.where(col("calls") % (first.n_passing // _SAMPLE + 1) == 0).select(*IDENTITY, "id", "af")
    evidence = [_relate(some, other, matcher, first.cohort.name, check=check) for other in others]
    gwas = effects and _Gwas(effects, first, matcher, check=check)
    parts = []
    for chromosomes in first.parts():
        records = first.on(chromosomes)
        records = gwas.attach(records, chromosomes) if gwas else _without_effects(records)
        table = records.filter(col("calls").is_not_null()).with_columns(record0="record", swap0=False)
        table = table.with_columns(
            dropped_in=pl.when(col("status").is_not_null()).then(pl.lit(first.cohort.name))
        )
        wanted = table.select(*IDENTITY, "id", "af", "status")
        for i, (other, known) in enumerate(zip(others, evidence, strict=True), 1):
            placed = other.cohort.adopt_chromosomes(wanted)
            own = other.on(placed["chrom"].unique().to_list())
            matched, _ = match_records(placed, own, other.cohort, ambiguous=matcher.ambiguous, evidence=known)
            own = own.select(col("record", "status").gather(matched["row"]))
            table = drop_where(table, matched["status"].fill_null(own["status"]), other.cohort.name)
            table = table.with_columns(own["record"].alias(f"record{i}"), matched["swap"].alias(f"swap{i}"))
        quality = col("info").fill_nan(None).fill_null(1).clip(0, 1) * (1 - col("missing"))
        parts.append(
            table.select(
                col("chrom", "pos", "calls", "status", "dropped_in", *STATISTICS, "no_effect"),
                col(r"^(record|swap)\d+$"),
                id="gwas_id",
                information=(quality * 2 * col("af") * (1 - col("af"))).cast(pl.Float32),
                plain=(IS_SNP & (col("ref") != reverse_complement(col("alt")))).fill_null(False),
            )
        )
    return Candidates(pl.concat(parts), gwas.unused if gwas else Counter())


def _relate(
    some: pl.DataFrame,
    survey: Survey,
    matcher: Matcher,
    source: object,
    *,
    check: bool,
    effects: Effects | None = None,
) -> Evidence:
    """What `some` variants show about the strand and the allele order of their source and the cohort."""
    cohort = survey.cohort
    some = cohort.adopt_chromosomes(some)
    near = pl.concat([some["pos"] - 1, some["pos"]]).implode()
    records = survey.where(col("pos").is_in(near))
    matched, evidence = match_records(
        some, records, cohort, ambiguous=matcher.ambiguous, effects=bool(effects)
    )
    if check:
        check_match(matched, cohort, source, allow_absent_chromosomes=matcher.allow_absent_chromosomes)
        if effects:
            check_effect_allele(effects, matched, records, cohort)
    return evidence


def _without_effects(records: pl.DataFrame) -> pl.DataFrame:
    return records.with_columns(
        **dict.fromkeys(STATISTICS, pl.lit(None, pl.Float64)),
        no_effect=pl.lit("absent"),
        gwas_id=pl.lit(None, pl.String),
    )


class _Gwas:
    """Gives records their effects, and counts the rows that serve no candidate."""

    def __init__(self, effects: Effects, survey: Survey, matcher: Matcher, *, check: bool) -> None:
        self._cohort, self._ambiguous = survey.cohort, matcher.ambiguous
        self._rows = rows = locate(effects.variants, survey.cohort)
        usable = rows["status"].is_null() | rows["status"].is_in(["id_not_found", "not_unique"])
        some = rows[usable.arg_true().gather_every(int(usable.sum()) // _SAMPLE + 1)]
        self._evidence = _relate(some, survey, matcher, effects.path, check=check, effects=effects)
        # Each usable row counts as absent until its chromosome's turn.
        self.unused = count_outcomes(rows["status"].fill_null("absent"))

    def attach(self, records: pl.DataFrame, chromosomes: list[str]) -> pl.DataFrame:
        """`records` with the `STATISTICS` for their ALT. A row that fits two ways gives none."""
        wanted = self._rows.filter(col("chrom").is_in(chromosomes), col("status").is_null())
        matched, _ = match_records(
            wanted, records, self._cohort, ambiguous=self._ambiguous, effects=True, evidence=self._evidence
        )
        failed = records.select(pl.when(col("calls").is_null()).then("status")).to_series()
        self.unused["absent"] -= len(wanted)
        self.unused += count_outcomes(matched["status"].fill_null(failed.gather(matched["row"])).drop_nulls())
        settled = col("status").is_null()
        found = matched.filter(col("row").is_not_null(), settled | col("status").is_in(AMBIGUOUS))
        found = found.with_columns(beta=pl.when("swap").then(0 - col("beta")).otherwise("beta"))
        found = found.select(
            "row",
            pl.when(settled).then(col(STATISTICS)).name.keep(),
            reason="status",
            gwas_id=rsid(col("id")),
            found=True,
        )
        table = records.with_row_index("row").join(
            found.unique("row", keep="first"), on="row", how="left", maintain_order="left"
        )
        return table.with_columns(no_effect=pl.when("found").then("reason").otherwise(pl.lit("absent")))
