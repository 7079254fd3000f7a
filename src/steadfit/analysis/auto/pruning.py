"""Which pieces to keep. They are judged one at a time, the weakest first, so of two twins one stays."""

from collections import Counter
from collections.abc import Mapping
from math import log

import numpy as np
from scipy.linalg import lapack

from steadfit.analysis.auto.pieces import PLAINER, Kind, Piece
from steadfit.analysis.auto.trial import Fitted, Trial
from steadfit.core.arrays import Floats
from steadfit.solvers.linalg import inverse_root

DOUBT = {"main": 2.2, "bend": 3.3, "pair": 3.0}  # log odds against the only piece of a model
RICHNESS = 0.7  # how fast that falls with the logarithm of the number of pieces
# Where bends or other pairs are certain, the truth is no sum of lines, and weak pairs are mostly real.
CERTAIN = 4.0  # evidence
COMPANY = 1.0  # how far each of the first two lowers a pair's doubt; twice that if both its columns act alone
FADED = 0.01  # degrees of freedom, below which a piece does nothing
MOST_UNEVEN = 10.0  # with more, a few misses would cancel a piece that explains most of the target
LEAST = 0.3  # evidence, however many of the family are kept
SLIGHT = 1e-4  # evidence for each row; less changes the error by under 0.01%
DISTINCT = 0.01  # evidence for each row that keeps a piece, however much of it others could take over
PAIR_PRICE = 5  # times as much for a pair, which is harder to read
HEAD_START = {Kind.LOG: 1.0, Kind.ROUGH: 2.0}  # evidence by which it must beat its plainer rival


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
    model, spans = Shrinking(fit.coef, fit.root), trial.spans
    freedom = {piece: float(fit.freedom[span].sum()) for piece, span in spans.items()}
    squares = (fit.target - fit.state.fitted) ** 2
    squares /= np.average(squares, weights=trial.w) or 1.0
    acting = (piece for piece in spans if freedom[piece] >= FADED)
    unevenness = {piece: _noise_where(trial.part(piece, fit.coef), squares, trial.w) for piece in acting}

    def evidence(piece: Piece) -> float:
        if freedom[piece] < FADED or (root := model.root(spans[piece])) is None:
            return 0.0
        explained = np.sum((model.coef[spans[piece]] @ root) ** 2) / (
            fit.noise * unevenness[piece] + model.lost
        )
        price = 2 * np.log(root.diagonal()).sum() - piece.width * log(fit.state.strengths[piece.key])
        return float((trial.n - 1) * np.log1p(explained) - price) / 2

    def inflation(piece: Piece) -> float:
        """How many times as large its effect is as the part of it that no other piece could take over."""
        span, strength = spans[piece], fit.state.strengths[piece.key]
        root, coef = model.root(span), model.coef[span]
        whole = coef @ (trial.likelihood.gram.corner[span, span] @ coef + strength * coef)
        return 1.0 if root is None else float(whole / (np.sum((coef @ root) ** 2) + 1e-300))

    def bar(piece: Piece) -> float:
        count = kept_in[piece.family]
        odds = max(offered[piece.family] - count + 1, min(count, 4)) / count
        doubt = DOUBT[piece.family] - RICHNESS * log(len(kept)) + log(odds)
        if piece.kind is Kind.PAIR:
            certain = sum(kept[p] > CERTAIN for p in kept if p.family != "main" and p is not piece)
            alone = {p.features[0] for p in kept if p.family != "pair"}
            doubt -= COMPANY * min(certain, 2) * (2 if alone.issuperset(piece.features) else 1)
        least = max(LEAST, SLIGHT * len(trial.w)) * (PAIR_PRICE if piece.kind is Kind.PAIR else 1)
        # Effects that mostly cancel each other cannot be read, so they must gain more.
        if least < kept[piece] < 10 * DISTINCT * len(trial.w):  # else it would change nothing
            least = max(least, min(SLIGHT * inflation(piece), DISTINCT) * len(trial.w))
        # Pieces that were picked for fitting a few rows make the noise look smaller than it is.
        used = max(sum(freedom[each] for each in kept) - 3, 0) / trial.n
        return max(doubt, least) / max(1 - 2 * used, 0.1)

    def drop(piece: Piece) -> None:
        if freedom[piece] >= FADED:
            model.drop(spans[piece])
        del kept[piece]
        kept_in[piece.family] -= 1

    kept = {piece: evidence(piece) for piece in spans if piece.kind is not Kind.GROUPS}
    kept_in = Counter(piece.family for piece in kept)
    by_key = {piece.key: piece for piece in spans}
    for piece in spans:
        if piece.kind in PLAINER and (rival := by_key.get(piece.role)):
            drop(piece if evidence(piece) < evidence(rival) + HEAD_START[piece.kind] else rival)
    count = 0
    while count != len(kept):
        count = len(kept)
        for piece in sorted(kept, key=kept.__getitem__):
            kept[piece] = evidence(piece)
            if kept[piece] < bar(piece):
                drop(piece)
    return kept, model.coef


def _noise_where(part: Floats, squares: Floats, w: Floats) -> float:
    """How many times the usual variance the residuals have where a piece acts; at least 1."""
    mass = w * part**2
    return min(max(float(mass @ squares / (mass.sum() + 1e-300)), 1.0), MOST_UNEVEN)
