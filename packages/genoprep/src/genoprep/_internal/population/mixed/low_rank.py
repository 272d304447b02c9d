"""A covariance as noise plus a matrix of low rank (Nyström's), which makes it quick to invert."""

import numpy as np


class LowRank:
    def __init__(self, basis: np.ndarray, image: np.ndarray) -> None:
        """Stands for the matrix that takes `basis` to `image`."""
        self._image, exact = image, image.astype(np.float64)
        self._within, self._gram = basis.T.astype(np.float64) @ exact, exact.T @ exact
        self._jitter = (1e-5 * np.abs(self._within).max(initial=0) + 1e-12) * np.eye(len(self._gram))

    def directions(self, noise: float, seen_from: np.ndarray | None = None) -> np.ndarray:
        """B, where (I − BBᵀ) / `noise` inverts the covariance; or gᵀB for the columns g of `seen_from`."""
        root = np.linalg.cholesky(self._gram + noise * self._within + self._jitter)
        image = self._image if seen_from is None else seen_from.T @ self._image
        return image @ np.linalg.inv(root).T.astype(np.float32)
