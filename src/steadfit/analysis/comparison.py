"""`sf.compare`: every model on the same folds of the same rows."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Any

import numpy as np

from steadfit.analysis.auto.target import is_lumped
from steadfit.analysis.choice import is_settled, on_all_rows, recommend
from steadfit.analysis.contenders import as_given, contenders, told_apart
from steadfit.analysis.guests import automatic, guests
from steadfit.analysis.leaderboard import Comparison, Entry, error_under
from steadfit.analysis.series import forecast_split
from steadfit.analysis.standings import Judge, Scorer
from steadfit.analysis.training import read_with_blanks, targets, with_rows
from steadfit.analysis.validation import Residuals, Validation, folds_of
from steadfit.core.arrays import Floats, Ints
from steadfit.core.settings import whole_number
from steadfit.core.wording import counted
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, as_loss, registered_name
from steadfit.models.linear import MOST_WORK
from steadfit.neighbors.leave_one_out import with_fixed_scale
from steadfit.rows import Block
from steadfit.solvers.tuning.folds import scheme_of
from steadfit.terms import Category

MAX_ROWS, MAX_CELLS = 50_000, 1_000_000  # larger tables are compared on a sample
FOLDS, MAX_FOLDS = 5, 1_000
FEWEST_HELD, MOST_HELD = 1_000, 8_000  # rows held out before the rest of the folds may be skipped, and are
THREADED_ROWS = 1_000  # with fewer, threads only wait for each other
WIDE = 60  # terms beside the largest category, beyond which MM takes far longer than all else
UNTRIED = {
    "mae": "MAE was not tried, as it is slow beside two large categories.",
    "mm": f"MM was not tried, as it is slow beyond {WIDE} terms.",
}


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
    judge = aim or as_loss("mse" if is_lumped(rows) else "mae")
    if aim is None and judge == tuned:
        notes.append(
            f"{name} is mostly one value, or has only two, so models of its mean are sought, by MSE."
        )
    if losses is None:
        losses = usual_losses(dataset)
        notes += untried([*losses, registered_name(tuned) or ""])
    linear = [as_loss(each) for each in ([losses] if isinstance(losses, str | Loss) else losses)]

    entrants = contenders(linear if tuned in linear else [*linear, tuned], tuned, judge, max_k)
    entrants += [automatic(aim, judge, dataset if rows.n < n_total <= 2 * rows.n else None)] if auto else []
    entrants += guests(models, sample, tuned)
    in_threads = auto and not models and rows.n >= THREADED_ROWS
    validation = Validation(told_apart(entrants), sample, split, in_threads)
    series = forecast_split(sample) if scheme == "shuffled" else None
    everything, splits = np.arange(rows.n), split.splits()
    may_stop_early = auto and folds is None and scheme == "shuffled" and rows.n > 2.5 * FEWEST_HELD
    n_first = ceil(FEWEST_HELD * count / rows.n) if may_stop_early else count
    forecasts = [series[1:]] if series else []
    training, *runs = validation.run([(everything, everything), *forecasts, *splits[:n_first]])
    forecast = (runs.pop(0), rows.take(series[2])) if series else None
    score = partial(_score, validation, tuned, None if aim else judge, training, forecast)

    entries, judging, tuned, held = score(runs)
    if len(runs) < count and held.n < MOST_HELD and not is_settled(entries, judging):
        runs += validation.run(splits[n_first:])
        entries, judging, tuned, held = score(runs)
    if len(runs) < count:
        notes.append(f"To save time, every model was scored on {len(runs)} of the {count} folds.")
    notes += validation.notes
    if series:
        notes.append(
            f"The rows are a series in {series[0]}. The folds predict gaps between known rows; the forecast "
            f"predicts the last {counted(len(series[2]), 'row')} from those before them."
        )

    best, tied = _rank(entries, judging)
    return Comparison(
        entries=tuple(entries),
        best=best,
        tied=tied,
        recommended=recommend(entries, judging).name,
        loss=tuned,
        judge=judging.loss,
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
    """Those that are not slow on it."""
    if dataset.encoding.crossed_work > MOST_WORK:
        return "mse", "huber"
    widths = [term.width for term in dataset.encoding.terms if isinstance(term, Category)]
    is_wide = dataset.rows.n_columns - max(widths, default=0) > WIDE
    return ("mse", "mae", "huber") if is_wide else ("mse", "mae", "huber", "mm")


def untried(losses: Collection[str]) -> list[str]:
    """Notes on the usual losses that are not among these."""
    return [note for name, note in UNTRIED.items() if name not in losses]


def _checked_count(block: Block) -> int:
    block.check_finite()
    return block.n


def _sample(dataset: Dataset, max_rows: int | None) -> Dataset:
    encoding = dataset.encoding
    p = (
        sum(1 if term.penalties or term.is_category else term.width for term in encoding.columns)
        or encoding.n_columns
    )
    default_rows = min(MAX_ROWS, max(MAX_CELLS // max(p, 1), 10 * p))
    rows = dataset.rows.sample(default_rows if max_rows is None else whole_number("max_rows", max_rows))
    sample = with_rows(dataset, rows)
    # No fold is to go back to the whole table for its values.
    return replace(sample, origin=(sample.values, sample.rows)) if sample.origin else sample


def _rank(entries: list[Entry], judge: Judge) -> tuple[str, tuple[str, ...]]:
    """Descent does not compete: it is another way to reach a linear fit that does."""
    rivals = [entry for entry in entries if entry.kind != "descent"]
    scores = {entry: judge.score(entry.residuals) for entry in rivals}
    best = next(entry for entry in rivals if scores[entry] <= min(scores.values()) + judge.rounding)
    others = sorted(scores.keys() - {best}, key=lambda entry: (scores[entry], entry.name))
    return best.name, tuple(
        entry.name for entry in others if not judge.beats(best.residuals, entry.residuals)
    )


def _score(
    validation: Validation,
    loss: Loss,
    measure: Loss | None,
    training: Residuals,
    forecast: tuple[Residuals, Block] | None,
    runs: list[Residuals],
) -> tuple[list[Entry], Judge, Loss, Block]:
    """From the first folds: the entries, their judge, `loss` with its scale, and the rows held out.

    Without a `measure`, `loss` is the judge's too.
    """
    rows, folds = validation.sample.rows.collect(), validation.folds
    positions = np.concatenate([test for _, test in folds.splits()[: len(runs)]])
    held = rows.take(positions)
    scorer = Scorer(held.weigh(np.ones(held.n)), folds.units(positions))
    models = [model for model in validation.models if not model.failure]
    held_out = {model: np.concatenate([run[model] for run in runs]) for model in models}
    loss = with_fixed_scale(loss, np.column_stack(list(held_out.values())), scorer.weights)
    measure, tiny = measure or loss, 1e-12 * np.median(np.abs(targets(validation.sample)))
    guide = loss.value(training[next((each for each in models if each.kind == "linear"), models[0])])
    entries = [
        Entry(
            model.name,
            model.kind,
            model.final.hyperparameters,
            _summed(loss.value(training[model]), rows, model.final.sampled, guide),
            rows.weight * scorer.mean(loss.value(residuals))[0],
            *scorer.root_mean_square(residuals),
            *scorer.mean(np.abs(residuals)),
            model.seconds,
            error_under(measure, forecast[0][model], forecast[1]) if forecast else None,
            residuals,
            model.loss,
            partial(as_given, model.final, model.loss),
        )
        for model, residuals in held_out.items()
    ]
    rounding = float(np.ptp(measure.value(np.array([-tiny, 0.0, tiny]))))
    return entries, Judge(measure, scorer, rounding), loss, held


def _summed(losses: Floats, rows: Block, positions: Ints | None, guide: Floats) -> float:
    """Over all the rows. A sample may have missed the wild ones, so it is scaled as the `guide` is."""
    if positions is None:
        return rows.total(losses)
    some = rows.take(positions)
    part = some.total(guide[positions])
    return some.total(losses) * (rows.total(guide) / part if part else rows.weight / some.weight)
