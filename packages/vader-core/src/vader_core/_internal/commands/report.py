"""`vader-core report`."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from ..analysis.global_view import Annotations
from ..analysis.scrutiny import Scrutiny
from ..analysis.subsets import PeopleFilter
from ..base.arguments import Coding
from ..base.errors import UserError
from ..base.figures import house_style
from ..base.outputs import kinds
from ..base.outputs.manifest import write_manifest
from ..base.outputs.staging import staged
from ..base.outputs.step import step
from ..base.sources import StrPath, TableLike, as_source
from ..data.dataset import Dataset
from ..models.model import Model
from ..report.outline import absent_sections, default_title, sections
from ..report.page import write_page
from ..report.paths import short_paths
from ..report.sections.contents import Contents

log = logging.getLogger(__name__)


@step(writes=kinds.REPORT)
def report(
    inputs: Sequence[TableLike | Model | Dataset],
    *,
    output: StrPath,
    person: str | None = None,
    title: str | None = None,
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
    allow_training: bool = False,
    ignore_chance: bool = False,
    force: bool = False,
) -> None:
    """Write one HTML page of `inputs`. Its figures, and the tables that it computes, go to `NAME.figures/`.

    It returns nothing. The arguments from `sumstats` on are those of `regions`.

    Args:
        inputs: In any order, models, datasets and the tables that other functions returned; or the paths
            of those, of a study and of comparisons. Each is recognised by its content.
        person: Start with this person's percentile, risk, coverage and leading regions.
    """
    output = Path(output)
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is one HTML file, so end its name in .html, not {output.name!r}.")
    if not inputs:
        raise UserError("Name at least one folder or table to report on.")
    people = PeopleFilter(keep, pheno, trait, split_column, coding, missing, id_column)
    given = Contents(inputs)
    named = {"pheno": pheno, "keep": keep, "sumstats": sumstats, "effects": effects, "genes": genes}
    sources = given.names() | {name: [str(as_source(table))] for name, table in named.items() if table}
    short = short_paths(chain(*sources.values()))
    sources = {kind: [short.get(name, name) for name in names] for kind, names in sources.items()}
    options = Scrutiny(allow_training=allow_training, ignore_chance=ignore_chance)
    with staged(output, force=force) as page, house_style():
        figures = write_page(
            page,
            sections(given, people, Annotations(None, sumstats, effects, genes), options, person, close_ups),
            title=title or default_title(given.runs, trait, person),
            sources=sources,
            absent=absent_sections(given),
        )
        write_manifest(figures, "figures", parameters={"person": person, "trait": trait}, inputs=sources)
    log.info("Wrote %s, and its figures as PNG and SVG to %s.", output, output.with_name(figures.name))
