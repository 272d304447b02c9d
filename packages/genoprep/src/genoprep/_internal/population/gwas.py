"""A genome-wide association study: which model tests the variants, and the table of results."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from ..base.errors import UserError, examples
from ..base.people.gwas_people import deal
from ..base.people.hashes import hash_people
from ..base.threads import ordered_map
from ..effects import to_ssf
from ..genome.outcomes import KEPT, count_outcomes, report
from ..genotypes.cohort import Cohort
from ..genotypes.readers.base import Block, in_chunks
from .inflation import PValues
from .mixed.covariance import GENOME, GROUPS, RELATIVES
from .mixed.model import MixedModel
from .mixed.panel import FEWEST_VARIANTS, draw_panel
from .mixed.structure import Structure
from .null_model import NullModel
from .regression import associate

log = logging.getLogger(__name__)

_DIGITS = 6
_FEWEST_PEOPLE = 50  # beyond the number of covariates
_PLAIN = "So the test is a plain regression, which relatives and ancestry inflate."

Write = Callable[[pl.DataFrame], None]


@dataclass(frozen=True)
class Scan:
    """The tests of one trait."""

    trait: str
    null: NullModel
    mixed: MixedModel | None

    @property
    def method(self) -> str:
        kind = "logistic" if self.null.is_binary else "linear"
        return f"{kind} mixed model" if self.mixed else f"{kind} regression"

    def test(self, block: Block, maf: float) -> pl.DataFrame:
        everyone = len(self.null.people) == block.dosages.shape[1]
        dosages = block.dosages if everyone else block.dosages.take(self.null.people, 1)
        with np.errstate(all="ignore"):
            if self.mixed:
                results = self.mixed.associate(block.variants, dosages, maf=maf)
            else:
                results = associate(self.null.regression, dosages, maf=maf)
        return block.variants.drop("af").hstack(results)

    def summary(self, p_values: PValues) -> pl.DataFrame:
        """One row, which is also logged."""
        inflation = f"λ = {p_values.inflation:.2f}"
        shares = self.mixed.variances / self.mixed.variances.sum() if self.mixed else [None] * 4
        if not p_values.are_inflated:
            log.info("Genomic inflation: %s.", inflation)
        elif not self.mixed or self.mixed.regions.lone or self.mixed.is_plain:
            cure = "Unless the trait has many true effects here, " + (
                "look for batches among the people."
                if self.mixed and not self.mixed.regions.lone
                else "use the mixed model, with variants of all chromosomes."
            )
            log.warning("The tests are inflated: %s, where chance gives 1. %s", inflation, cure)
        else:
            log.info(
                "Genomic inflation: %s. The model allows for relatives and ancestry, but a heritable trait's "
                "many true effects raise λ too, the more so where LD is long.", inflation,
            )  # fmt: skip
        row = {
            "trait": self.trait,
            "method": self.method.replace(" ", "_"),
            "people": len(self.null.people),
            "variants": len(p_values),
            "lambda": round(p_values.inflation, 3),
            "genome_share": shares[GENOME],
            "groups_share": shares[GROUPS],
            "relatives_share": shares[RELATIVES],
        }
        return pl.DataFrame([row]).with_columns(pl.col("^.*_share$").cast(pl.Float64).round(3))


def fit_mixed_model(null: NullModel, cohort: Cohort, relatedness: Cohort | None) -> MixedModel | None:
    """On the variants of `relatedness`, or else of `cohort`. None if none can or need be fitted."""
    ids, source = cohort.samples["IID"][null.people], relatedness or cohort
    people = _places(ids, relatedness) if relatedness else null.people
    if len(ids) < _FEWEST_PEOPLE + null.regression.design.width:
        log.info("%d people are too few for a mixed model. %s", len(ids), _PLAIN)
        return None
    if not (panel := draw_panel(source.blocks(packed=True), people, cohort.threads)):
        log.warning(
            "A mixed model needs %d common autosomal variants across the genome, which %s lacks. %s "
            "Give such genotypes with --relatedness.", FEWEST_VARIANTS, source.name, _PLAIN,
        )  # fmt: skip
        return None
    if panel.regions.lone:
        log.warning(
            "Only chromosome %s shows relatedness, so segments of it are left out in turn, and relatives "
            "may still inflate the tests. Give the other chromosomes too, or with --relatedness.",
            panel.regions.lone,
        )  # fmt: skip
    ranks = ids.rank("ordinal").to_numpy() - 1
    structure = Structure.find(panel, ranks)
    n_axes = structure.axes.shape[1]
    model = MixedModel(null.with_covariates(structure.axes), panel, structure, ranks)
    if model.is_plain and not (null.is_binary or n_axes):
        log.info("People with like genomes are no more alike in the trait, so no mixed model is needed.")
        return None
    shares = 100 * model.variances / model.variances.sum()
    log.info(
        "Beyond the covariates and %d axes of ancestry, %s variants explain %.0f%% of the variance, groups "
        "%.0f%% and close kinship %.0f%%.", n_axes, f"{len(panel):,}", *shares[[GENOME, GROUPS, RELATIVES]],
    )  # fmt: skip
    return model


def scan_genome(cohort: Cohort, scan: Scan, write: Write, write_outcomes: Write, *, maf: float) -> PValues:
    """Test each variant. The summary statistics and every variant's outcome are handed over in parts."""
    log.info("Testing %s people by %s.", f"{len(scan.null.people):,}", scan.method)
    counts, p_values = Counter[str](), PValues()

    def results() -> Iterator[pl.DataFrame]:
        for table in in_chunks(ordered_map(lambda b: scan.test(b, maf), cohort.blocks(), cohort.threads)):
            table = table.with_columns(status=pl.coalesce("problem", "status", pl.lit(KEPT)))
            counts.update(count_outcomes(table["status"]))
            write_outcomes(table.select("variant", "status"))
            tested = table.filter(status=KEPT).with_columns(
                pl.col("beta", "standard_error", "af").round_sig_figs(_DIGITS),
                pl.col("neg_log_10_p_value").abs().round(_DIGITS),
                pl.col("n").round(1),
                pl.col("info").fill_nan(None),
            )
            p_values.add(tested["neg_log_10_p_value"])
            yield to_ssf(tested, lambda: cohort.human).with_columns(tested["model"])

    for part in deal(results(), hash_people(cohort.samples.select("IID")[scan.null.people])):
        write(part)
    report(counts, "Variants")
    if not counts[KEPT]:
        raise UserError(f"No variant of {cohort.name} could be tested. The reasons are counted above.")
    return p_values


def _places(ids: pl.Series, cohort: Cohort) -> np.ndarray:
    places = ids.replace_strict(cohort.ids, range(len(cohort.ids)), default=None)
    if len(absent := ids.filter(places.is_null())):
        raise UserError(
            f"{cohort.name} lacks {len(absent):,} of the people to test ({examples(absent)}), so their "
            "relatedness is unknown. Leave them out with --keep."
        )
    return places.to_numpy()
