"""What is chosen about the target: the loss, the transform, and the limits of predictions."""

from collections.abc import Sequence

import numpy as np

from steadfit.analysis.auto.features import Feature
from steadfit.analysis.auto.held_out import standard_score
from steadfit.analysis.auto.wild import ranks
from steadfit.core.arrays import Floats, Ints, weighted_median
from steadfit.inference.prediction.units import Units
from steadfit.losses import MAE, MSE, Bisquare, Huber, Loss
from steadfit.rows import Block
from steadfit.terms.transform import Transform

PROOF = 2.0  # standard errors, by which a transform must lower the error
UNEVEN, HINT = 3.0, 0.5  # if errors grow with the prediction by the one, the other will do
TAINTED = 0.006  # the share of a column's cells that are wild
FEWEST = 25  # rows, below which no test can tell transforms apart
REACH = 0.5  # how far predictions may go beyond the targets, in spans of the targets
TREND_REACH = 20.0  # the same for a forecast
PILED = 0.02  # the share of rows at an end, from which it is taken for a floor or a ceiling


def is_lumped(sample: Block) -> bool:
    """Whether the target is mostly one value or has only two, so that its median says next to nothing."""
    is_middle = sample.y == weighted_median(sample.y, sample.w)
    return sample.total(1.0 * is_middle) >= sample.weight / 2 or len(np.unique(sample.y)) <= 2


def default_loss(sample: Block, features: Sequence[Feature]) -> Loss:
    """Where several columns have wild cells, more went unseen, and those have leverage even under Huber's."""
    if is_lumped(sample):
        return MSE()
    n_tainted = sum(each.n_wild > TAINTED * sample.n + 1 for each in features)
    return Bisquare() if n_tainted > 1 else Huber()


def transforms(sample: Block, lowest: float) -> list[Transform]:
    """Those on offer, the plainest first. `lowest` is of all the rows."""
    if lowest < 0 or sample.n < FEWEST or is_lumped(sample):
        return [Transform.NONE]
    return [Transform.NONE, Transform.SQRT, Transform.LOG if lowest > 0 else Transform.LOG1P]


def best_transform(
    fitted: dict[Transform, Floats], y: Floats, w: Floats, units: Ints, loss: Loss
) -> Transform:
    """From what each would predict for these rows if they were new. The first stays unless clearly beaten."""
    costs = {transform: w * _costs(transform, each, y, w, loss) for transform, each in fitted.items()}
    first, best = next(iter(costs)), min(costs, key=lambda transform: costs[transform].sum())
    sizes = np.sqrt(costs[first])
    is_uneven = standard_score((sizes - sizes.mean()) * (ranks(fitted[first]) - 0.5), units) > UNEVEN
    proof = HINT if is_uneven else PROOF
    return best if standard_score(costs[first] - costs[best], units) > proof else first


def _costs(transform: Transform, fitted: Floats, y: Floats, w: Floats, loss: Loss) -> Floats:
    if loss.exact_form == "squared" and transform:
        offset = Units(transform).lacking(transform.forward(y) - fitted, w)
        is_root = transform is Transform.SQRT
        predicted = transform.inverse(fitted) + offset if is_root else transform.inverse(fitted + offset)
    else:
        predicted = transform.inverse(fitted)
    judge = loss if loss.exact_form in ("squared", "quantile") else MAE()
    return judge.value(y - predicted.clip(*limits(y)))


def limits(y: Floats, has_trend: bool = False) -> tuple[float, float]:
    """No prediction passes these. Nor does it change sign if the target never does."""
    reach = TREND_REACH if has_trend else REACH

    def highest(y: Floats) -> float:
        top = float(y.max())
        if (y == top).sum() >= max(PILED * len(y), 5) or len(np.unique(y)) == 2:
            return top
        beyond = top + reach * float(np.ptp(y))
        return min(beyond, 0.0) if top <= 0 else beyond

    return -highest(-y), highest(y)
