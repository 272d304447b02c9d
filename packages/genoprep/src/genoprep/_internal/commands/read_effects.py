"""`genoprep.read_effects`."""

from collections.abc import Mapping

import polars as pl

from ..base.arguments import checks_arguments
from ..base.people.gwas_people import with_gwas_people
from ..base.sources import TableLike, as_source
from ..effects import load_effects
from ..effects.ssf import SSF_NAMES, with_alleles_as_stated
from ..genome.outcomes import KEPT


@checks_arguments
def read_effects(file: TableLike, *, columns: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Read summary statistics, a scoring file or a variant list, whichever program wrote it.

    Args:
        columns: Columns of `file`, by their GWAS-SSF names, where they are not recognised.

    Returns:
        A row for each of its rows, in GWAS-SSF's columns, which are null where it lacks them. `status` is
        `kept`, or the reason why the row is of no use. What the file says as a whole goes along in further
        columns, so that later steps check the table as they would the file: `ref_allele`, `effect_weight`,
        `genome_build`, `gwas_people`, and `effect_allele_assumed` for a bare A1.
    """
    effects = load_effects(as_source(file, "file"), columns=columns)
    effects.warn_if_by_custom()
    variants = effects.as_human(effects.variants) if effects.human else effects.variants
    variants = variants.with_columns(p_value=10 ** -pl.col("neg_log_10_p_value"))
    table = variants.select(**SSF_NAMES, status=pl.col("status").fill_null(KEPT))
    facts = {"genome_build": effects.layout.build, "effect_allele_assumed": effects.layout.by_custom}
    states_ref = variants["effect_is_ref"].count() > 0
    table = with_alleles_as_stated(table, variants, effects.layout, states_ref=states_ref)
    table = table.with_columns(**{name: pl.lit(fact) for name, fact in facts.items() if fact})
    return with_gwas_people(table, effects.gwas_people)
