"""Files of weights as named scores."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from ..base.errors import InputError, UserError
from ..base.records import record
from ..base.sources import Frame, TableLike, TableSource, as_source
from ..base.threads import ordered_map
from ..effects import Effects, load_effects
from ..effects.choices import SeveralSetsError
from ..effects.terms import BY_COPIES, OTHER_TRAIT, as_terms, by_copies
from ..genome.variants import IDENTITY
from ..genotypes.cohort import Cohort
from ..matching.harmonization import for_matching
from ..matching.lookup import locate
from ..matching.positions import on_build_of
from .kinds import letters
from .shelf import Shelf

MOST_AT_ONCE = 2  # scores that threads work on, since each takes memory
_LONG_BYTES = 2**21  # files that are worth a thread, though their messages then come in any order
_CATEGORIES = ["chrom", "ref", "alt", "status"]

col = pl.col


@record()
class Score:
    name: str
    effects: Effects  # what the file says as a whole, without its rows
    terms: pl.LazyFrame  # `as_terms`, ready for matching but for `as_text`, with `letters` and as `given`


def read_scores(
    weights: Sequence[TableLike], cohort: Cohort, columns: Mapping[str, str] | None, shelf: Shelf
) -> list[Score]:
    """A score for each file, or for each set of weights in a file that has several."""
    if not weights:
        raise UserError("No file of weights was given.")
    sources = [as_source(each, "weights") for each in weights]

    def read(file: tuple[TableSource, str]) -> list[Score]:
        (source, file_name), scores = file, []
        for part, effects in _sets(source, cohort, dict(columns or {})):
            name = f"{file_name}:{part}" if part else file_name
            terms = _terms(effects, cohort, shelf, among_several=bool(part))
            scores.append(Score(name, replace(effects, variants=effects.variants.clear()), terms))
        return scores

    n_long = sum(isinstance(s, Path) and s.is_file() and s.stat().st_size >= _LONG_BYTES for s in sources)
    threads = max(1, min(cohort.threads, n_long, MOST_AT_ONCE))
    files = ordered_map(read, zip(sources, _names(sources), strict=True), threads)
    return _located([score for scores in files for score in scores], cohort)


def _located(scores: list[Score], cohort: Cohort) -> list[Score]:
    """With the cohort's positions for the rows that have only an ID, all sought in one pass."""
    unplaced = (col("chrom").is_null() | col("pos").is_null()) & col("status").is_null()
    ids = pl.concat(score.terms.filter(unplaced).select("id") for score in scores).unique().collect()
    if ids.is_empty():
        return scores
    sought = {"chrom": pl.String, "pos": pl.Int64, "status": pl.String}
    places = locate(ids.with_columns(**{name: pl.lit(None, kind) for name, kind in sought.items()}), cohort)
    places = places.cast({"chrom": pl.Categorical, "status": pl.Categorical})
    placed = {name: pl.coalesce(pl.when(unplaced).then(f"{name}_found"), name) for name in sought}

    def place(terms: pl.LazyFrame) -> pl.LazyFrame:
        terms = terms.join(places.lazy(), on="id", how="left", suffix="_found", maintain_order="left")
        return terms.with_columns(**placed).drop(f"{name}_found" for name in sought)

    return [replace(score, terms=place(score.terms)) for score in scores]


def _names(sources: list[TableSource]) -> list[str]:
    """A file goes by its name, or by its path if another has that name."""
    files = [source for source in sources if not isinstance(source, Frame)]
    for path, times in Counter(files).items():
        if times > 1:
            raise UserError(f"{path} is given {times} times as weights. Give it once.")
    namesakes = Counter(path.name for path in files)
    return [
        f"frame {number}" if isinstance(each, Frame) else str(each) if namesakes[each.name] > 1 else each.name
        for number, each in enumerate(sources, 1)
    ]


def _sets(source: TableSource, cohort: Cohort, columns: dict[str, str]) -> Iterator[tuple[str, Effects]]:
    load = partial(load_effects, source, any_model=True)
    try:
        yield "", on_build_of(cohort, load, columns)
    except SeveralSetsError as several:
        if several.field in columns:
            raise
        for name in several.names:
            yield name, on_build_of(cohort, load, columns | {several.field: name})


def _terms(effects: Effects, cohort: Cohort, shelf: Shelf, *, among_several: bool) -> pl.LazyFrame:
    terms = as_terms(for_matching(effects, cohort).variants)
    weightless = pl.any_horizontal(col(BY_COPIES).is_null())
    if terms.select(weightless.all()).item():
        cure = "Name their columns, as in --column beta=NAME --column effect_allele=NAME."
        raise InputError(effects.path, f"has no weights with an effect allele. {cure}")
    if among_several:  # the others' rows have no weight in this one
        terms = terms.filter(col("status").ne_missing(OTHER_TRAIT), ~weightless)
    terms = terms.cast(dict.fromkeys(_CATEGORIES, pl.Categorical)).with_columns(
        status=pl.coalesce("status", pl.when(weightless).then(pl.lit("no_weight", pl.Categorical))),
        letters=letters(),
        scored=True,
    )
    stated = effects.variants.columns
    terms = terms.drop("standard_error", *(name for name in BY_COPIES if name not in stated))
    given = pl.concat_str(IDENTITY, separator=":", ignore_nulls=True)
    if terms.select(pl.all_horizontal(col(IDENTITY).is_null()).any()).item():
        given = given.replace("", None)
    return shelf.put(terms).with_columns(*by_copies(stated), given=given)
