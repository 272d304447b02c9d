"""A block of variants through a model: each gets a result, or the reason why it has none."""

import numpy as np
import polars as pl

from ..compute.calls import Calls, Weights
from .regression import MODELS, RIDGE, Design, Fit, Model, ModelOfSums, Sums, take_rows

_CHUNK_GENOTYPES, _CHUNK_PRODUCTS = 2**19, 2**20
_FEWEST_ROWS = 16  # which share the work on the covariates
_LEAST_UNEXPLAINED = 1e-4  # the share of a variant's variance that the covariates must leave
_FEWEST_PACKED, _MOST_MISSING = 32, 0.2  # with fewer variants, or more gaps, it is quicker to unpack
_PROBLEMS = ("no_calls", "monomorphic", "low_maf", "collinear", "not_converged")

_Results = dict[str, np.ndarray]


def associate(
    model: Model, dosages: np.ndarray | Calls, people: np.ndarray | None = None, *, maf: float = 0
) -> pl.DataFrame:
    """Test each row of float32 `dosages`, whose columns `people` are the model's, in ascending order.

    `status` is null for a variant with a result, else the reason.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if results := _from_sums(
            model, dosages, np.arange(dosages.shape[1]) if people is None else people, maf
        ):
            chunks = [results]
        else:
            step = max(_CHUNK_GENOTYPES // dosages.shape[1], _FEWEST_ROWS)
            parts = (np.asarray(dosages[at : at + step]) for at in range(0, max(len(dosages), 1), step))
            if people is not None and len(people) < dosages.shape[1]:
                parts = (part.take(people, 1) for part in parts)
            chunks = [_from_dosages(model, part, maf) for part in parts]
    table = pl.DataFrame({name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]})
    return table.with_columns(
        model=pl.Series([*MODELS, None]).gather(table["model"]),
        status=pl.Series([*_PROBLEMS, None]).gather(table["status"]),
    )


def _from_dosages(model: Model, dosages: np.ndarray, maf: float) -> _Results:
    design, called = model.design, None
    lowest = np.fmin.reduce(dosages, axis=1)
    highest = np.fmax.reduce(dosages, axis=1)
    means = dosages.mean(axis=1)
    if np.isnan(means).any():
        called = (dosages == dosages).astype(np.float32)
        dosages = np.fmax(dosages, np.float32(0))
        means = dosages.sum(axis=1) / called.sum(axis=1)
    genotypes = dosages - means[:, None]
    if called is not None:
        genotypes *= called
    spread = np.vecdot(genotypes, genotypes)
    # Taking out what the covariates explain leaves the variant's coefficient as it is.
    if design.width > 1:
        genotypes -= genotypes @ design.columns.T / np.float32(design.n_people) @ design.columns
    af = means.astype(np.float64) / 2
    failed = _failures(af, lowest == highest, np.vecdot(genotypes, genotypes) / spread, maf)
    rows = ~np.any(failed, axis=0)
    called = None if called is None else take_rows(called, rows)
    return _results(model.fit(take_rows(dosages, rows), take_rows(genotypes, rows), called), af, failed)


def _from_sums(model: Model, calls: np.ndarray | Calls, people: np.ndarray, maf: float) -> _Results | None:
    """The same from packed calls, where the model and the calls suit."""
    if not (isinstance(calls, Calls) and isinstance(model, ModelOfSums) and len(calls) >= _FEWEST_PACKED):
        return None
    ones, twos, missing = calls.counts(people)
    if missing.mean() > _MOST_MISSING * len(people):
        return None
    n = (len(people) - missing).astype(np.float64)
    af, zeros = (ones + 2 * twos) / (2 * n), n - ones - twos
    swap = af > 0.5  # sums of the minor allele lose fewer digits
    minor = np.where(swap, zeros, twos)
    sums = _sums(model.design, model.columns(), calls, people, swap, n, ones + 4.0 * minor)
    spread = ones + 4 * minor - (ones + 2 * minor) ** 2 / n
    failed = _failures(af, np.max([zeros, ones, twos], axis=0) == n, sums.spread / spread, maf)
    rows = ~np.any(failed, axis=0)
    return _results(model.fit_sums(Sums(*(each[rows] for each in sums))), af, failed)


def _sums(
    design: Design,
    columns: np.ndarray,
    calls: Calls,
    people: np.ndarray,
    swap: np.ndarray,
    n: np.ndarray,
    spread: np.ndarray,
) -> Sums:
    """`spread` sums the squares of the calls, those of the other allele where `swap` says so."""
    width = design.width
    terms = np.zeros((calls.n_people, width + columns.shape[1]), np.float32)
    terms[people] = np.hstack([design.columns.T, columns])
    along, products = np.hsplit(calls.times(Weights(terms), swap).astype(np.float64), [width])
    explained = np.vecdot(along, along) / len(people)
    squares = np.full(len(calls), np.sum(columns[:, 0] ** 2, dtype=np.float64))
    if len(gapped := np.flatnonzero(n < len(people))):
        # The covariates are not orthogonal among a variant's called people, so they are regressed out anew.
        exact = terms.astype(np.float64)
        whole, ridge = exact[:, : width + 1].T @ exact, RIDGE * len(people) * np.eye(width)
        for rows in np.array_split(gapped, len(gapped) * whole.size // _CHUNK_PRODUCTS + 1):
            own = whole - calls[rows].missing_products(people, terms, width + 1)
            sides = np.stack([along[rows], own[:, :width, width]], axis=2)
            solved = np.linalg.solve(own[:, :width, :width] + ridge, sides)
            explained[rows], of_first = (solved * sides).sum(axis=1).T
            squares[rows] = own[:, width, width] - of_first
            products[rows] -= np.einsum("vi,vij->vj", solved[:, :, 0], own[:, :width, width:])
    return Sums(n, spread - explained, np.where(swap[:, None], -products, products), squares)


def _failures(af: np.ndarray, constant: np.ndarray, unexplained: np.ndarray, maf: float) -> list[np.ndarray]:
    """For each of the `_PROBLEMS` that show before a fit, which variants have it."""
    is_rare = (np.minimum(af, 1 - af).round(7) <= maf) & (maf > 0)
    return [np.isnan(af), constant, is_rare, unexplained < _LEAST_UNEXPLAINED]


def _results(fit: Fit, af: np.ndarray, failed: list[np.ndarray]) -> _Results:
    results, rows = {}, ~np.any(failed, axis=0)
    for name, values in vars(fit).items():
        results[name] = np.full(len(rows), -1 if name == "model" else np.nan)
        results[name][rows] = values
    failed = [*failed, ~np.isfinite(results["neg_log_10_p_value"])]
    return results | {"af": af, "status": np.select(failed, list(range(len(_PROBLEMS))), -1)}
