"""The folds of a comparison, and running every model through them."""

from itertools import product
from math import ceil

import numpy as np

from steadfit.analysis.contenders import Contender
from steadfit.analysis.leaderboard import CONSTANTS
from steadfit.analysis.training import Training, with_rows
from steadfit.core.arrays import Floats, Ints
from steadfit.core.parallel import imap
from steadfit.core.progress import track
from steadfit.core.wording import counted
from steadfit.data.dataset import Dataset
from steadfit.neighbors.copies import NO_COPY, originals
from steadfit.rows import Dense
from steadfit.solvers.tuning.folds import Folds, Scheme, labels_of

AUTO_CELLS, FEWEST_HELD = 150_000, 1_000  # the cells of X in all the folds held out, and their rows

Split = tuple[Ints, Ints]  # positions to train on, and to predict


def affordable_folds(sample: Dataset, count: int) -> int:
    """How many folds to hold out. On a large table Auto takes seconds in each, and one has rows enough."""
    n, width = sample.rows.collect().n, max(sample.rows.n_columns, 1)
    return min(count, max(AUTO_CELLS // (n * width), ceil(FEWEST_HELD * count / n)))


def folds_of(sample: Dataset, scheme: Scheme, count: int, seed: int, notes: list[str]) -> Folds:
    """A row that was entered twice is not held out while its copy is trained on."""
    values = sample.values.collect()
    split = Folds.of(scheme, labels_of(sample.rows.collect(), scheme), count, seed)
    split.check()
    if scheme != "shuffled":
        return split
    # A column in which no value comes twice, such as a running id, would hide the copies.
    table = np.nan_to_num(values.X)
    repeating = table[:, (np.diff(np.sort(table, axis=0), axis=0) == 0).any(axis=0)]
    first = originals(values._replace(design=Dense(repeating)), np.ones(values.n))
    together = Folds.of(scheme, np.where(first == NO_COPY, split.keys, first), count, seed)
    if not count <= together.possible < values.n:
        return split
    copies = counted(values.n - together.possible, "row")
    notes.append(f"Identical rows were kept in one fold: {copies} copied from others.")
    return together


def cross_validate(
    models: list[Contender],
    sample: Dataset,
    folds: Folds,
    splits: list[Split],
    in_threads: bool,
    notes: list[str],
) -> dict[Contender, list[Floats]]:
    """Each model's residuals: of its fit to all the rows, and then in each split.

    A model that cannot be fitted to these rows is left out, with a note; the others still count.
    """
    rows = sample.rows.collect()

    def run(job: tuple[Split, list[Contender]]) -> tuple[dict[Contender, Floats], int]:
        (train, test), team = job
        training = Training(with_rows(sample, rows.take(train)), folds.within(train), final=train is test)
        scored = with_rows(sample, rows.take(test))
        found = {model: model.residuals(training, scored) for model in team}
        if all(model.failure or model.kind in CONSTANTS for model in models):
            raise next(model.failure for model in models if model.failure)
        return found, training.unseen(scored) if team is teams[0] and not training.final else 0

    # Auto, which is then the last, takes about as long as all the others.
    teams, everything = [models[:-1], models[-1:]] if in_threads else [models], np.arange(rows.n)
    jobs = list(product([(everything, everything), *splits], teams))
    runs, unseen = zip(*track((imap if in_threads else map)(run, jobs), "Comparing", len(jobs)), strict=True)
    if n_unseen := sum(unseen):
        notes.append(
            f"{counted(n_unseen, 'held-out row')} had a level, or a combination of values, that the rows "
            "trained on lack. Every model took its effect to be the average; a linear fit's predict would "
            "refuse such a row."
        )
    for model in models:
        if model.failure:
            notes.append(f"{model.name} was left out: {model.failure}")
        elif model.troubles:
            fits = f"{len(model.troubles)} of {1 + len(splits)} fits"
            notes.append(f"{model.name} did not converge in {fits}: {min(model.troubles)}.")
    return {model: [each[model] for each in runs if model in each] for model in models if not model.failure}
