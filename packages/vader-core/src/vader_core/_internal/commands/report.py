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
from ..report.outline import Chapter, absent_sections, default_title, sections
from ..report.page import write_page
from ..report.paths import short_paths
from ..report.sections.contents import names_of, recognise_inputs
from ..report.traits import contents_by_trait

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
        trait: A column of `pheno`. If the inputs are of several traits, it also limits the page to that one.
    """
    output = Path(output)
    if output.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is one HTML file, so end its name in .html, not {output.name!r}.")
    if not inputs:
        raise UserError("Name at least one folder or table to report on.")
    given = recognise_inputs(inputs)
    options = Scrutiny(allow_training=allow_training, ignore_chance=ignore_chance)
    known, chapters = Annotations(None, sumstats, effects, genes), []
    for own in contents_by_trait(given, trait):
        column = trait if own.trait is None else own.trait if pheno else None
        people = PeopleFilter(keep, pheno, column, split_column, coding, missing, id_column)
        chapters.append(Chapter(own, people, known, options, close_ups))
    named = {"pheno": pheno, "keep": keep, "sumstats": sumstats, "effects": effects, "genes": genes}
    sources = names_of(given) | {name: [str(as_source(table))] for name, table in named.items() if table}
    short = short_paths(chain(*sources.values()))
    sources = {kind: [short.get(name, name) for name in names] for kind, names in sources.items()}
    with staged(output, force=force) as page, house_style():
        figures = write_page(
            page,
            sections(
                chapters, [run for kind, run in given if kind == "run" and run.traits], person, sumstats
            ),
            title=title or default_title(chapters, person),
            sources=sources,
            absent=absent_sections(sources.keys()),
        )
        write_manifest(figures, "figures", parameters={"person": person, "trait": trait}, inputs=sources)
    log.info("Wrote %s, and its figures as PNG and SVG to %s.", output, output.with_name(figures.name))
