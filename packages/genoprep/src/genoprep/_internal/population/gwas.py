"""A genome-wide association study: which model tests the variants, and the table of results."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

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
from .association import associate
from .inflation import PValues
from .mixed.covariance import GENOME, GROUPS, RELATIVES
from .mixed.model import MixedModel
from .mixed.panel import FEWEST_VARIANTS, Panel, draw_panels
from .mixed.structure import Structure
from .null_model import NullModel

log = logging.getLogger(__name__)

_DIGITS = 6
_FEWEST_PEOPLE = 50  # beyond the number of covariates
_PLAIN = "So the test is a plain regression, which relatives and ancestry inflate."

Write = Callable[[pl.DataFrame], None]


@dataclass(frozen=True)
class Scan:
    """The tests of one trait. Its summary statistics and every variant's outcome are written in parts."""

    null: NullModel
    mixed: MixedModel | None
    write: Write
    write_outcomes: Write
    p_values: PValues = field(default_factory=PValues)

    @property
    def method(self) -> str:
        kind = "logistic" if self.null.is_binary else "linear"
        return f"{kind} mixed model" if self.mixed else f"{kind} regression"

    def test(self, block: Block, maf: float) -> pl.DataFrame:
        if self.mixed:
            results = self.mixed.associate(block.variants, block.dosages, self.null.people, maf=maf)
        else:
            results = associate(self.null.regression, block.dosages, self.null.people, maf=maf)
        return block.variants.drop("af").hstack(results)

    def record(self, tests: Iterable[pl.DataFrame], cohort: Cohort) -> Iterator[None]:
        """Write the `tests`, with a pause after each part."""
        counts = Counter[str]()

        def results() -> Iterator[pl.DataFrame]:
            for table in in_chunks(tests):
                table = table.with_columns(status=pl.coalesce("problem", "status", pl.lit(KEPT)))
                counts.update(count_outcomes(table["status"]))
                self.write_outcomes(table.select("variant", "status"))
                tested = table.filter(status=KEPT).with_columns(
                    pl.col("beta", "standard_error", "af").round_sig_figs(_DIGITS),
                    pl.col("neg_log_10_p_value").abs().round(_DIGITS),
                    pl.col("n").round(1),
                    pl.col("info").fill_nan(None),
                )
                self.p_values.add(tested["neg_log_10_p_value"])
                yield to_ssf(tested, lambda: cohort.human).with_columns(tested["model"])

        for part in deal(results(), hash_people(cohort.samples.select("IID")[self.null.people])):
            self.write(part)
            yield
        report(counts, f"{self.null.trait}: variants")
        if not counts[KEPT]:
            problem = f"No variant of {cohort.name} could be tested against {self.null.trait}."
            raise UserError(f"{problem} The reasons are counted above.")

    def summary(self) -> pl.DataFrame:
        """One row, which is also logged."""
        trait, p_values = self.null.trait, self.p_values
        inflation = f"λ = {p_values.inflation:.2f}"
        shares = self.mixed.variances / self.mixed.variances.sum() if self.mixed else [None] * 4
        if not p_values.are_inflated:
            log.info("Genomic inflation for %s: %s.", trait, inflation)
        elif not self.mixed or self.mixed.regions.lone or self.mixed.is_plain:
            cure = "Unless the trait has many true effects here, " + (
                "look for batches among the people."
                if self.mixed and not self.mixed.regions.lone
                else "use the mixed model, with variants of all chromosomes."
            )
            log.warning("The tests of %s are inflated: %s, where chance gives 1. %s", trait, inflation, cure)
        else:
            log.info(
                "Genomic inflation for %s: %s. The model allows for relatives and ancestry, but a heritable "
                "trait's many true effects raise λ too, the more so where LD is long.", trait, inflation,
            )  # fmt: skip
        row = {
            "trait": trait,
            "method": self.method.replace(" ", "_"),
            "people": len(self.null.people),
            "variants": len(p_values),
            "lambda": round(p_values.inflation, 3),
            "genome_share": shares[GENOME],
            "groups_share": shares[GROUPS],
            "relatives_share": shares[RELATIVES],
        }
        return pl.DataFrame([row]).with_columns(pl.col("^.*_share$").cast(pl.Float64).round(3))


def fit_mixed_models(
    nulls: Sequence[NullModel], cohort: Cohort, relatedness: Cohort | None
) -> list[MixedModel | None]:
    """On the variants of `relatedness`, or else of `cohort`. None where none can or need be fitted.

    Those are read once, and traits of the same people share a panel and its structure.
    """
    alike: dict[bytes, list[NullModel]] = {}
    for null in nulls:
        if len(null.people) < _FEWEST_PEOPLE + null.regression.design.width:
            log.info("%s: %d people are too few for a mixed model. %s", null.trait, len(null.people), _PLAIN)
        else:
            alike.setdefault(null.people.tobytes(), []).append(null)
    source = relatedness or cohort
    models: dict[str, MixedModel | None] = {}
    ids = [cohort.samples["IID"][group[0].people] for group in alike.values()]
    places = [_places(own, source) for own in ids]
    panels = draw_panels(source.blocks(packed=True, calls=True), places, cohort.threads) if alike else []
    for group, own, panel in zip(alike.values(), ids, panels, strict=True):
        traits = ", ".join(null.trait for null in group)
        if not panel:
            log.warning(
                "%s: a mixed model needs %d common autosomal variants across the genome, which %s lacks. %s "
                "Give such genotypes with --relatedness.", traits, FEWEST_VARIANTS, source.name, _PLAIN,
            )  # fmt: skip
            continue
        if panel.regions.lone:
            log.warning(
                "%s: only chromosome %s shows relatedness, so segments of it are left out in turn, and "
                "relatives may still inflate the tests. Give the other chromosomes too, or with "
                "--relatedness.", traits, panel.regions.lone,
            )  # fmt: skip
        ranks = own.rank("ordinal").to_numpy() - 1
        structure = Structure.find(panel, ranks)
        models |= {null.trait: _fit_mixed_model(null, panel, structure, ranks) for null in group}
    return [models.get(null.trait) for null in nulls]


def _fit_mixed_model(
    null: NullModel, panel: Panel, structure: Structure, ranks: np.ndarray
) -> MixedModel | None:
    n_axes = structure.axes.shape[1]
    model = MixedModel(null.with_covariates(structure.axes), panel, structure, ranks)
    if model.is_plain and not (null.is_binary or n_axes):
        log.info("People with like genomes are no more alike in %s, so no mixed model is needed.", null.trait)
        return None
    shares = (100 * model.variances / model.variances.sum())[[GENOME, GROUPS, RELATIVES]]
    log.info(
        "%s: beyond the covariates and %d axes of ancestry, %s variants explain %.0f%% of the variance, "
        "groups %.0f%% and close kinship %.0f%%.", null.trait, n_axes, f"{len(panel):,}", *shares,
    )  # fmt: skip
    return model


def scan_genome(cohort: Cohort, scans: Sequence[Scan], *, maf: float) -> None:
    """Test each variant against each trait, in one pass."""
    for scan in scans:
        log.info("%s: testing %s people by %s.", scan.null.trait, f"{len(scan.null.people):,}", scan.method)
    blocks = cohort.blocks(calls=True)
    tests = ordered_map(lambda block: [scan.test(block, maf) for scan in scans], blocks, cohort.threads)
    records = [scan.record(own, cohort) for scan, own in zip(scans, _unzip(tests, len(scans)), strict=True)]
    for _ in zip_longest(*records):  # in turns, so that no trait's tests pile up
        pass


def _unzip(rows: Iterator[list[pl.DataFrame]], width: int) -> list[Iterator[pl.DataFrame]]:
    """An iterator for each column. It holds an item only until it is taken, where `tee` keeps dozens."""
    queues: list[deque[pl.DataFrame]] = [deque() for _ in range(width)]

    def column(own: deque[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        while True:
            if not own:
                if (row := next(rows, None)) is None:
                    return
                for queue, item in zip(queues, row, strict=True):
                    queue.append(item)
            yield own.popleft()

    return [column(queue) for queue in queues]


def _places(ids: pl.Series, cohort: Cohort) -> np.ndarray:
    places = ids.replace_strict(cohort.ids, range(len(cohort.ids)), default=None)
    if len(absent := ids.filter(places.is_null())):
        raise UserError(
            f"{cohort.name} lacks {len(absent):,} of the people to test ({examples(absent)}), so their "
            "relatedness is unknown. Leave them out with --keep."
        )
    return places.to_numpy()
