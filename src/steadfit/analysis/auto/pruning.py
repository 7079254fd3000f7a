"""Which pieces to keep. They are judged one at a time, the weakest first, so of two twins one stays."""

from collections import Counter
from collections.abc import Mapping
from itertools import product
from math import log

import numpy as np
from scipy.linalg import lapack

from steadfit.analysis.auto.pieces import Kind, Piece
from steadfit.analysis.auto.trial import Fitted, Trial
from steadfit.core.arrays import Floats, Ints
from steadfit.solvers.linalg import inverse_root
from steadfit.solvers.tuning.folds import Folds

DOUBT = {"main": 2.2, "bend": 3.3, "pair": 3.0}  # log odds against the only piece of a model
RICHNESS = 0.7  # how fast that falls with the logarithm of the number of pieces
LEAST = 0.3  # evidence, however many of the family are kept
SLIGHT = 1e-4  # evidence for each row; less changes the error by under 0.01%
PAIR_PRICE = 8  # times as much for a pair, which is harder to read
SMOOTH_START = 2.0  # evidence by which rough bends must beat smooth ones, which are easier to read
PROOF = 0.5  # standard errors, by which a piece must lower the held-out error


class Shrinking:
    """A penalised least-squares fit from which columns can be taken out."""

    def __init__(self, coef: Floats, root: Floats) -> None:
        upper = lapack.dlauum(root)[0]  # of root root'
        self.coef, self.inverse = coef.copy(), upper + upper.T
        np.fill_diagonal(self.inverse, upper.diagonal())
        self.taken = np.empty((0, len(coef)))  # the inverse is less by taken' taken
        self.lost = 0.0  # how much the mean squared residual and the penalty have risen

    def columns(self, span: slice) -> Floats:
        """Those of the inverse, as rows."""
        return np.asarray(self.inverse[span] - self.taken[:, span].T @ self.taken)

    def change(self, span: slice) -> Floats:
        """In all the coefficients, if these were held at 0."""
        columns = self.columns(span)
        return np.asarray(-np.linalg.solve(columns[:, span], self.coef[span]) @ columns)

    def root(self, span: slice) -> Floats | None:
        """Of the precision of these coefficients."""
        root = inverse_root(self.inverse[span, span] - self.taken[:, span].T @ self.taken[:, span])
        return None if root is None else np.asarray(root)

    def drop(self, span: slice) -> None:
        if (root := self.root(span)) is not None:
            taken, whitened = root.T @ self.columns(span), self.coef[span] @ root
            self.coef -= whitened @ taken
            self.lost += float(whitened @ whitened)
            self.taken = np.concatenate([self.taken, taken])


def by_evidence(trial: Trial, fit: Fitted, offered: Mapping[str, int]) -> tuple[dict[Piece, float], Floats]:
    """The pieces to keep, with their evidence, and the coefficients without the others.

    Evidence is the log likelihood that a piece adds to all the rest. The bar rises with the share of its
    family that were of no use, as under a prior that leaves that share open (Scott and Berger 2010).
    `offered` counts each family.
    """
    model, spans = Shrinking(fit.coef, fit.root), dict(zip(trial.pieces, trial.spans, strict=True))
    freedom = {piece: float(fit.freedom[span].sum()) for piece, span in spans.items()}
    squares = (fit.target - fit.state.fitted) ** 2
    squares /= np.average(squares, weights=trial.w) or 1.0
    unevenness = {
        piece: _noise_where(piece, fit.coef[span], squares, trial.w) for piece, span in spans.items()
    }

    def evidence(piece: Piece) -> float:
        if (root := model.root(spans[piece])) is None:
            return 0.0
        explained = np.sum((model.coef[spans[piece]] @ root) ** 2) / (
            fit.noise * unevenness[piece] + model.lost
        )
        price = 2 * np.log(root.diagonal()).sum() - piece.width * log(fit.state.strengths[piece.key])
        return float((trial.n - 1) * np.log1p(explained) - price) / 2

    def bar(piece: Piece) -> float:
        count = kept_in[piece.family]
        odds = max(offered[piece.family] - count + 1, min(count, 4)) / count
        doubt = DOUBT[piece.family] - RICHNESS * log(len(kept)) + log(odds)
        least = max(LEAST, SLIGHT * len(trial.w)) * (PAIR_PRICE if piece.kind is Kind.PAIR else 1)
        # Pieces that were picked for fitting a few rows make the noise look smaller than it is.
        used = max(sum(freedom[each] for each in kept) - 3, 0) / trial.n
        return max(doubt, least) / max(1 - 2 * used, 0.1)

    def drop(piece: Piece) -> None:
        if freedom[piece] > 0.01:
            model.drop(spans[piece])
        del kept[piece]
        kept_in[piece.family] -= 1

    kept = {piece: evidence(piece) for piece in spans if piece.kind is not Kind.GROUPS}
    kept_in = Counter(piece.family for piece in kept)
    smooth = {piece.features: piece for piece in spans if piece.kind is Kind.SMOOTH}
    for piece in spans:
        if piece.kind is Kind.ROUGH and (rival := smooth.get(piece.features)):
            drop(piece if evidence(piece) < evidence(rival) + SMOOTH_START else rival)
    count = 0
    while count != len(kept):
        count = len(kept)
        for piece in sorted(kept, key=kept.__getitem__):
            kept[piece] = evidence(piece)
            if kept[piece] < bar(piece):
                drop(piece)
    return kept, model.coef


def _noise_where(piece: Piece, coef: Floats, squares: Floats, w: Floats) -> float:
    """How many times the usual variance the residuals have where the piece acts; at least 1."""
    mass = w * piece.design.times(piece.from_axes(coef)) ** 2
    return max(float(mass @ squares / (mass.sum() + 1e-300)), 1.0)


class HeldOut:
    """The same fit without each fold in turn, for rows that come in groups or in order of time."""

    def __init__(self, trial: Trial, fit: Fitted, folds: Folds) -> None:
        self.trial, self.target, mass = trial, fit.target, trial.w / len(trial.w)
        self.held: list[Ints] = []
        self.models: list[Shrinking] = []
        for train, held in folds.splits():
            design = trial.design.take(train)
            gram = trial.products(design, mass[train]) + np.diag(trial.penalty(fit.state))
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
        spans, kept = dict(zip(self.trial.pieces, self.trial.spans, strict=True)), dict(evidence)

        def proof(piece: Piece) -> float:
            change = self.values([model.change(spans[piece]) for model in self.models])
            rise = change * (change - 2 * errors) * self.trial.w[self.rows]
            return standard_score(rise, self.units) + min(log(1 + evidence[piece] / 10), 2.0)

        def drop(pieces: list[Piece]) -> Floats:
            for model, piece in product(self.models, pieces):
                model.drop(spans[piece])
            return self.target[self.rows] - self.fitted()

        errors = drop([piece for piece in spans if piece not in kept and piece.kind is not Kind.GROUPS])
        doubtful = [p for p in kept if p.kind is Kind.PAIR or not p.features[0].is_clock]
        for piece in sorted(doubtful, key=proof) * 2:
            if piece in kept and proof(piece) < PROOF:
                errors = drop([piece])
                del kept[piece]
        return kept


def standard_score(values: Floats, units: Ints) -> float:
    """How many standard errors their sum is above 0, if only rows of different units are independent."""
    sums = np.bincount(units, values / (np.abs(values).max() or 1.0))
    return float(sums.sum() / (np.sqrt(len(sums)) * sums.std() + 1e-300))
