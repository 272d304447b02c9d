"""A cohort's own principal components, or its projection onto those of a reference."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.spatial import KDTree
from threadpoolctl import threadpool_limits

from ..base.errors import UserError
from ..base.stored import map_array
from ..compute.arrays import write_rows
from ..genome.outcomes import KEPT, count_outcomes, report
from ..genome.sites import Sites
from ..genome.variants import IDENTITY, reverse_complement
from ..genotypes.cohort import Cohort
from ..genotypes.quality import qc_reason
from ..matching import as_listed, check_builds, check_match, check_reference_known, find_with_dosages
from ..selection import defaults
from .pca import Components, Standardised, fit_components, project, same_people
from .pruning import Pruner

log = logging.getLogger(__name__)

_MOST_MISSING = 0.1
_RAREST = 0.01
_FEW_VARIANTS = 1000
LOW_COVERAGE = 0.5
_DIGITS = 6

col = pl.col


@dataclass(frozen=True)
class Projection:
    cohort: Cohort
    reference: Cohort | None
    scores: np.ndarray  # the cohort's people × components
    coverage: np.ndarray  # the share of the variants that each of them has
    components: Components  # of the reference, if there is one
    variants: pl.DataFrame  # `variant` and `af`, a row per loading
    # As `Projected.unexplained`, of the cohort's people and of the reference's. Empty without a reference.
    unexplained: np.ndarray
    reference_unexplained: np.ndarray
    fitted_people: np.ndarray  # whose `components` they are: rows of the reference, or else of the cohort

    def table(self) -> pl.DataFrame:
        return _with_components(self.cohort.samples.select("IID"), self.scores)

    def details(self) -> dict[str, pl.DataFrame]:
        """The loadings, each component's variance, and the scores of any reference."""
        fitted = self.components
        loadings = _with_components(self.variants, fitted.loadings)
        variance = pl.DataFrame({"component": loadings.columns[2:], "explained": fitted.explained.round(6)})
        if not self.reference:
            return {"loadings": loadings, "variance": variance}
        return {
            "loadings": loadings,
            "variance": variance.with_columns(shrinkage=fitted.shrinkage().round(4)),
            "reference": _with_components(self.reference.samples.select("IID"), fitted.scores),
        }


@dataclass(frozen=True)
class Pca:
    n_components: int
    maf: float
    r2: float
    scratch: Path
    write_outcomes: Callable[[pl.DataFrame], None]  # is given each variant's `status`, in parts
    absent_as_ref: bool = False  # of the cohort that is projected
    unrelated_only: bool = False  # of the people that are fitted

    def run(self, cohort: Cohort, reference: Cohort | None) -> Projection:
        """A reference's components are fitted on the variants that the cohort has too, so none is absent."""
        source = reference or cohort
        if not 0 < self.n_components < len(source.samples):
            raise UserError(
                f"{source.name} has {len(source.samples)} people, too few for {self.n_components} "
                "components. Lower --components, or project the people onto a --reference."
            )
        # Our own threads share the work; those of BLAS would only compete with them.
        with threadpool_limits(1):
            sites = None
            if reference:
                check_builds(reference.name, reference.build, cohort)
                sites = _well_typed_sites(cohort, everywhere=self.absent_as_ref)
            variants, dosages, counts = self._prune(source, sites)
            if reference and not counts and variants.is_empty():
                raise UserError(
                    f"{cohort.name} and {reference.name} share no position. Check that they cover the same "
                    "chromosomes and are on one genome build; --chain lifts the genotypes."
                )
            if reference and len(variants):
                sparse = self.absent_as_ref
                variants, found = find_with_dosages(
                    variants, cohort, self.scratch, ambiguous="drop", absent_as_ref=sparse
                )
                check_reference_known(variants, cohort, reference.name)
                check_match(
                    as_listed(variants), cohort, reference.name, allow_absent_chromosomes=True, sparse=sparse
                )
            self.write_outcomes(variants.select("variant", col("status").fill_null(KEPT)))
            report(counts + count_outcomes(variants["status"]), f"Variants of {source.name}")
            variants = variants.with_row_index("own_row").filter(col("status").is_null())
            _check_enough(len(variants), self.n_components)

            own = Standardised(
                dosages, variants["own_row"].to_numpy(), variants["af"].to_numpy(), source.threads
            )
            people = np.arange(len(source.samples))
            if self.unrelated_only:
                own, people = _unrelated(own)
            components = fit_components(own, self.n_components)
            scores, coverage = components.scores, np.ones(len(cohort.samples))
            unexplained = usual = np.empty(0)
            if reference:
                swap = variants["swap"].to_numpy()
                other = replace(
                    own,
                    dosages=found.dosages.mapped(),
                    rows=variants["row"].to_numpy(),
                    af=abs(swap - own.af),
                )
                signs = np.where(swap, -1, 1)
                scores, coverage, unexplained = project(other, signs[:, None] * components.loadings)
                usual = project(own, components.loadings).unexplained
                # Only people from outside the fit fall short. Those within it may go by another ID.
                row_of = {name: row for row, name in enumerate(reference.samples["IID"].gather(people))}
                nearest = np.asarray(KDTree(components.scores).query(np.nan_to_num(scores))[1])
                by_id = np.array(
                    [row_of.get(name, row) for name, row in zip(cohort.ids, nearest, strict=True)]
                )
                fitted = same_people(other, own, signs, nearest)
                if (by_id != nearest).any():
                    fitted |= same_people(other, own, signs, by_id)
                scores[~fitted] /= components.shrinkage()
                if fitted.any():
                    log.info("%s people are in the reference too.", f"{fitted.sum():,}")
        if noisy := int((coverage < LOW_COVERAGE).sum()):
            log.warning(
                "%s people lack over half of the variants, so their components are noisy.", f"{noisy:,}"
            )
        variants = variants.select("variant", "af")
        return Projection(
            cohort, reference, scores, coverage, components, variants, unexplained, usual, people
        )

    def _prune(self, cohort: Cohort, sites: Sites | None) -> tuple[pl.DataFrame, np.ndarray, Counter[str]]:
        """The variants that are kept, their stored dosages, and the counts of the others by reason."""
        # Between two sets of files, a palindromic SNP or an indel can be read the wrong way round.
        is_indel = col("ref").str.len_bytes() != col("alt").str.len_bytes()
        unsafe = (col("ref") == reverse_complement(col("alt"))) | is_indel
        reason = pl.coalesce(
            pl.when(col("chrom").is_in(["X", "Y", "MT"])).then(pl.lit("not_autosomal")),
            qc_reason(maf=self.maf, info=defaults.INFO),
            pl.when(col("missing") > _MOST_MISSING).then(pl.lit("often_missing")),
            pl.when(unsafe & (sites is not None)).then(pl.lit("palindrome_or_indel")),
        )
        pruner, path = Pruner(len(cohort.samples), self.r2), self.scratch / "pruned.npy"
        columns = ["variant", *IDENTITY, "id", "af", "status"]
        kept, counts = [], Counter[str]()
        with write_rows(path, len(cohort.samples)) as writer:
            for block in cohort.blocks(sites, packed=True):
                variants = block.variants.with_columns(status=reason).select(columns)
                rows = variants["status"].is_null().arg_true().to_numpy()
                keep = pruner.keep(variants[rows], block.dosages[rows])
                writer.append(block.dosages[rows[keep]])
                kept.append(variants[rows[keep]])
                variants = variants.with_columns(variants["status"].clone().scatter(rows[~keep], "in_ld"))
                dropped = variants.drop_nulls("status").select("variant", "status")
                self.write_outcomes(dropped)
                counts += count_outcomes(dropped["status"])
        table = pl.concat(kept or [pl.DataFrame(schema=dict.fromkeys(columns, pl.String))], rechunk=True)
        return table, map_array(path), counts


def _unrelated(genotypes: Standardised) -> tuple[Standardised, np.ndarray]:
    """Without the copies and close relatives of others; and the people who are left."""
    from ..base.kinship.calls import pack_informative
    from ..base.kinship.kin import find_kin

    calls = pack_informative(genotypes.dosages.T, columns=genotypes.rows)
    people = np.flatnonzero(find_kin(calls, threads=genotypes.threads).unrelated())
    if not (n_related := genotypes.dosages.shape[1] - len(people)):
        return genotypes, people
    log.info("%s people of the reference are left out, as relatives of others.", f"{n_related:,}")
    kept = replace(genotypes, dosages=genotypes.dosages.take(people, axis=1))
    shifts = np.concatenate(list(kept.map(lambda _, values, __: values.mean(axis=1))))
    af = kept.af + shifts * np.sqrt(kept.af * (1 - kept.af) / 2)
    return replace(kept, af=af.clip(_RAREST, 1 - _RAREST)), people


def _with_components(table: pl.DataFrame, values: np.ndarray) -> pl.DataFrame:
    """With columns PC1, PC2, …"""
    components = pl.DataFrame({f"PC{i}": column for i, column in enumerate(values.T, 1)}, nan_to_null=True)
    return table.hstack(components.select(pl.all().round_sig_figs(_DIGITS)))


def _well_typed_sites(cohort: Cohort, *, everywhere: bool) -> Sites:
    """The cohort's positions, less those that its files call badly imputed."""
    # Its variant sites alone would leave out where people have the reference.
    if everywhere or cohort.states_reference:
        return Sites({chrom: (np.array([1]), np.array([2**62])) for chrom in cohort.chromosomes})
    positions = defaultdict(list)
    for chunk in cohort.variants():
        good = chunk.filter(
            col("problem").is_null(), (col("info").fill_nan(0) > defaults.INFO).fill_null(True)
        )
        for (chrom,), part in good.select("chrom", "pos").group_by("chrom"):
            positions[str(chrom)].append(part["pos"].to_numpy())
    merged = ((chrom, np.unique(np.concatenate(positions.pop(chrom)))) for chrom in list(positions))
    return Sites({chrom: (each, each) for chrom, each in merged})


def _check_enough(n_variants: int, n_components: int) -> None:
    if n_variants <= n_components:
        raise UserError(
            f"Only {n_variants} variants are left, too few for {n_components} components. "
            "The reasons are counted above; --maf and --r2 loosen the filters."
        )
    if n_variants < _FEW_VARIANTS:
        log.warning("Only %d variants are used. Components from so few show little of ancestry.", n_variants)
