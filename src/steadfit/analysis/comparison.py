"""`sf.compare`: every model on the same folds of the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.analysis.auto.target import is_lumped
from steadfit.analysis.choice import on_all_rows, recommend
from steadfit.analysis.contenders import Contender, as_given, contenders, told_apart
from steadfit.analysis.guests import automatic, guests
from steadfit.analysis.leaderboard import Comparison, Entry, error_under
from steadfit.analysis.series import forecast_split
from steadfit.analysis.standings import Judge, Scorer
from steadfit.analysis.training import read_with_blanks, targets, with_rows
from steadfit.analysis.validation import affordable_folds, cross_validate, folds_of
from steadfit.core.arrays import Floats
from steadfit.core.settings import whole_number
from steadfit.core.wording import counted
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, as_loss
from steadfit.neighbors.leave_one_out import with_fixed_scale
from steadfit.rows import Block
from steadfit.solvers.tuning.folds import scheme_of
from steadfit.terms import Category

MAX_ROWS, MAX_CELLS = 50_000, 1_000_000  # larger tables are compared on a sample
FOLDS, MAX_FOLDS = 5, 1_000
WIDE = 60  # terms beside the largest category, beyond which MM takes far longer than all else
NO_MM = f"MM was not tried, as it is slow beyond {WIDE} terms."


def compare(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss | None = None,
    losses: Sequence[str | Loss] | None = None,
    models: Any = (),
    auto: bool = True,
    folds: int | None = None,
    groups: Any = None,
    time: Any = None,
    max_k: int = 200,
    max_rows: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Cross-validate constants, a linear fit under each of `losses`, descent, k-NN and `sf.auto`.

    `models` adds formulas, fitted under `loss`, and scikit-learn estimators: a list, or a mapping from names.
    Descent minimises `loss`, which also picks k and the winner. Without one, descent minimises MSE, and
    k and the winner are picked by MAE, which a few wild targets cannot sway; or by MSE, if the target is
    mostly one value or has only two. Folds are shuffled, or keep `groups` whole, or predict later `time`s
    from earlier ones; either is a column or one value a row. The result's `model` is the one to use.
    """
    aim, tuned = None if loss is None else as_loss(loss), as_loss(loss or "mse")
    count = FOLDS if folds is None else whole_number("folds", folds, 2, MAX_FOLDS)
    seed, max_k = whole_number("seed", seed, 0), whole_number("max_k", max_k)
    reading |= {"features": features, "weights": weights, "groups": groups, "time": time}
    dataset = read_with_blanks(data, target, caller=compare, **reading)
    scheme = scheme_of(dataset.roles.get("group", groups), dataset.roles.get("time", time))

    n_total, sample = dataset.rows.reduce(_checked_count), _sample(dataset, max_rows)
    rows, name = sample.rows.collect(), dataset.encoding.target
    notes = [f"Compared on a sample of {rows.n:,} of the {n_total:,} rows."] if rows.n < n_total else []
    split = folds_of(sample, scheme, count, seed, notes)
    held_folds = affordable_folds(sample, count) if auto and folds is None and scheme == "shuffled" else count
    splits = split.splits()[:held_folds]
    if held_folds < count:
        notes.append(f"To save time, every model was scored on {held_folds} of the {count} folds.")
    judge = aim or as_loss("mse" if is_lumped(rows) else "mae")
    if aim is None and judge == tuned:
        notes.append(
            f"{name} is mostly one value, or has only two, so models of its mean are sought, by MSE."
        )
    if losses is None:
        losses = usual_losses(dataset)
        notes += [NO_MM] if "mm" not in (*losses, loss) else []
    linear = [as_loss(each) for each in ([losses] if isinstance(losses, str | Loss) else losses)]

    entrants = contenders(linear if tuned in linear else [*linear, tuned], tuned, judge, max_k)
    entrants += [automatic(aim, judge, dataset if rows.n < n_total <= 2 * rows.n else None)] if auto else []
    entrants += guests(models, sample, tuned)
    series = forecast_split(sample) if scheme == "shuffled" else None
    forecasts = [series[1:]] if series else []
    in_threads = held_folds < count and not models
    residuals = cross_validate(told_apart(entrants), sample, split, splits + forecasts, in_threads, notes)
    if series:
        notes.append(
            f"The rows are a series in {series[0]}. The folds predict gaps between known rows; the forecast "
            f"predicts the last {counted(len(series[2]), 'row')} from those before them."
        )

    positions = np.concatenate([test for _, test in splits])
    held = rows.take(positions)
    scorer = Scorer(held.weigh(np.ones(held.n)), split.units(positions))
    held_out = {model: np.concatenate(each[1 : 1 + len(splits)]) for model, each in residuals.items()}
    tuned = with_fixed_scale(tuned, np.column_stack(list(held_out.values())), scorer.weights)
    judge = judge if aim is None else tuned
    entries = []
    for model, (training, *_, last) in residuals.items():
        forecast = error_under(judge, last, rows.take(series[2])) if series else None
        entries.append(_entry(model, tuned, scorer, rows, training, held_out[model], forecast))
    tiny = 1e-12 * np.median(np.abs(targets(sample)))
    judging = Judge(judge, scorer, float(np.ptp(judge.value(np.array([-tiny, 0.0, tiny])))))
    best, tied = _rank(entries, judging)
    return Comparison(
        entries=tuple(entries),
        best=best,
        tied=tied,
        recommended=recommend(entries, judging).name,
        loss=tuned,
        judge=judge,
        target=name,
        scheme=scheme,
        folds=count,
        n_rows=rows.n,
        n_total=n_total,
        notes=tuple(notes),
        series=series[0] if series else None,
        held_out=held,
        on_all_rows=partial(on_all_rows, dataset, aim, n_total),
        sources=dataset.sources,
    )


def usual_losses(dataset: Dataset) -> tuple[str, ...]:
    widths = [term.width for term in dataset.encoding.terms if isinstance(term, Category)]
    is_wide = dataset.rows.n_columns - max(widths, default=0) > WIDE
    return ("mse", "mae", "huber") if is_wide else ("mse", "mae", "huber", "mm")


def _checked_count(block: Block) -> int:
    block.check_finite()
    return block.n


def _sample(dataset: Dataset, max_rows: int | None) -> Dataset:
    encoding = dataset.encoding
    p = sum(1 if term.penalties else term.width for term in encoding.columns) or encoding.n_columns
    default_rows = min(MAX_ROWS, max(MAX_CELLS // max(p, 1), 10 * p))
    rows = dataset.rows.sample(default_rows if max_rows is None else whole_number("max_rows", max_rows))
    sample = with_rows(dataset, rows)
    # No fold is to go back to the whole table for its values.
    return replace(sample, origin=(sample.values, sample.rows)) if sample.origin else sample


def _rank(entries: list[Entry], judge: Judge) -> tuple[str, tuple[str, ...]]:
    """Descent does not compete: it is another way to reach a linear fit that does."""
    rivals = [entry for entry in entries if entry.kind != "descent"]
    scores = {entry: np.nan_to_num(judge.score(entry.residuals), nan=np.inf) for entry in rivals}
    best = next(entry for entry in rivals if scores[entry] <= min(scores.values()) + judge.rounding)
    others = sorted(scores.keys() - {best}, key=lambda entry: (scores[entry], entry.name))
    return best.name, tuple(
        entry.name for entry in others if not judge.beats(best.residuals, entry.residuals)
    )


def _entry(
    model: Contender,
    loss: Loss,
    scorer: Scorer,
    rows: Block,
    training: Floats,
    held_out: Floats,
    forecast_error: float | None,
) -> Entry:
    return Entry(
        model.name,
        model.kind,
        model.final.hyperparameters,
        rows.total(loss.value(training)),
        rows.weight * scorer.mean(loss.value(held_out))[0],
        *scorer.root_mean_square(held_out),
        *scorer.mean(np.abs(held_out)),
        model.seconds,
        forecast_error,
        held_out,
        model.loss,
        partial(as_given, model.final, model.loss),
    )
