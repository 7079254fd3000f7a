"""Which of the compared models to recommend, and that model fitted to all the rows."""

from collections.abc import Sequence

import numpy as np

from steadfit.analysis.auto import auto_fit
from steadfit.analysis.leaderboard import CONSTANTS, Entry
from steadfit.analysis.standings import Judge
from steadfit.data.dataset import Dataset
from steadfit.losses import MSE, Loss
from steadfit.models.fitting import fit
from steadfit.models.knn import KNN, knn
from steadfit.models.linear import Fit
from steadfit.terms.syntax import ticked

# Descent is another way to a linear fit, and a scikit-learn estimator is not ours to save.
SIMPLEST_FIRST = ("linear", "formula", "auto", "knn")
SLIGHT, MOST = 0.01, 0.05  # shares of the error that may be given up: for a lead, and for what may be none


def recommend(entries: Sequence[Entry], judge: Judge) -> Entry:
    """The simplest model that is as good as the best, or else the best constant.

    To be within noise of the best is not enough: one wild miss makes any difference look like noise.
    """
    scores = {entry: judge.score(entry.residuals) for entry in entries}
    ranked = sorted(entries, key=lambda entry: np.nan_to_num(scores[entry], nan=np.inf))
    constant = next(entry for entry in ranked if entry.kind in CONSTANTS)
    models = [entry for entry in ranked if entry.kind in SIMPLEST_FIRST]
    useful = [model for model in models if judge.leads(model.residuals, constant.residuals)]
    if not useful:
        return constant

    def is_level(entry: Entry, best: Entry, share: float) -> bool:
        is_near = scores[entry] <= (1 + share) * scores[best] + judge.rounding
        return is_near and not judge.beats(best.residuals, entry.residuals)

    best = useful[0]
    shares = {entry: SLIGHT if judge.leads(best.residuals, entry.residuals) else MOST for entry in useful}
    level = [entry for entry in useful if is_level(entry, best, shares[entry])]
    simplest = min(level, key=lambda entry: SIMPLEST_FIRST.index(entry.kind))
    familiar = (entry for entry in level if entry.kind == "linear" and entry.loss.exact_form == "squared")
    return next((entry for entry in familiar if is_level(entry, simplest, SLIGHT)), simplest)


def on_all_rows(dataset: Dataset, loss: Loss | None, n_rows: int, entry: Entry) -> Fit | KNN:
    """`loss` is the user's, if there is one."""
    if entry.kind in CONSTANTS:
        constant = dataset.encoded(f"{ticked(dataset.encoding.target)} ~ 1")
        return fit(constant, loss=MSE() if entry.kind == "mean" else entry.loss)
    model = entry.model
    assert model is not None
    if model.n_rows == n_rows:
        return model
    if entry.kind == "auto":
        return auto_fit(dataset, loss)
    table = dataset if model.encoding is dataset.encoding else dataset.encoded(model.encoding)
    return knn(table, k=model.k) if isinstance(model, KNN) else fit(table, loss=entry.loss)
