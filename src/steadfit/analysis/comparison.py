"""`sf.compare`: every model on the same folds of the same rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from steadfit.analysis.contenders import Contender, as_given, contenders, told_apart
from steadfit.analysis.guests import automatic, guests
from steadfit.analysis.leaderboard import Comparison, Entry
from steadfit.analysis.standings import Scorer
from steadfit.analysis.training import Training, read_with_blanks, targets, with_rows
from steadfit.core.arrays import Floats
from steadfit.core.progress import track
from steadfit.core.settings import whole_number
from steadfit.core.wording import counted
from steadfit.data.dataset import Dataset
from steadfit.losses import Loss, as_loss
from steadfit.neighbors import Compact
from steadfit.neighbors.copies import NO_COPY, originals
from steadfit.neighbors.leave_one_out import with_fixed_scale
from steadfit.rows import Block
from steadfit.solvers.tuning.folds import Folds, labels_of, scheme_of

MAX_ROWS, MAX_CELLS = 50_000, 1_000_000  # larger tables are compared on a sample
MAX_FOLDS = 1_000


def compare(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    weights: Any = None,
    loss: str | Loss | None = None,
    losses: Sequence[str | Loss] = ("mse", "mae", "huber", "mm"),
    models: Any = (),
    auto: bool = True,
    folds: int = 5,
    groups: Any = None,
    time: Any = None,
    max_k: int = 200,
    max_rows: int | None = None,
    seed: int = 0,
    **reading: Any,
) -> Comparison:
    """Cross-validate the mean, a linear fit under each of `losses`, descent, k-NN and `sf.auto`.

    `models` adds formulas, fitted under `loss`, and scikit-learn estimators: a list, or a mapping from names.
    Descent minimises `loss`, which also picks k and the winner. Without one, descent minimises MSE, and
    k and the winner are picked by MAE, which a few wild targets cannot sway. Folds are shuffled, or keep
    `groups` whole, or predict later `time`s from earlier ones; either is a column or one value a row.
    """
    tuned, judge = as_loss(loss or "mse"), as_loss(loss or "mae")
    linear = [as_loss(each) for each in ([losses] if isinstance(losses, str | Loss) else losses)]
    if tuned not in linear:
        linear.append(tuned)
    folds, seed = whole_number("folds", folds, 2, MAX_FOLDS), whole_number("seed", seed, 0)
    max_k = whole_number("max_k", max_k)
    reading |= {"features": features, "weights": weights, "groups": groups, "time": time}
    dataset = read_with_blanks(data, target, caller=compare, **reading)
    scheme = scheme_of(dataset.roles.get("group", groups), dataset.roles.get("time", time))

    encoding = dataset.encoding
    p = sum(1 if term.penalties else term.width for term in encoding.columns) or encoding.n_columns
    default_rows = min(MAX_ROWS, max(MAX_CELLS // max(p, 1), 10 * p))
    n_total = dataset.rows.reduce(_checked_count)
    rows = dataset.rows.sample(default_rows if max_rows is None else whole_number("max_rows", max_rows))
    notes = [f"Compared on a sample of {rows.n:,} of the {n_total:,} rows."] if rows.n < n_total else []
    sample = with_rows(dataset, rows)
    if sample.origin:  # so that no fold goes back to the whole table for its values
        sample = replace(sample, origin=(sample.values, sample.rows))
    split = Folds.of(scheme, labels_of(rows, scheme), folds, seed)
    split.check()
    if scheme == "shuffled":
        first = originals(Compact.of(dataset.encoding).block(rows), np.ones(rows.n))
        together = Folds.of(scheme, np.where(first == NO_COPY, split.keys, first), folds, seed)
        if folds <= together.possible < rows.n:
            split, copies = together, counted(rows.n - together.possible, "row")
            notes.append(f"Identical rows were kept in one fold: {copies} copied from others.")

    entrants = contenders(linear, tuned, judge, max_k)
    entrants += [automatic(None if loss is None else tuned, judge)] if auto else []
    entrants += guests(models, sample, tuned)
    models = _cross_validate(told_apart(entrants), sample, split, notes)
    held = np.concatenate([test for _, test in split.splits()])
    scorer = Scorer(np.ones(len(held)) if rows.w is None else rows.w[held], split.units(held))
    tuned = with_fixed_scale(tuned, np.column_stack([model.held_out for model in models]), scorer.weights)
    judge = judge if loss is None else tuned
    best, tied = _rank(models, judge, scorer, targets(sample))
    entries = tuple(_entry(model, tuned, scorer, sample) for model in models)
    name = dataset.encoding.target
    setting = name, scheme, folds, rows.n, n_total, tuple(notes), dataset.sources
    return Comparison(entries, best, tied, tuned, judge, *setting)


def _checked_count(block: Block) -> int:
    block.check_finite()
    return block.n


def _cross_validate(
    models: list[Contender], sample: Dataset, split: Folds, notes: list[str]
) -> list[Contender]:
    """A model that cannot be fitted to these rows is left out, with a note; the others still count."""
    rows, n_unseen = sample.rows.collect(), 0
    everything = np.arange(rows.n)
    for train, test in track([(everything, everything), *split.splits()], "Comparing"):
        training = Training(with_rows(sample, rows.take(train)), split.within(train), final=train is test)
        scored = with_rows(sample, rows.take(test))
        for model in models:
            model.score(training, scored)
        failures = [model.failure for model in models if model.failure]
        if len(models) - len(failures) < 2:
            raise failures[0]
        if not training.final:
            n_unseen += training.unseen(scored)

    if n_unseen:
        notes.append(
            f"{counted(n_unseen, 'held-out row')} had a level, or a combination of values, that the rows "
            "trained on lack. Every model took its effect to be the average; predict would refuse such a row."
        )
    for model in models:
        if model.failure:
            notes.append(f"{model.name} was left out: {model.failure}")
        elif model.troubles:
            fits = f"{len(model.troubles)} of {len(model.residuals)} fits"
            notes.append(f"{model.name} did not converge in {fits}: {model.troubles[0]}.")
    return [model for model in models if model.failure is None]


def _rank(models: list[Contender], judge: Loss, scorer: Scorer, y: Floats) -> tuple[str, tuple[str, ...]]:
    """Descent does not compete: it is another way to reach a linear fit that does."""
    losses = {model.name: judge.value(model.held_out) for model in models if model.kind != "descent"}
    tiny = 1e-12 * np.median(np.abs(y))
    rounding = float(np.ptp(judge.value(np.array([-tiny, 0.0, tiny]))))
    scores = {name: np.nan_to_num(scorer.mean(values)[0], nan=np.inf) for name, values in losses.items()}
    best = next(name for name in scores if scores[name] <= min(scores.values()) + rounding)
    rivals = sorted(losses.keys() - {best}, key=lambda name: (scores[name], name))
    return best, tuple(name for name in rivals if not scorer.beats(losses[best], losses[name], rounding))


def _entry(model: Contender, loss: Loss, scorer: Scorer, sample: Dataset) -> Entry:
    rows = sample.rows.collect()
    return Entry(
        model.name,
        model.kind,
        model.final.hyperparameters,
        rows.total(loss.value(model.residuals[0])),
        rows.weight * scorer.mean(loss.value(model.held_out))[0],
        *scorer.root_mean_square(model.held_out),
        *scorer.mean(np.abs(model.held_out)),
        model.seconds,
        model.loss,
        partial(as_given, model.final, model.loss),
    )
