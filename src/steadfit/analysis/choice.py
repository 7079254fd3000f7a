"""Which of the compared models to recommend, and that model fitted to all the rows."""

from collections.abc import Sequence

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


def recommend(entries: Sequence[Entry], judge: Judge) -> Entry:
    """The simplest model that is level with the best, or the best constant if no model leads that."""
    ranked = sorted(entries, key=lambda entry: judge.score(entry.residuals))
    constant = next(entry for entry in ranked if entry.kind in CONSTANTS)
    models = [entry for entry in ranked if entry.kind in SIMPLEST_FIRST]
    useful = [model for model in models if judge.leads(model.residuals, constant.residuals)]
    level = [model for model in useful if judge.is_level(model.residuals, useful[0].residuals)]
    return min(level, key=_complexity, default=constant)


def is_settled(entries: Sequence[Entry], judge: Judge) -> bool:
    """Whether more held-out rows could hardly show another model to be better than the recommended one."""
    choice = recommend(entries, judge)
    return not any(judge.may_lead(entry.residuals, choice.residuals) for entry in entries)


def _complexity(entry: Entry) -> tuple[int, bool]:
    """Of the linear fits, least squares is the best known."""
    return SIMPLEST_FIRST.index(entry.kind), entry.loss.exact_form != "squared"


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
