"""What a biobank adds to a study: several traits per person, and dates of diagnosis."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl

from ..base.tables.text import write_tsv

_CAUSAL_SHARE = 1 / 3  # of the common variants
_COMMON = 0.05
# Each trait's genetic correlation with the first, and the share of people in whom it is known.
_TRAITS = {"plentiful": (1.0, 1.0), "scarce": (0.8, 0.08), "disease": (0.6, 0.8), "unrelated": (0.0, 0.9)}
_PREVALENCE = 0.3
_WEIBULL_AGE, _WEIBULL_SHAPE = 80, 5  # the cumulative baseline hazard is (age / 80)⁵
_MALE_LOG_HAZARD = 0.3
_ENTRY_AGES, _FOLLOW_UP_YEARS = (30, 65), (1, 30)


@dataclass(frozen=True)
class Biobank:
    """Both cohorts, one after the other, in whom further traits are planted."""

    people: pl.DataFrame  # FID, IID, sex, ancestry, and `split`, which is null in the second cohort
    counts: np.ndarray  # of ALT, variants × people
    variants: pl.DataFrame
    population: np.ndarray  # the same counts in a large sample, on which effects are scaled
    heritability: float

    def plant(self, rng: np.random.Generator, correlations: np.ndarray) -> tuple[pl.DataFrame, ...]:
        """Additive genetic values with these correlations, and the heritability as their variance.

        Returns the causal variants, their effects per ALT allele and the people's values.
        """
        af = self.population.mean(axis=1) / 2
        common = np.flatnonzero(np.minimum(af, 1 - af) > _COMMON)
        rows = np.sort(rng.choice(common, int(len(common) * _CAUSAL_SHARE), replace=False))
        effects = rng.laplace(size=(len(correlations), len(rows)))
        drawn = np.atleast_2d(np.cov(effects.astype(np.float32) @ self.population[rows]))
        effects = np.linalg.cholesky(correlations) @ np.linalg.solve(np.linalg.cholesky(drawn), effects)
        effects *= np.sqrt(self.heritability)
        values = effects.astype(np.float32) @ self.counts[rows] - effects @ (2 * af[rows, None])
        causal = self.variants[rows].select("patch", "variant")
        return causal, pl.DataFrame(effects.T.round(6), orient="row"), pl.DataFrame(values.T, orient="row")

    def write(
        self, folder: Path, phenotypes: pl.DataFrame, truth: pl.DataFrame, values: pl.DataFrame
    ) -> None:
        """The tables of one folder. `phenotypes` and `values` have a row for each of `people`."""
        folder.mkdir()
        table = self.people.with_columns(phenotypes)
        is_first = pl.col("split").is_not_null()
        write_tsv(table.filter(is_first), folder / "phenotypes.tsv")
        write_tsv(table.filter(~is_first).drop("split"), folder / "second_phenotypes.tsv")
        write_tsv(truth, folder / "truth.tsv")
        write_tsv(values.select(self.people["IID"], pl.all().round(4)), folder / "genetic_values.tsv")


def write_traits(folder: Path, rng: np.random.Generator, biobank: Biobank) -> None:
    """Three quantities and a disease, which share effects only through the first."""
    loadings, known = np.array(list(_TRAITS.values())).T
    correlations = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    causal, effects, values = biobank.plant(rng, correlations)
    effects.columns = values.columns = list(_TRAITS)
    measured = values.to_numpy() + rng.normal(0, np.sqrt(1 - biobank.heritability), values.shape)
    measured[rng.random(values.shape) >= known] = np.nan
    is_case = pl.col("disease") > NormalDist().inv_cdf(1 - _PREVALENCE)
    phenotypes = pl.DataFrame(measured.round(4), list(_TRAITS), orient="row").fill_nan(None)
    biobank.write(folder, phenotypes.with_columns(is_case.cast(pl.Int8)), causal.hstack(effects), values)
    pairs = [
        {"first": first, "second": second, "correlation": round(correlations[i, j], 4)}
        for (i, first), (j, second) in combinations(enumerate(_TRAITS), 2)
    ]
    write_tsv(pl.DataFrame(pairs), folder / "correlations.tsv")


def write_onset(folder: Path, rng: np.random.Generator, biobank: Biobank) -> None:
    """A disease with proportional hazards. People enter free of it, and are followed for unequal times."""
    causal, effects, values = biobank.plant(rng, np.eye(1))
    effects.columns, values.columns = ["effect"], ["genetic_value"]
    n_people, is_male = len(values), biobank.people["sex"].to_numpy() == 1
    ratio = np.exp(values["genetic_value"].to_numpy() + _MALE_LOG_HAZARD * is_male)
    entry = rng.uniform(*_ENTRY_AGES, n_people).round(1)
    hazard_at_onset = (entry / _WEIBULL_AGE) ** _WEIBULL_SHAPE + rng.exponential(size=n_people) / ratio
    onset = _WEIBULL_AGE * hazard_at_onset ** (1 / _WEIBULL_SHAPE)
    last_seen = entry + rng.uniform(*_FOLLOW_UP_YEARS, n_people)
    phenotypes = pl.DataFrame(
        {
            "status": (onset <= last_seen).astype(np.int8),
            "age": np.ceil(10 * np.minimum(onset, last_seen)) / 10,
            "entry_age": entry,
        }
    )
    biobank.write(folder, phenotypes, causal.hstack(effects), values)
