"""Steadfit's models as scikit-learn estimators. Only this module imports scikit-learn."""

import warnings
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any, Self

import numpy as np

import steadfit as sf
from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import install_hint
from steadfit.data.inputs import as_design, is_frame
from steadfit.data.pairing import check_paired
from steadfit.losses import AnyPenalty, as_loss, as_penalty
from steadfit.models.base import warn_of_rows
from steadfit.solvers import as_solver

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(f"The estimators need scikit-learn: {install_hint('sklearn')}.") from error

__all__ = ["AutoRegressor", "FormulaRegressor", "KNNRegressor", "LinearRegressor"]

PARTS: dict[str, Callable[[str], Any]] = {"loss": as_loss, "solver": as_solver, "penalty": as_penalty}
UNSETTLED = "it depends on columns whose effects the training data cannot tell apart"


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def set_params(self, **params: Any) -> Self:
        """Names such as `loss__delta` or `penalty__strength` reach inside that setting, in a copy of it."""
        super().set_params(**{name: value for name, value in params.items() if "__" not in name})
        inside: dict[str, dict[str, Any]] = {}
        for name, value in params.items():
            owner, nested, setting = name.partition("__")
            if nested:
                inside.setdefault(owner, {})[setting] = value
        for owner, settings in inside.items():
            super().set_params(**{owner: _changed(owner, self.get_params().get(owner), settings)})
        return self

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        """Steadfit checks values in its first pass, so plain arrays skip `validate_data` and its cost."""
        check_paired(X=X, y=y, sample_weight=sample_weight)
        if _is_ready(X, 2) and _is_ready(y, 1):
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            X, y = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False, y_numeric=True)
        # In scikit-learn one number stands for every row.
        return X, y, np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight

    def _new_data(self, X: Any) -> Any:
        is_like_training = _is_ready(X, 2) and X.shape[1] == getattr(self, "n_features_in_", None)
        if is_like_training and not hasattr(self, "feature_names_in_") and np.isfinite(X).all():
            return X
        check_is_fitted(self)
        return validate_data(self, X, reset=False, accept_sparse="csr")


def _changed(name: str, part: Any, settings: dict[str, Any]) -> Any:
    if isinstance(part, str) and name in PARTS:
        part = PARTS[name](part)
    known = [field.name for field in fields(part) if field.init] if is_dataclass(part) else []
    if unknown := [setting for setting in settings if setting not in known]:
        raise UsageError(
            f"Cannot set {name}__{unknown[0]}: {name} is {part!r}, which has "
            f"{'the settings ' + ', '.join(known) if known else 'no settings'}."
        )
    return replace(part, **settings)


def _checked(fit: sf.Fit) -> sf.Fit:
    if fit.status not in (sf.Status.CONVERGED, sf.Status.ON_GRID):
        warnings.warn(f"Not converged: {fit.status}. {fit.message}", ConvergenceWarning, stacklevel=3)
    return fit


def _is_ready(values: Any, ndim: int) -> bool:
    return type(values) is np.ndarray and values.ndim == ndim and values.dtype.kind == "f" and values.size > 0


class LinearRegressor(_Regressor):
    """`steadfit.fit` as an estimator. It keeps the answer, and nothing of the training data.

    Parameters
    ----------
    loss : "mse", "mae", "huber", "mm" or a `steadfit.Loss`
    solver : None for the exact fit, "gd", "sgd", "grid" or a solver such as `steadfit.GradientDescent()`
    fit_intercept : bool
    penalty : None, "ridge", "lasso", "elasticnet" or such as `steadfit.Lasso(0.1)`

    Attributes
    ----------
    coef_, intercept_, objective_, converged_, status_
        As in `steadfit.Fit`.
    loss_ : the loss with whatever was tuned filled in, such as Huber's delta
    penalty_ : the penalty with its strength
    """

    def __init__(
        self,
        loss: str | sf.Loss = "mse",
        solver: str | sf.Solver | None = None,
        *,
        fit_intercept: bool = True,
        penalty: str | AnyPenalty | None = None,
    ) -> None:
        self.loss, self.solver, self.fit_intercept, self.penalty = loss, solver, fit_intercept, penalty

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._training_data(X, y, sample_weight)
        settings: dict[str, Any] = {"loss": self.loss, "solver": self.solver, "penalty": self.penalty}
        fit = _checked(sf.fit(X, y, weights=weights, intercept=self.fit_intercept, **settings))
        self.penalty_ = fit.penalty
        self.coef_, self.intercept_, self.loss_ = fit.coef.copy(), fit.intercept, fit.loss
        self.objective_, self.converged_, self.status_ = fit.objective, fit.converged, fit.status
        self._estimability = fit.figures.estimability if fit.aliased else None
        return self

    def predict(self, X: Any) -> Floats:
        X = self._new_data(X)
        if self._estimability:  # every row gets a number, as scikit-learn expects
            rows = np.flatnonzero(self._estimability.unknown(as_design(X))).tolist()
            warn_of_rows(X.shape[0], {}, dict.fromkeys(rows, UNSETTLED), stacklevel=3)
        predictions: Floats = X @ self.coef_ + self.intercept_
        return predictions


class _TableRegressor(_Regressor):
    """X may be a frame with text, dates and blanks, which Steadfit reads by itself."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = False, True
        return tags

    def _checked_input(self, X: Any, reset: bool) -> Any:
        return validate_data(
            self, X, reset=reset, skip_check_array=is_frame(X), ensure_all_finite="allow-nan"
        )

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
        check_paired(X=X, y=y, sample_weight=sample_weight)
        X = self._checked_input(X, reset=True)
        y = column_or_1d(y, dtype=np.float64, warn=True)
        return X, y, np.full(len(y), sample_weight) if np.isscalar(sample_weight) else sample_weight

    def _keep(self, fit: sf.Fit) -> Self:
        self.model_, self.formula_ = fit.without_rows(), fit.formula
        self.coef_, self.intercept_ = fit.coef.copy(), fit.intercept
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self.model_.predict(self._checked_input(X, reset=False))


class FormulaRegressor(_TableRegressor):
    """`steadfit.fit` with a formula. Blanks are filled.

    Parameters
    ----------
    formula : such as "log(y) ~ s(area) + zone". An array's columns are x0, x1 and so on.
        The name on the left stands for `y`, and may be left out.
    loss, penalty : as for `LinearRegressor`

    Attributes
    ----------
    model_ : the `steadfit.Fit`, without its training rows
    formula_, coef_, intercept_ : as in that
    """

    def __init__(
        self, formula: str = "y ~ .", loss: str | sf.Loss = "mse", *, penalty: str | AnyPenalty | None = None
    ) -> None:
        self.formula, self.loss, self.penalty = formula, loss, penalty

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._training_data(X, y, sample_weight)
        settings: dict[str, Any] = {"formula": self.formula, "loss": self.loss, "penalty": self.penalty}
        return self._keep(_checked(sf.fit(X, y, weights=weights, blanks="fill", **settings)))


class AutoRegressor(_TableRegressor):
    """`steadfit.auto` as an estimator.

    Parameters
    ----------
    loss : None to have it chosen, "mse" for the mean, or another loss

    Attributes
    ----------
    model_ : the `steadfit.Fit`, without its training rows
    formula_, coef_, intercept_ : as in that
    """

    def __init__(self, loss: str | sf.Loss | None = None) -> None:
        self.loss = loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._training_data(X, y, sample_weight)
        return self._keep(_checked(sf.auto(X, y, loss=self.loss, weights=weights)))


class KNNRegressor(_Regressor):
    """`steadfit.knn` as an estimator.

    Parameters
    ----------
    k : int, or None to choose it by leave-one-out loss
    max_k : the largest k tried
    scale : whether columns are scaled to unit deviation first
    weighting : "uniform", or "distance" to weigh neighbours by 1 / distance
    loss : the leave-one-out loss that chooses k

    Attributes
    ----------
    k_ : the k in use
    model_ : the `steadfit.KNN`, which holds the training rows
    """

    def __init__(
        self,
        k: int | None = None,
        *,
        max_k: int = 200,
        scale: bool = True,
        weighting: str = "uniform",
        loss: str | sf.Loss = "mse",
    ) -> None:
        self.k, self.max_k, self.scale, self.weighting, self.loss = k, max_k, scale, weighting, loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._training_data(X, y, sample_weight)
        if len(y) == 1 and weights is None and self.k not in (None, 1):  # in the words scikit-learn expects
            raise DataError(f"k is {self.k}, but the data has only 1 sample.")
        model = sf.knn(
            X, y, self.k, self.max_k, self.scale, weights=weights, weighting=self.weighting, loss=self.loss
        )
        self.model_, self.k_ = replace(model, dataset=None), model.k  # the model has its own copy of the rows
        return self

    def predict(self, X: Any) -> Floats:
        design = as_design(self._new_data(X)).as_float()
        return self.model_.predict_design(design)
