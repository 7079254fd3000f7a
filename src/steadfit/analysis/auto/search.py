"""Rounds of adding the pieces that promise most, fitting them all together, and pruning."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from steadfit.analysis.auto.choice import Choice
from steadfit.analysis.auto.features import Feature, groups_of
from steadfit.analysis.auto.held_out import HeldOut, folds_of
from steadfit.analysis.auto.pieces import MOST_KNOTS, Kind, Piece, pieces_of
from steadfit.analysis.auto.pruning import by_evidence
from steadfit.analysis.auto.screen import Pairs, can_pair, promise
from steadfit.analysis.auto.slips import Slips
from steadfit.analysis.auto.transforms import Transforms
from steadfit.analysis.auto.trial import Fitted, State, Trial, deviations
from steadfit.core.arrays import Floats
from steadfit.core.progress import track
from steadfit.losses import Loss
from steadfit.rows import Block
from steadfit.terms.transform import Transform

ROUNDS = 3  # after the first
ROOM = {"main": 120, "bend": 24, "pair": 8}  # new pieces in a round
ROWS_EACH = {"main": 3, "bend": 10, "pair": 20}  # that those need
PAIRS_EACH = 3  # new pairs of one feature in a round; more would mostly say the same
PAIRED = 30  # features, the weightiest, among which pairs are sought
PROMISING, CONVINCING = 0.3, 5.0  # for a first try, and a second
MOST_COLUMNS = 1200
ROWS_A_KNOT = 10  # that a rough rival needs
CROWDED = 0.25  # the share of its coefficients that a piece uses, from which more knots are considered
WORTH = 0.03  # what they must promise, for each coefficient
FULL = {Kind.PAIR: 0.4, Kind.ROUGH: 0.65, Kind.SMOOTH: 0.95, Kind.YEARLY: 0.9}  # likewise, without a promise


class Search:
    """It begins with what each feature gives alone. `finish` makes the further rounds."""

    def __init__(
        self, features: Sequence[Feature], sample: Block, loss: Loss, transforms: Sequence[Transform]
    ) -> None:
        assert sample.w is not None
        self.features, self.y, self.w, self.loss = features, sample.y, sample.w, loss
        self.n = _independent_rows(sample)
        self.folds = folds_of(sample)
        self.groups = [Piece(Kind.GROUPS, (feature,)) for feature in groups_of(sample)]
        self.singles = [piece for feature in features for piece in pieces_of(feature)]
        self.offered = Counter(family for family, _ in {(p.family, p.features) for p in self.singles})
        self.tries: Counter[object] = Counter()
        self.kept: dict[Piece, float] = {}  # with their evidence
        self.pairs: Pairs | None = None
        self.transforms = Transforms(transforms, self.y, self.folds)
        self.transform = transforms[len(transforms) // 2]
        self.state = self.transforms.first_state(self.transform)
        tamed = self.transforms.first_state(transforms[0]).fitted
        promises = {piece: promise(piece, tamed, self.n) for piece in self.singles}
        self.slips = self._slips(*self._try(self._admitted(promises, []), (2, 1)))

    def _slips(self, trial: Trial, coef: Floats) -> Slips:
        effects: dict[Feature, Floats] = {}
        for piece in self.kept:
            if piece.is_bend or piece.kind in (Kind.LINE, Kind.LOG):
                effects[piece.features[0]] = effects.get(piece.features[0], 0) + trial.part(piece, coef)
        residuals = self.state.y - self.state.fitted
        return Slips(effects, residuals, deviations(residuals, self.state.y)[0])

    def finish(self) -> Choice:
        for _ in track(range(ROUNDS), "Choosing the model"):
            if not self._grow():
                break
        transform, loss = self.transform if self.kept else self.transforms.offered[0], self.loss
        deviation, least = deviations(self.state.y - self.state.fitted, self.state.y)
        if loss.has_open_scale and deviation < least and self.kept:
            loss = loss.with_noise_scale(least)
        return Choice.of(transform, loss, self.kept, self.folds.scheme if self.folds else None)

    def _try(self, pieces: list[Piece], steps: Sequence[int]) -> tuple[Trial, Floats]:
        """Fit them together, choose the transform afresh, and prune. It gives the coefficients that stay."""
        trial = Trial(pieces + self.groups, self.w, self.n, self.loss)
        fit = trial.fit(self.state, steps)
        before = self.transform
        self.transform, fit = self.transforms.best(trial, fit, before)
        if not self.state.strengths or self.transform is not before:
            fit = trial.fit(fit.state, (3,))
        return trial, self._prune(trial, fit)

    def _grow(self) -> bool:
        """One round, and whether another is worth making."""
        if self.pairs is None:
            self.pairs = Pairs(self._weightiest(), self.w)
            self.offered["pair"] = len(self.pairs)
        keys, present = {piece.key for piece in self.kept}, {piece.role for piece in self.kept}
        absent = [piece for piece in self.singles if piece.role not in present]
        absent += self._rough_rivals()
        promises = {piece: promise(piece, self.residuals, self.n) for piece in absent}
        promises |= self.pairs.promises(self.residuals, self.n)
        promises = {
            piece: value
            for piece, value in promises.items()
            if piece.key not in keys and self._is_worth_a_try(piece, value)
        }
        pieces = self._admitted(promises, self._refined())
        if pieces == list(self.kept):
            return False
        before = set(self.kept)
        self._try(pieces, (1, 2))
        has_untried = any(piece.family == "main" and not self.tries[piece.key] for piece in self.singles)
        return has_untried or not self.kept.keys() <= before

    def _rough_rivals(self) -> list[Piece]:
        """Detail that was lost in the noise of an earlier round may show beside a smooth curve now."""
        if len(self.y) < ROWS_A_KNOT * MOST_KNOTS:
            return []
        smooth = (p for p in self.kept if p.kind is Kind.SMOOTH and not p.features[0].is_of_groups)
        return [Piece(Kind.ROUGH, piece.features, MOST_KNOTS) for piece in smooth]

    def _is_worth_a_try(self, piece: Piece, promised: float) -> bool:
        """Among correlated columns a line can matter and promise nothing, so each gets one try."""
        if self.tries[piece.key]:
            return self.tries[piece.key] == 1 and promised > CONVINCING
        return piece.family == "main" or promised > PROMISING

    def _weightiest(self) -> list[Feature]:
        weight: Counter[Feature] = Counter()
        for piece, evidence in self.kept.items():
            weight.update({piece.features[0]: evidence})
        best = sorted(filter(can_pair, self.features), key=lambda feature: -weight[feature])[:PAIRED]
        return [feature for feature in self.features if feature in best]

    def _refined(self) -> list[Piece]:
        """The pieces so far, with more knots where those promise enough and there is room."""
        crowded = (piece for piece in self.kept if self.freedom[piece] > CROWDED * piece.width)
        finer = {piece: better for piece in crowded if (better := piece.finer())}
        worth = {
            piece: (promise(better, self.residuals, self.n, piece.width) - PROMISING) / better.width
            for piece, better in finer.items()
            if piece.width < better.width <= len(self.y) / 4
        }
        room, pieces = MOST_COLUMNS - sum(piece.width for piece in self.kept), {p: p for p in self.kept}
        for piece in sorted(worth, key=lambda piece: -worth[piece]):
            added = finer[piece].width - piece.width
            is_full = (
                self.freedom[piece] > FULL[piece.kind] * piece.width and self.kept[piece] > piece.width / 2
            )
            if (worth[piece] > WORTH or is_full) and added <= 0.6 * room:
                pieces[piece], room = finer[piece], room - added
        return list(pieces.values())

    def _admitted(self, promises: dict[Piece, float], pieces: list[Piece]) -> list[Piece]:
        """Those pieces, and the most promising others that there is room for."""
        room = {family: min(count, self.n // ROWS_EACH[family]) for family, count in ROOM.items()}
        columns, paired = MOST_COLUMNS - sum(piece.width for piece in pieces), Counter[Feature]()
        for piece in sorted(promises, key=lambda piece: (piece.family != "main", -promises[piece])):
            is_pair = piece.kind is Kind.PAIR
            is_repeat = is_pair and any(paired[feature] >= PAIRS_EACH for feature in piece.features)
            if room[piece.family] > 0 and not is_repeat and 0 < piece.width <= columns:
                pieces.append(piece)
                paired.update(piece.features * is_pair)
                room[piece.family] -= 1
                self.tries[piece.key] += 1
                columns -= piece.width
        return pieces

    def _prune(self, trial: Trial, fit: Fitted) -> Floats:
        self.kept, coef = by_evidence(trial, fit, self.offered)
        if self.folds:
            self.kept = HeldOut(trial, fit, self.folds).proven(self.kept)
        self.freedom = {piece: fit.freedom[span].sum() for piece, span in trial.spans.items()}
        strengths = {piece.key: fit.state.strengths[piece.key] for piece in [*self.kept, *self.groups]}
        self.state = State(fit.state.y, trial.values(coef), strengths)
        self.residuals: Floats = trial.working(self.state.y, self.state.fitted)[0]
        return coef


def _independent_rows(sample: Block) -> float:
    """Equal rows are separate draws if the target has few values. Otherwise they are copies of one."""
    n_targets, total = len(np.unique(sample.y)), float(np.sum(sample.extras.get("count", sample.n)))
    if n_targets == total:
        return total
    cells = np.ascontiguousarray(np.column_stack([sample.X, sample.y]))
    n_distinct = len(set(map(bytes, cells)))
    return n_distinct if n_targets > max(n_distinct / 2, 10) else total
