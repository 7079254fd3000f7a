"""Whether to fit the target, its square root or its logarithm."""

from collections.abc import Sequence

import numpy as np

from steadfit.analysis.auto.held_out import HeldOut, standard_score
from steadfit.analysis.auto.target import is_lumped, limits
from steadfit.analysis.auto.trial import Fitted, State, Trial, is_ordinary
from steadfit.analysis.auto.wild import ranks
from steadfit.core.arrays import Floats, value_at
from steadfit.inference.prediction.units import Units
from steadfit.losses import MAE, Loss
from steadfit.rows import Block
from steadfit.solvers.tuning.folds import Folds
from steadfit.terms.transform import Transform

FEWEST = 25  # rows, below which no test can tell transforms apart
PROOF = 2.0  # standard errors, by which a transform must lower the error
UNEVEN, HINT = 3.0, 0.5  # if errors grow with the prediction by the one, the other will do


def transforms(sample: Block, lowest: float) -> list[Transform]:
    """Those on offer, the plainest first. `lowest` is of all the rows."""
    if lowest < 0 or sample.n < FEWEST or is_lumped(sample):
        return [Transform.NONE]
    return [Transform.NONE, Transform.SQRT, Transform.LOG if lowest > 0 else Transform.LOG1P]


class Transforms:
    """The target under each that is offered, less its median."""

    def __init__(self, offered: Sequence[Transform], y: Floats, folds: Folds | None) -> None:
        self.offered, self.y, self.folds = offered, y, folds
        self.centres = {each: float(np.median(each.forward(y))) for each in offered}

    def centred(self, transform: Transform, values: Floats) -> Floats:
        return transform.forward(values) - self.centres[transform]

    def first_state(self, transform: Transform) -> State:
        """The first working target is the target itself, without its wildest values."""
        y = self.centred(transform, self.y)
        low, high = (value_at(y, None, share * len(y)) for share in (0.05, 0.95))
        reach = high - low or np.inf
        return State(y, y.clip(low - reach, high + reach), {})

    def best(self, trial: Trial, fit: Fitted, current: Transform) -> tuple[Transform, Fitted]:
        """Strengths differ little between transforms, so those of `fit`, and its factor, serve for all."""
        if len(self.offered) == 1:
            return current, fit
        predicted = current.inverse(fit.state.fitted + self.centres[current]).clip(self.y.min(), self.y.max())

        def refit(other: Transform) -> Fitted:
            state = State(self.centred(other, self.y), self.centred(other, predicted), fit.state.strengths)
            return trial.fit(state, (0, 0))

        fits = {each: fit if each is current else refit(each) for each in self.offered}
        best = self._judged(trial, fits)
        return best, fits[best]

    def _judged(self, trial: Trial, fits: dict[Transform, Fitted]) -> Transform:
        """By what each would predict for the rows if they were new. The first stays unless clearly beaten."""
        fitted, rows = {}, np.arange(len(self.y))
        for each, fit in fits.items():
            if self.folds:
                held_out = HeldOut(trial, fit, self.folds)
                fitted[each], rows = held_out.fitted(), held_out.rows
            else:  # as if each row had the mean leverage
                leverage = min(fit.freedom.sum() / trial.n, 0.9)
                fitted[each] = fit.state.fitted - (fit.target - fit.state.fitted) * leverage / (1 - leverage)
        is_used = np.any([is_ordinary(*fit.state[:2], trial.loss) for fit in fits.values()], axis=0)[rows]
        rows, fitted = rows[is_used], {each: fitted[each][is_used] + self.centres[each] for each in fits}
        units = self.folds.units(rows) if self.folds else np.arange(len(rows))

        y, w = self.y[rows], trial.w[rows]
        costs = {each: w * _costs(each, fitted[each], y, w, trial.loss) for each in fits}
        first, best = self.offered[0], min(costs, key=lambda each: costs[each].sum())
        sizes = np.sqrt(costs[first])
        is_uneven = standard_score((sizes - sizes.mean()) * (ranks(fitted[first]) - 0.5), units) > UNEVEN
        gain = standard_score(costs[first] - costs[best], units)
        return best if gain > (HINT if is_uneven else PROOF) else first


def _costs(transform: Transform, fitted: Floats, y: Floats, w: Floats, loss: Loss) -> Floats:
    if loss.exact_form == "squared" and transform:
        offset = Units(transform).lacking(transform.forward(y) - fitted, w)
        is_root = transform is Transform.SQRT
        predicted = transform.inverse(fitted) + offset if is_root else transform.inverse(fitted + offset)
    else:
        predicted = transform.inverse(fitted)
    judge = loss if loss.exact_form in ("squared", "quantile") else MAE()
    return judge.value(y - predicted.clip(*limits(y)))
