"""From p-values to |z| and back, and how far a file's columns agree on it, given how they were rounded."""

import math
from functools import cache

import numpy as np

from ..base.records import record
from .fields import EFFECTS, RATIOS, Columns, first_of
from .preview import Preview

Z_95 = 1.959963984540054
_LOWEST_P = 1e-15  # R and others print one bound for all p-values below this or less
_LARGEST_EXACT = 30  # beyond this z, a short series is as good as erfc, which soon underflows


def neg_log_10_p(z: np.ndarray) -> np.ndarray:
    from scipy.special import log_ndtr

    return np.abs(log_ndtr(-np.abs(z)) + math.log(2)) / math.log(10)


def z_of(neg_log_10_p: np.ndarray) -> np.ndarray:
    """|z| to six digits, from a table, which spares most commands the time that scipy takes to load."""
    z, logs = _table()
    return np.interp(neg_log_10_p, logs, z)


@cache
def _table() -> tuple[np.ndarray, np.ndarray]:
    near = np.r_[0, np.geomspace(1e-3, _LARGEST_EXACT, 6000)]
    far = np.geomspace(_LARGEST_EXACT + 0.1, 1e5, 5000)
    exact = -np.log([math.erfc(z / math.sqrt(2)) for z in near.tolist()])
    series = far**2 / 2 + np.log(far * math.sqrt(math.pi / 2)) + far**-2
    return np.r_[near, far], np.r_[exact, series] / math.log(10)


@record()
class ZRange:
    """The least and the most that each row's |z| can be: NaN if it has none, and -1 if it is impossible."""

    low: np.ndarray
    high: np.ndarray


@record()
class Agreement:
    rows: int  # that can be compared
    close: float  # the share of them that is equal but for rounding
    far: float  # the share that no other test or correction of the same effect would explain

    @property
    def holds(self) -> bool:
        return self.close >= 0.8

    @property
    def fails(self) -> bool:
        """Two unrelated tests are far apart in a quarter of their rows. A few rows must show more."""
        return self.far > 0.5 or (self.rows >= 30 and self.far > 0.15)


@np.errstate(all="ignore")
def compare(first: ZRange | None, second: ZRange | None, degrees: float | None = None) -> Agreement:
    """With `degrees`, `second` may be a t statistic, which exceeds the z of its p-value."""
    if first is None or second is None or not (both := ~np.isnan(first.low + second.low)).any():
        return Agreement(0, 0, 0)
    larger, smaller = np.maximum(first.low, second.low)[both], np.minimum(first.high, second.high)[both]
    impossible = smaller < 0
    close = (larger <= 1.05 * smaller + 0.05) & ~impossible
    if degrees:
        larger = np.maximum(first.low, np.sqrt(degrees * np.log1p(second.low**2 / degrees)))[both]
    far = ((larger > smaller + 1) & (larger > 1.5 * smaller)) & ~impossible
    return Agreement(len(close), float(close.mean()), float(far.mean()))


@np.errstate(all="ignore")
def range_of_wald(preview: Preview, columns: Columns) -> ZRange | None:
    """From the effect and its standard error or interval."""
    if (field := first_of(EFFECTS, columns)) is None:
        return None
    is_ratio = field in RATIOS
    effect = preview.numbers(columns[field])
    fewest = 1 if is_ratio else 2  # papers give ratios as 1.1 (1.0 to 1.2)
    low, high = _bounds(effect, fewest)
    if "standard_error" in columns:
        least, most = _bounds(preview.numbers(columns["standard_error"]))
    elif "ratio_standard_error" in columns and is_ratio:
        least, most = (bound / effect for bound in _bounds(preview.numbers(columns["ratio_standard_error"])))
    elif "ci_lower" in columns and "ci_upper" in columns:
        scale = np.log if is_ratio else np.positive
        lower, upper = (
            [scale(b) for b in _bounds(preview.numbers(columns[f]), fewest)] for f in ("ci_lower", "ci_upper")
        )
        inside = np.where((lower[0] <= scale(high)) & (scale(low) <= upper[1]), 1 / (2 * Z_95), np.nan)
        least, most = (upper[0] - lower[1]) * inside, (upper[1] - lower[0]) * inside
    else:
        return None
    if is_ratio:
        low, high = np.log(low.clip(0)), np.log(high.clip(0))
    smallest, largest = np.maximum(low, -high).clip(0), np.maximum(-low, high)
    known = np.where(most > 0, 1, np.nan)
    z = ZRange(smallest / most * known, largest / least.clip(0) * known)
    return _ruling_out(z, (effect < 0) & is_ratio)


@np.errstate(all="ignore")
def range_of_test(preview: Preview, field: str, name: str) -> ZRange:
    """From a p-value in any form, a z score or a χ²."""
    values = preview.numbers(name, field)
    if field == "p_value":
        low, high = _bounds(values)
        floor = np.nanmin(values, initial=1, where=values > 0)
        is_bound = (values <= 1e-300) | ((values == floor) & (floor < _LOWEST_P))
        logs = np.where(values == 0, 0, -np.log10(high)), np.where(is_bound, np.inf, -np.log10(low.clip(0)))
        return _ruling_out(ZRange(*map(z_of, logs)), (values < 0) | (values > 1))
    low, high = _bounds(np.where(np.isfinite(values), abs(values), np.nan))
    if field in ("z", "chi_square"):
        power = 1 if field == "z" else 0.5
        return ZRange(low.clip(0) ** power, high**power)
    unit = math.log(10) if field == "ln_p_value" else 1
    return _ruling_out(
        ZRange(z_of(low / unit), z_of(high / unit)), (values < 0) & (field == "neg_log_10_p_value")
    )


def _ruling_out(z: ZRange, impossible: np.ndarray) -> ZRange:
    return ZRange(np.where(impossible, -1, z.low), np.where(impossible, -1, z.high))


def _bounds(values: np.ndarray, fewest: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """What the values may have been before rounding to a fixed number of decimals, `fewest` or more."""
    finite = values[np.isfinite(values)]
    decimals = next(
        (n for n in range(fewest, 9) if np.allclose(finite.round(n), finite, rtol=1e-12, atol=0)), None
    )
    step = 0 if decimals is None else 0.5 / 10**decimals
    return values - step, values + step
