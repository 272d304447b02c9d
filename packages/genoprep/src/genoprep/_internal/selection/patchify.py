"""One cohort's patch set: of the variants in a list, or of exactly those of another patch set or a run."""

from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from ..base.burdens import IS_BURDEN, Burdens
from ..base.errors import InputError, UserError
from ..base.outputs.manifest import MANIFEST, read_manifest
from ..base.people.gwas_people import read_gwas_people
from ..base.tables.text import read_tsv
from ..effects import STATISTICS
from ..genome.outcomes import KEPT, report
from ..genome.variants import IDENTITY, parse_variant, variant_name
from ..genotypes.cohort import Cohort
from ..genotypes.extract import ScratchDosages
from ..genotypes.quality import DUPLICATE
from ..matching import (
    Ambiguous,
    as_listed,
    check_builds,
    check_match,
    check_reference_known,
    explain_low_match,
    find_with_dosages,
    flag_frequencies,
)
from ..matching.chromosomes import check_chromosomes
from ..matching.effect_allele import check_effect_allele
from ..matching.harmonization import adopt_orientation
from .burden_columns import burdens_like
from .patches import PatchSet, assign_patches, window_width, with_records
from .requested import Request

col = pl.col

_EVEN = 1 / pl.len()
_OUTCOMES = [col("entry").alias("variant"), col("status").fill_null(KEPT), col("match", "af")]


@dataclass(frozen=True)
class PatchBuilder:
    cohort: Cohort
    scratch: Path
    ambiguous: Ambiguous
    allow_absent_chromosomes: bool
    absent_as_ref: bool
    min_coverage: float
    burdens: Burdens | None = None

    def from_list(self, request: Request, window_bp: int) -> PatchSet:
        """Variants that are not found are left out."""
        table, dosages = self._find(request, rename=True)
        found = assign_patches(table.filter(col("status").is_null()), window_bp)
        if found.is_empty():
            raise UserError(f"No variant of {request.source} is usable, for the reasons counted above.")
        return PatchSet(
            self.cohort,
            found,
            dosages,
            [table.select(_OUTCOMES)],
            window_bp,
            self.cohort.build,
            request.gwas_people,
        ).with_burdens(self.burdens)

    def like(
        self, folder: Path, window_kb: float | None, *, ignore_frequencies: bool, no_burden: bool
    ) -> PatchSet:
        """Variants that are not found are stored as missing."""
        manifest = read_manifest(folder, "patches", "run")
        window_bp, build = manifest.get("window_bp"), manifest.get("build")
        if not isinstance(window_bp, int):
            raise InputError(folder / MANIFEST, "gives no patch width, so no patch set can be made like it.")
        wanted = _read_variants(folder / "variants.tsv")
        burdens = burdens_like(folder, wanted, self.cohort, self.burdens, without=no_burden)
        request = Request(folder, _without_burdens(wanted))
        if window_kb is not None and window_width(window_kb) != window_bp:
            raise UserError(f"{folder} has patches of {window_bp / 1000:g} kb. Leave out --window-kb.")
        check_builds(folder, build, self.cohort)
        table, dosages = self._find(request, rename=False)
        flagged = flag_frequencies(table, self.cohort, folder, stop=not ignore_frequencies)
        outcomes = table.select(*_OUTCOMES, "expected_af", frequency_conflict=flagged)
        patches = PatchSet(
            self.cohort,
            table,
            dosages,
            [outcomes],
            window_bp,
            build or self.cohort.build,
            read_gwas_people(folder),
        )
        return _with_burdens(patches, burdens, wanted) if burdens else patches

    def _find(self, request: Request, *, rename: bool) -> tuple[pl.DataFrame, ScratchDosages]:
        """The variants `with_records`, and the records' dosages. Stops if too few are there."""
        cohort, source, effects, sparse = self.cohort, request.source, request.effects, self.absent_as_ref
        matched, found = find_with_dosages(
            request.variants,
            cohort,
            self.scratch,
            ambiguous=self.ambiguous,
            effects=bool(effects),
            absent_as_ref=sparse,
        )
        check_reference_known(matched, cohort, source)
        table = with_records(_rename(matched, found.variants, request) if rename else matched, found.variants)
        matched = as_listed(matched)
        report(table, str(source))
        check_match(
            matched, cohort, source, allow_absent_chromosomes=self.allow_absent_chromosomes, sparse=sparse
        )
        if effects:
            check_effect_allele(effects, matched, found.variants, cohort)
        if not (rename or self.allow_absent_chromosomes):
            check_chromosomes(
                matched if "share" in matched else matched.with_columns(share=_EVEN), cohort, source
            )
        self._check_coverage(table, matched, request)
        return table, found.dosages

    def _check_coverage(self, table: pl.DataFrame, matched: pl.DataFrame, request: Request) -> None:
        asked = table.filter(request.variants["status"].is_null(), col("status").ne_missing(DUPLICATE))
        shares = asked["share"] if "share" in asked else pl.repeat(1 / len(asked), len(asked), eager=True)
        if round(coverage := shares.dot(asked["coverage"]) or 0, 9) >= self.min_coverage:
            return
        if 1 - (usable := float(shares.sum())) > usable - coverage:
            cause = f"The usable variants of {request.source} hold only {usable:.1%} of the whole score."
        else:
            cause = explain_low_match(matched, self.cohort, request.source)
        raise UserError(
            f"Coverage is {coverage:.1%}, below {self.min_coverage:.0%}. {cause} "
            "To go on with what there is, lower --min-coverage."
        )


def _without_burdens(wanted: pl.DataFrame) -> pl.DataFrame:
    """What the genotypes are asked for. Coverage is of the part of the score that they can show."""
    if not wanted.select(IS_BURDEN.any()).item():
        return wanted
    shares = col("^share$")
    return wanted.filter(~IS_BURDEN).with_columns((shares / shares.sum()).fill_nan(_EVEN))


def _with_burdens(patches: PatchSet, burdens: Burdens, wanted: pl.DataFrame) -> PatchSet:
    """With their outcomes, and with the shares of the whole score again."""
    variants = (patches := patches.with_burdens(burdens)).variants.drop("share", strict=False)
    variants = variants.join(wanted.select("variant", "^share$"), "variant", "left", maintain_order="left")
    status = pl.when(col("coverage") > 0).then(pl.lit(KEPT)).otherwise(pl.lit("not_sequenced"))
    own = variants.filter(IS_BURDEN).select("variant", "af", status=status)
    outcomes = pl.concat([*patches.outcomes, own], how="diagonal")
    return replace(patches, variants=variants.with_columns(col("^share$").fill_null(0)), outcomes=[outcomes])


def _read_variants(path: Path) -> pl.DataFrame:
    """Those of a patch set or a run, as a `Request` has them, with `variant`, `patch` and `expected_af`."""
    numbers = dict.fromkeys(["af", "mean", *STATISTICS], pl.Float64)
    others = {"scored_allele": pl.String, "id": pl.String, "share": pl.Float64}
    table = read_tsv(path, {"variant": pl.String, "patch": pl.String}, numbers | others)
    table = table.with_columns(pl.lit(None, pl.Float64).alias(name) for name in numbers if name not in table)
    variants = table.select(
        "variant",
        "patch",
        *parse_variant(col("variant")),
        *STATISTICS,
        col("^scored_allele$").replace("NA", None),
        col("^id$").alias("current_id"),
        col("^share$").fill_null(0),
        af=pl.coalesce(col("mean") / 2, "af"),
    )
    if variants.is_empty() or variants["pos"].has_nulls():
        raise InputError(path, "is damaged: not every row is CHROM:POS:REF:ALT.")
    unknown = pl.lit(None, pl.String)
    return variants.with_columns(id=unknown, status=unknown, entry="variant", expected_af="af", scored=True)


def _rename(matched: pl.DataFrame, records: pl.DataFrame, request: Request) -> pl.DataFrame:
    """Name each variant as its list does or, where that gives no REF and ALT, as the cohort does."""
    if request.effects:
        scored = pl.when(col("beta").is_not_null()).then(pl.when("swap").then("ref").otherwise("alt"))
        named = adopt_orientation(matched, records).with_columns(scored_allele=scored, swap=False)
    else:
        own = records.select(IDENTITY).select(pl.all().gather(matched["row"]))
        bare = col("alt").is_null() & col("row").is_not_null()
        named = matched.with_columns(pl.when(bare).then(own[n]).otherwise(n).alias(n) for n in IDENTITY)
    return named.with_columns(variant_name())
