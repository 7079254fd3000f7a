"""The folds of a comparison, and running every model through them."""

from dataclasses import dataclass
from itertools import product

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

Split = tuple[Ints, Ints]  # positions to train on, and to predict
Residuals = dict[Contender, Floats]  # of the rows that a split predicts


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


@dataclass(eq=False)
class Validation:
    """A model that cannot be fitted to these rows is left out, with a note; the others still count."""

    models: list[Contender]
    sample: Dataset
    folds: Folds
    in_threads: bool
    n_fits: int = 0
    n_unseen: int = 0

    def run(self, splits: list[Split]) -> list[Residuals]:
        """A split that trains on the very rows that it predicts gives the final models."""
        # Auto takes about as long as all the others, so it is a job of its own.
        automatic = [model for model in self.models if model.kind == "auto"]
        teams = [automatic, [model for model in self.models if model not in automatic]]
        jobs = list(product(filter(None, teams), enumerate(splits)))
        done = (imap if self.in_threads else map)(lambda job: self._run(job[0], *job[1][1]), jobs)
        found: list[Residuals] = [{} for _ in splits]
        for (residuals, n_unseen), (_, (k, _)) in zip(track(done, "Comparing", len(jobs)), jobs, strict=True):
            found[k] |= residuals
            self.n_unseen += n_unseen
        self.n_fits += len(splits)
        return found

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.n_unseen:
            notes.append(
                f"{counted(self.n_unseen, 'held-out row')} had a level, or a combination of values, that the "
                "rows trained on lack. Every model took its effect to be the average; a linear fit's predict "
                "would refuse such a row."
            )
        for model in self.models:
            if model.failure:
                notes.append(f"{model.name} was left out: {model.failure}")
            elif model.troubles:
                fits = f"{len(model.troubles)} of {self.n_fits} fits"
                notes.append(f"{model.name} did not converge in {fits}: {min(model.troubles)}.")
        return notes

    def _run(self, team: list[Contender], train: Ints, test: Ints) -> tuple[Residuals, int]:
        rows = self.sample.rows.collect()
        given = with_rows(self.sample, rows.take(train))
        scored = given if test is train else with_rows(self.sample, rows.take(test))
        training = Training(given, scored, self.folds.within(train))
        residuals = {model: model.residuals(training) for model in team}
        if all(model.failure or model.kind in CONSTANTS for model in self.models):
            raise next(model.failure for model in self.models if model.failure)
        return residuals, 0 if training.final or team[0].kind == "auto" else training.unseen()
