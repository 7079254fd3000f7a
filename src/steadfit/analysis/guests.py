"""Contenders that make their own use of the table: the automatic model, formulas and estimators."""

from collections.abc import Iterable, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from steadfit.analysis.auto import auto_fit
from steadfit.analysis.contenders import Contender, Trained
from steadfit.analysis.training import Training, targets
from steadfit.core.errors import DataError, UsageError
from steadfit.core.wording import quote, shortened
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss
from steadfit.models.fitting import fit
from steadfit.models.linear import Fit


def guests(models: Any, sample: Dataset, loss: Loss) -> list[Contender]:
    """`models` is a formula or an estimator, a list of them, or a mapping from their names."""
    if not isinstance(models, Mapping):
        given = models if isinstance(models, Iterable) and not _is_one(models) else [models]
        models = [(each if isinstance(each, str) else type(each).__name__, each) for each in given]
    found = []
    for name, model in models.items() if isinstance(models, Mapping) else models:
        if not _is_one(model):
            raise UsageError(
                f"A model to compare is a formula or a scikit-learn estimator, not {model!r:.60}."
            )
        if isinstance(model, str):  # a mistake in it stops the comparison now
            table = sample.encoded(model)
            if table.encoding.target != sample.encoding.target:
                raise UsageError(f"{quote(model)} does not predict {quote(sample.encoding.target)}.")
            found.append(Contender(shortened(name, 60), "formula", loss, partial(_formula, model)))
        else:
            found.append(Contender(shortened(name, 60), "estimator", loss, _Estimator(model)))
    return found


def automatic(loss: Loss | None, judge: Loss, whole: Dataset | None) -> Contender:
    """All its choices are made on the rows that it trains on.

    `whole` is a table little larger than its sample. To end with that spares a second long fit later.
    """

    def train(judge: Loss, training: Training) -> Trained:
        model = auto_fit(whole if whole and training.final else training.given, loss)
        return _from_values(model, training.scored, {"terms": len(model.encoding.columns)})

    return Contender("Auto", "auto", judge, train)


def _from_values(model: Fit, scored: Dataset, settings: dict[str, float]) -> Trained:
    """For a fit whose terms are not those of the scored rows."""
    design = scored.encoded(model.encoding, learn=False).rows.collect().design
    return Trained(lambda: model.predict_design(design), settings, model)


def _is_one(model: Any) -> bool:
    return isinstance(model, str) or (hasattr(model, "fit") and not isinstance(model, type))


def _formula(formula: str, loss: Loss, training: Training) -> Trained:
    return _from_values(fit(training.given.encoded(formula), loss=loss), training.scored, {})


class _Estimator:
    """It gets the table's own columns if it takes them, and otherwise numbers: filled, with levels as 0/1."""

    def __init__(self, estimator: Any) -> None:
        self.estimator, self.forms = estimator, [_as_frames, _as_numbers]

    def __call__(self, loss: Loss, training: Training) -> Trained:
        from sklearn.base import clone

        weighing = {} if training.rows.w is None else {"sample_weight": training.rows.w}
        try:
            given, scored = self.forms[0](training)
            fitted = clone(self.estimator).fit(given, targets(training.given), **weighing)
            predictions = np.ravel(fitted.predict(scored)).astype(np.float64)
        except (ValueError, TypeError) as error:
            if not (training.final and self.forms[1:]):
                raise DataError(str(error)) from error
            del self.forms[0]
            return self(loss, training)
        return Trained(lambda: predictions, {}, fitted)


def _as_frames(training: Training) -> list[Any]:
    """Of the given rows and the scored ones."""
    if not (training.given.encoding.columns and find_spec("pandas")):
        return _as_numbers(training)
    import pandas as pd

    def frame(rows: Dataset) -> Any:
        columns = zip(rows.encoding.inputs, rows.values.collect().X.T, strict=True)
        return {
            f.name: pd.Categorical.from_codes(x.astype(int), f.levels) if f.levels else x for f, x in columns
        }

    return [pd.DataFrame(frame(rows)) for rows in (training.given, training.scored)]


def _as_numbers(training: Training) -> list[Any]:
    return [training.plain.rows.design.dense(), training.plain.scored_design.dense()]
