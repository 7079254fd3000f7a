"""Whether pieces predict other groups, or later rows."""

from itertools import product
from math import log

import numpy as np

from steadfit.analysis.auto.pieces import Kind, Piece
from steadfit.analysis.auto.pruning import Shrinking
from steadfit.analysis.auto.trial import Fitted, Trial
from steadfit.core.arrays import Floats, Ints
from steadfit.rows import Block
from steadfit.solvers.linalg import inverse_root
from steadfit.solvers.tuning.folds import Folds

FINAL = {Kind.LINE: 1e-3, Kind.LOG: 1e-3, Kind.GROUPS: 1e12}  # strengths as in the final fit, in rows
PROOF, SOLE_PROOF = (
    0.5,
    1.5,
)  # standard errors by which a piece must lower the held-out error, with evidence or none


def folds_of(sample: Block) -> Folds | None:
    for scheme in ("time", "group"):
        if scheme in sample.extras:
            folds = Folds.of(scheme, sample.extras[scheme], 5, seed=0).within(np.arange(sample.n))
            if folds.count >= 2:
                return folds
    return None


class HeldOut:
    """The same fit without each fold in turn, for rows that come in groups or in order of time."""

    def __init__(self, trial: Trial, fit: Fitted, folds: Folds) -> None:
        self.trial, self.target, mass = trial, fit.target, trial.w / len(trial.w)
        self.held: list[Ints] = []
        self.models: list[Shrinking] = []
        # As in the final fit, lines are not shrunk and groups have no effects.
        strengths = dict(fit.state.strengths)
        strengths |= {p.key: FINAL[p.kind] / trial.n for p in trial.pieces if p.kind in FINAL}
        penalty = np.diag(trial.penalty(strengths))
        for train, held in folds.splits():
            design = trial.design.take(train)
            gram = trial.products(design, mass[train]) + penalty
            if (root := inverse_root(gram)) is not None:
                pull = trial.turned(design.pull((mass * fit.target)[train]))
                self.models.append(Shrinking(root @ (pull @ root), np.asarray(root)))
                self.held.append(held)
        self.rows = np.concatenate(self.held)
        self.units = folds.units(self.rows)

    def values(self, coefs: list[Floats]) -> Floats:
        return np.concatenate([self.trial.values(*each) for each in zip(coefs, self.held, strict=True)])

    def fitted(self) -> Floats:
        return self.values([model.coef for model in self.models])

    def proven(self, evidence: dict[Piece, float]) -> dict[Piece, float]:
        """Those of these pieces that predict other groups, or later rows.

        Held-out errors are noisy, so a piece with much evidence need only do no clear harm. The trend is
        exempt: without it, any column that drifts would seem to help.
        """
        spans, kept = self.trial.spans, dict(evidence)

        if any(piece.kind is Kind.GROUPS for piece in spans):  # what acts between groups shows little within
            roles = {piece.role for piece in kept}
            kept |= {piece: 0.0 for piece in spans if piece.kind is Kind.LINE and piece.role not in roles}

        def proof(piece: Piece) -> float:
            change = self.values([model.change(spans[piece]) for model in self.models])
            rise = change * (change - 2 * errors) * self.trial.w[self.rows]
            needed = PROOF - min(log(1 + evidence[piece] / 10), 2.0) if piece in evidence else SOLE_PROOF
            return standard_score(rise, self.units) - needed

        def drop(pieces: list[Piece]) -> Floats:
            for model, piece in product(self.models, pieces):
                model.drop(spans[piece])
            return self.target[self.rows] - self.fitted()

        errors = drop([piece for piece in spans if piece not in kept and piece.kind is not Kind.GROUPS])
        doubtful = [p for p in kept if p.kind is Kind.PAIR or not p.features[0].is_clock]
        for piece in sorted(doubtful, key=proof) * 2:
            if piece in kept and proof(piece) < 0:
                errors = drop([piece])
                del kept[piece]
        return kept


def standard_score(values: Floats, units: Ints) -> float:
    """How many standard errors their sum is above 0, if only rows of different units are independent."""
    sums = np.bincount(units, values / (np.abs(values).max() or 1.0))
    return float(sums.sum() / (np.sqrt(len(sums)) * sums.std() + 1e-300))
