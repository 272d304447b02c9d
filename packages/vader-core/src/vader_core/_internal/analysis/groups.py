"""Comparing groups of people: drawing them, and correcting for many comparisons."""

import numpy as np
from scipy.stats import false_discovery_control

FALSE_DISCOVERY_RATE = 0.05


def matched(
    members: np.ndarray, others: np.ndarray, rng: np.random.Generator, most: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Equally many of each, drawn at random: as many as the smaller has, up to `most`."""
    size = min(len(members), len(others), most or len(members))
    return np.sort(rng.choice(members, size, replace=False)), np.sort(rng.choice(others, size, replace=False))


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values. NaN stays, and does not count as a test."""
    q, tested = np.full(len(p), np.nan), ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested])
    return q


def show_q(q: float) -> str:
    """For a message. 0 means that the p-value underflowed."""
    return f"q {q:.2g}" if q else "q < 1e-300"
