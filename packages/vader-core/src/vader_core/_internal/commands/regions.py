"""`vader-core regions`."""

import logging
from collections.abc import Sequence

from ..analysis.darth_table import read_darth
from ..analysis.global_view import Annotations, global_view
from ..analysis.origins import record_behind, with_effects
from ..analysis.scrutiny import Scrutiny
from ..analysis.subsets import PeopleFilter
from ..base.arguments import Coding
from ..base.figures import house_style, save_beside
from ..base.outputs import kinds
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike
from ..data.dataset import DatasetLike, as_dataset
from ..data.results import Result, write_all
from ..models.model import ModelLike

log = logging.getLogger(__name__)


@step(writes=kinds.REGIONS)
def regions(
    darth_file: TableLike,
    *,
    output: StrPath | None = None,
    patches: DatasetLike | None = None,
    sumstats: TableLike | None = None,
    effects: TableLike | None = None,
    genes: TableLike | None = None,
    close_ups: Sequence[str] = (),
    keep: TableLike | None = None,
    pheno: TableLike | None = None,
    trait: str | None = None,
    split_column: str | None = None,
    coding: Coding | None = None,
    missing: Sequence[float | str] = (),
    id_column: str | None = None,
    run: ModelLike | None = None,
    allow_training: bool = False,
    ignore_chance: bool = False,
    force: bool = False,
) -> Result:
    """Rank the patches by mean DARTH, beside GWAS p-values, variant density, a classical score and genes.

    Args:
        patches: These people's genotypes, for variant density and the classical score.
        sumstats: GWAS-SSF summary statistics. Without them the p-values are those of `patches`.
        effects: A table of `variant` and `beta` for the classical score, in place of those of `patches`.
        genes: A GTF, GFF3 or BED file, or a table with the columns of BED.
        close_ups: Regions such as `8:127000000-129000000`, or genes. By default the three leading loci.
        keep: The IDs of the people to describe.
        trait: A column of `pheno`. If the scores are of several traits, it also chooses one.
        split_column: Describe only those whom this column of `pheno` marks `test`.
        run: The run that gave the scores, where they have come without word of it. It says who trained the
            model, and whether it does better than chance.
        allow_training: Test the trait in those whom the model has seen too, who flatter it.
        ignore_chance: Rank and draw the patches even of a run that is no better than chance.

    Returns:
        A row per patch. Its `tables` are these `regions`, `correlations` and, given effects and a trait,
        `classical`: how well the classical score does on DARTH's top patches.
    """
    darth = read_darth(darth_file, trait=trait)
    column = trait if pheno or not (darth.trait or run) else None
    people = PeopleFilter(keep, pheno, column, split_column, coding, missing, id_column)
    data = as_dataset(patches) if patches else None
    annotations = Annotations(with_effects([data]) if data else None, sumstats, effects, genes)
    scrutiny = Scrutiny(record_behind(darth, run, trait), allow_training, ignore_chance)
    subset = people.apply(darth.ids, scrutiny)
    scrutiny = scrutiny.after(scrutiny.test_of(darth.take(subset.rows), column, subset.values))
    scrutiny.warn_of_chance("its regions are neither ranked nor drawn")
    view = global_view(darth, subset, data, annotations, withhold=scrutiny.withholds)
    result = Result.of("regions", **view.tables() | {"regions": scrutiny.noted(view.regions)})
    windows = view.windows(close_ups)
    if output:
        from ..report.figures.patches import global_figures

        with staged(output, force=force) as path, house_style():
            write_all(path, result)
            save_beside(path, **{} if scrutiny.withholds else global_figures(view, windows))
        figures = "" if scrutiny.withholds else ", with figures beside it"
        log.info("Wrote %s for %s people%s.", output, f"{result['people'][0]:,}", figures)
    return result
