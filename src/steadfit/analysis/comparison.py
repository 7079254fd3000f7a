"""`sf.compare`: every model on the same folds of the same rows."""

import time as clock
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from steadfit.analysis.contenders import Contender, Trained, contenders, with_rows
from steadfit.analysis.folds import Folds, Scheme, as_labels, labels_of
from steadfit.analysis.standings import Scorer
from steadfit.core.arrays import Floats
from steadfit.core.errors import DataError, UsageError
from steadfit.core.progress import track
from steadfit.core.settings import whole_number
from steadfit.data.dataset import Dataset, as_dataset
from steadfit.losses import Loss, as_loss
from steadfit.models.knn import KNN
from steadfit.models.linear import Fit
from steadfit.neighbors.copies import NATURAL, originals
from steadfit.neighbors.leave_one_out import with_fixed_scale
from steadfit.rows import Block
from steadfit.solvers.iterative.driver import counted

MAX_ROWS, MAX_CELLS = 50_000, 1_000_000  # larger tables are compared on a sample
MAX_FOLDS = 1_000


@dataclass(frozen=True, eq=False)
class Entry:
    """One model. RMSE and MAE are cross-validated, and `_error` is a standard error."""

    name: str
    kind: str  # "mean", "linear", "descent" or "knn"
    hyperparameters: dict[str, float]
    training_loss: float  # summed over the rows, like the next: e'e / 2 for MSE
    held_out_loss: float
    rmse: float
    rmse_error: float
    mae: float
    mae_error: float
    seconds: float  # to tune and fit once on all the rows
    model: Fit | KNN | None = field(repr=False)  # that fit


@dataclass(frozen=True, eq=False)
class Comparison:
    entries: tuple[Entry, ...]
    best: str  # the model with the least held-out loss under `judge`
    tied: tuple[str, ...]  # those that trail it by no more than noise
    loss: Loss  # of `training_loss` and `held_out_loss`
    judge: Loss
    target: str
    scheme: Scheme
    folds: int
    n_rows: int  # compared on, out of
    n_total: int
    notes: tuple[str, ...]

    @property
    def winner(self) -> str | None:
        """None when the difference is noise."""
        return None if self.tied else self.best

    def __getitem__(self, name: str) -> Entry:
        """The entry with this name, or the first of this kind."""
        for entry in self.entries:
            if name in (entry.name, entry.kind):
                return entry
        raise KeyError(f"No model is named {name!r}. There are {[entry.name for entry in self.entries]}.")

    def summary(self) -> str:
        from steadfit.present.comparison_text import describe

        return describe(self)

    def latex(self) -> str:
        """The table as a LaTeX `tabular`, which needs no packages."""
        from steadfit.present.comparison_text import tabular

        return tabular(self)

    __str__ = summary

    def _repr_html_(self) -> str:
        from steadfit.present.notebook import comparison_html

        return comparison_html(self)


class _Run(NamedTuple):
    contender: Contender
    final: Trained
    seconds: float
    training: Floats  # residuals
    held_out: Floats


def compare(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss | None = None,
    losses: Sequence[str | Loss] = ("mse", "mae", "huber", "mm"),
    folds: int = 5,
    groups: Any = None,
    time: Any = None,
    max_k: int = 200,
    max_rows: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Cross-validate the mean, a linear fit under each of `losses`, tuned descent and tuned k-NN.

    Descent minimises `loss`, which also picks k and the winner. Without one, descent minimises MSE, and
    k and the winner are picked by MAE, which a few wild targets cannot sway. Folds are shuffled, or keep
    `groups` whole, or predict later `time`s from earlier ones; either is a column or one value a row.
    """
    tuned, judge = as_loss(loss or "mse"), as_loss(loss or "mae")
    linear = [as_loss(each) for each in ([losses] if isinstance(losses, str | Loss) else losses)]
    linear += [tuned] * (tuned not in linear)
    if not 2 <= whole_number("folds", folds) <= MAX_FOLDS:
        raise UsageError(f"folds must be from 2 to {MAX_FOLDS:,}, not {folds}.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise UsageError(f"seed must be a whole number that is not negative, not {seed!r}.")
    if groups is not None and time is not None:
        raise UsageError("Folds can be by group or by time, not both.")
    scheme: Scheme = "group" if groups is not None else "shuffled" if time is None else "time"
    labels, max_k = time if groups is None else groups, whole_number("max_k", max_k)
    if isinstance(labels, str):
        reading["label"] = labels
    elif labels is not None:
        labels = as_labels(labels, data, scheme)
    dataset = as_dataset(data, target, features=features, weights=weights, **reading)

    p = dataset.rows.n_columns
    default_rows = min(MAX_ROWS, max(MAX_CELLS // max(p, 1), 10 * p))
    n_total = dataset.rows.reduce(_checked_count)
    rows = dataset.rows.sample(default_rows if max_rows is None else whole_number("max_rows", max_rows))
    notes = [f"Compared on a sample of {rows.n:,} of the {n_total:,} rows."] * (rows.n < n_total)
    plan = Folds.of(scheme, labels_of(dataset, rows.ids, labels, scheme), folds, seed)
    plan.check()
    if scheme == "shuffled":
        first = originals(rows, np.ones(rows.n))
        together = Folds.of(scheme, np.where(first == NATURAL, plan.keys, first), folds, seed)
        if folds <= together.possible < rows.n:
            plan, copies = together, counted(rows.n - together.possible, "row")
            notes.append(f"Identical rows were kept in one fold: {copies} copied from others.")

    runs = _cross_validate(contenders(linear, tuned, judge, max_k), dataset, rows, plan, notes)
    held = np.concatenate([test for _, test in plan.splits()])
    scorer = Scorer(np.ones(len(held)) if rows.w is None else rows.w[held], plan.units(held))
    tuned = with_fixed_scale(tuned, np.column_stack([run.held_out for run in runs]), scorer.weights)
    judge = judge if loss is None else tuned
    best, tied = _rank(runs, judge, scorer, rows)
    entries = tuple(_entry(run, tuned, scorer, rows) for run in runs)
    name = dataset.encoding.target
    return Comparison(entries, best, tied, tuned, judge, name, scheme, folds, rows.n, n_total, tuple(notes))


def _checked_count(block: Block) -> int:
    block.check_finite()
    return block.n


def _cross_validate(
    models: list[Contender], dataset: Dataset, rows: Block, plan: Folds, notes: list[str]
) -> list[_Run]:
    """A model that cannot be fitted to these rows is left out, with a note; the others still count."""
    whole, runs, failures = with_rows(dataset, rows), [], []
    for contender in track(models, "Comparing"):
        try:
            start = clock.perf_counter()
            final = contender.train(whole, plan, True)
            seconds, held_out, troubles = clock.perf_counter() - start, [], [final.trouble]
            for train, test in plan.splits():
                trained = contender.train(with_rows(dataset, rows.take(train)), plan.within(train), False)
                held_out.append(rows.y[test] - trained.predict(rows.X[test]))
                troubles.append(trained.trouble)
        except DataError as error:
            failures.append(error)
            notes.append(f"{contender.name} was left out: {error}")
            continue
        if failed := [trouble for trouble in troubles if trouble]:
            notes.append(
                f"{contender.name} did not converge in {len(failed)} of {len(troubles)} fits: {failed[0]}."
            )
        runs.append(_Run(contender, final, seconds, rows.y - final.predict(rows.X), np.concatenate(held_out)))
    if len(runs) < 2:
        raise failures[0]
    return runs


def _rank(runs: list[_Run], judge: Loss, scorer: Scorer, rows: Block) -> tuple[str, tuple[str, ...]]:
    """Descent does not compete: it is another way to reach a linear fit that does."""
    losses = {
        run.contender.name: judge.value(run.held_out) for run in runs if run.contender.kind != "descent"
    }
    rounding = float(np.ptp(judge.value(1e-12 * np.median(np.abs(rows.y)) * np.array([-1.0, 0.0, 1.0]))))
    scores = {name: np.nan_to_num(scorer.mean(values)[0], nan=np.inf) for name, values in losses.items()}
    best = next(name for name in scores if scores[name] <= min(scores.values()) + rounding)
    rivals = sorted(losses.keys() - {best}, key=lambda name: (scores[name], name))
    return best, tuple(name for name in rivals if not scorer.beats(losses[best], losses[name], rounding))


def _entry(run: _Run, loss: Loss, scorer: Scorer, rows: Block) -> Entry:
    return Entry(
        run.contender.name,
        run.contender.kind,
        run.final.hyperparameters,
        rows.total(loss.value(run.training)),
        rows.weight * scorer.mean(loss.value(run.held_out))[0],
        *scorer.root_mean_square(run.held_out),
        *scorer.mean(np.abs(run.held_out)),
        run.seconds,
        run.final.model,
    )
