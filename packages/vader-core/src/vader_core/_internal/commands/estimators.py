"""`vader_core.sklearn`."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from ..base.errors import UserError
from ..base.people.joining import CASE_WORDS
from ..data.arrays import ROUNDING, check_columns, names_variants
from ..data.dataset import WINDOW_KB, Dataset
from ..data.split import random_split
from ..data.traits import sigmoid
from ..models.fitting import fit_model
from ..models.method import Job
from ..models.vader import VaderMethod
from ..network.world import joined

log = logging.getLogger(__name__)

_MOST_PATCHES = 256  # for columns without a place


class _InvalidError(UserError, ValueError):
    """scikit-learn's callers expect a ValueError."""


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        variants: Sequence[str] | None = None,
        preset: str = "auto",
        epochs: int | None = None,
        settings: Mapping[str, Any] | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.variants, self.preset, self.epochs, self.settings = variants, preset, epochs, settings
        self.device, self.random_state = device, random_state

    def darth(self, X: ArrayLike, *, protective: bool = False) -> pl.DataFrame:
        """Each patch's DARTH score, with a row for each row of `X`."""
        data = self._new_people(X)
        return self.model_.darth(data, protective=protective, device=self.device).drop("IID")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, dosages: np.ndarray, values: np.ndarray, *, quantitative: bool) -> Self:
        seed: Any = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        changes = {"seed": seed, **({} if self.epochs is None else {"epochs": self.epochs})}
        with _as_value_error(), joined(self.device) as world:
            method = VaderMethod(self.preset, **changes | dict(self.settings or {}))
            self._describe_columns(dosages)
            data = self._dataset(dosages)
            split = random_split(values, quantitative, method.seed, data)
            self.model_ = fit_model(method, Job(data, split, world))
        self.model_.people = self.model_.people.clear()  # row numbers are nobody's IDs
        return self

    def _describe_columns(self, dosages: np.ndarray) -> None:
        columns = list(getattr(self, "feature_names_in_", []))
        if self.variants is not None:
            check_columns(columns, self.variants)
        named = columns if self.variants is None and names_variants(columns) else self.variants
        self.variants_, self.scaler_ = _unplaced(self.n_features_in_) if named is None else named, None
        if _is_scaled(dosages):
            if named is not None:
                raise UserError(
                    "X seems to be scaled, but named variants need their dosages. Leave out the scaler."
                )
            log.warning("X does not hold dosages, so each column's range in training is mapped onto 0 to 2.")
            self.scaler_ = MinMaxScaler((0, 2), clip=True).fit(dosages)

    def _dataset(self, dosages: np.ndarray) -> Dataset:
        dosages = self.scaler_.transform(dosages) if self.scaler_ else dosages
        with _as_value_error():
            return Dataset.from_arrays(
                dosages, variants=self.variants_, ids=list(map(str, range(len(dosages))))
            )

    def _new_people(self, X: ArrayLike) -> Dataset:
        check_is_fitted(self, "model_")
        return self._dataset(validate_data(self, X, reset=False, ensure_all_finite="allow-nan"))

    def _scores(self, X: ArrayLike) -> np.ndarray:
        data = self._new_people(X)
        with joined(self.device) as world:
            return self.model_.predictor(world.device).score_people(data, world)


def _unplaced(count: int) -> list[str]:
    """Names on chromosome 0, which put neighbouring columns in one patch."""
    size = math.ceil(count / _MOST_PATCHES)
    return [f"0:{i // size * 1000 * WINDOW_KB + i % size + 1}:REF:ALT" for i in range(count)]


def _is_scaled(values: np.ndarray) -> bool:
    """Whether some columns leave 0 to 2, and none only by whole numbers, as a code for missing would."""
    outside = (values < -ROUNDING) | (values > 2 + ROUNDING)
    return bool(outside.any() and (outside.any(axis=0) == (outside & (values % 1 != 0)).any(axis=0)).all())


@contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise _InvalidError(str(error)) from error


class VaderClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """VADEr for cases and controls. `X` is people × ALT dosages from 0 to 2, with NaN for missing.

    A random fifth of the people given to `fit` validate and calibrate the model, which is then `model_`.
    Columns without names that an earlier step has scaled are mapped back from their range in training.

    Args:
        variants: `CHROM:POS:REF:ALT` for each column, which gives the patches. By default a frame's column
            names, if they are such; otherwise neighbouring columns share a patch, of 256 at most.
        epochs: In place of the preset's.
        settings: Others of `train`, such as `{"learning_rate": 0.003}`.
        random_state: The seed.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """The cases are the later class in sorted order, unless the earlier is `case` or `affected`."""
        dosages, y = validate_data(self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=4)
        check_classification_targets(y)
        if (kind := type_of_target(y)) != "binary":
            raise _InvalidError(f"Only binary classification is supported. The type of the target is {kind}.")
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise _InvalidError("y has only one class. Cases and controls are both needed.")
        self.case_ = 0 if CASE_WORDS.get(str(self.classes_[0]).casefold()) else 1
        return self._fit(dosages, (labels == self.case_).astype(float), quantitative=False)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The calibrated log odds of the second of `classes_`."""
        scores, line = self._scores(X), self.model_.calibration.line
        assert line
        return (line.intercept + line.slope * scores) * (1 if self.case_ else -1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """A column for each of `classes_`. It reflects the share of cases in training: no absolute risk."""
        second = sigmoid(self.decision_function(X))
        return np.column_stack([1 - second, second])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The likelier class."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class VaderRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """VADEr for a quantitative trait. It takes what `VaderClassifier` does."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Every value of `y` counts: none is taken for a code."""
        dosages, y = validate_data(
            self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=6, y_numeric=True
        )
        return self._fit(dosages, np.asarray(y, float), quantitative=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The genetic score, in the trait's units."""
        return self._scores(X)
