"""`sf.auto`: a formula chosen from the data, and then fitted like any other.

wild.py        cells that are too far out to be true
slips.py       and those that only a fit shows
features.py    the variables on offer, with their values in a sample of the rows
pieces.py      what a model is made of: lines, bends, levels and pairs
screen.py      what a piece promises, from the residuals alone
trial.py       some pieces fitted together, and the evidence for each
pruning.py     which of them to keep
held_out.py    and whether they predict other groups, or later rows
target.py      the loss, and the limits of predictions
transforms.py  the target's transform
search.py      rounds of adding and pruning
choice.py      the outcome, as a formula and as terms
giveaways.py   columns that give the target away
notes.py       the choices in words
"""

from dataclasses import replace
from typing import Any

import numpy as np

from steadfit.analysis.auto.features import features_of
from steadfit.analysis.auto.giveaways import giveaways
from steadfit.analysis.auto.notes import described
from steadfit.analysis.auto.search import Search
from steadfit.analysis.auto.target import default_loss, with_limits
from steadfit.analysis.auto.transforms import transforms
from steadfit.analysis.auto.trial import is_ordinary
from steadfit.core.arrays import Floats
from steadfit.core.errors import UsageError
from steadfit.core.parallel import serial_blas
from steadfit.data.dataset import Dataset, as_dataset
from steadfit.losses import Bisquare, Loss, as_loss
from steadfit.models.figures import LiveFigures
from steadfit.models.fitting import fit_problem
from steadfit.models.linear import Fit
from steadfit.rows import Block, Rows
from steadfit.solvers import Problem

SAMPLE_ROWS, SAMPLE_CELLS = 20_000, 2_000_000  # the most that choices are made on


def auto(
    data: Any,
    target: Any = None,
    *,
    features: Any = None,
    loss: str | Loss | None = None,
    weights: Any = None,
    **reading: Any,
) -> Fit:
    """Choose a model's transform, curves, levels and interactions from the data, and fit it.

    The default loss is Huber's, or MSE for a target that is mostly one value or has only two.
    `groups=` and `time=` make each term prove itself on other groups, or on later rows.
    """
    if reading.get("absorb") is not None:
        raise UsageError("auto shrinks the effects of levels, and absorbs none. Leave `absorb` out.")
    if not reading.get("intercept", True):
        raise UsageError("An automatic model always has an intercept. Leave `intercept` out.")
    reading["blanks"] = reading.get("blanks") or "fill"
    dataset = as_dataset(data, target, features=features, weights=weights, caller=auto, **reading)
    return auto_fit(dataset, loss)


def auto_fit(dataset: Dataset, loss: str | Loss | None = None) -> Fit:
    """`auto` for data that has been read. Only the rows of `dataset` have a say in any choice."""
    encoding, sample = replace(dataset.encoding, fills=True), _sample(dataset.values)
    lowest = dataset.values.reduce(_lowest, lambda one, other: np.fmin(one, other))
    offered = [encoding.transform] if encoding.transform else transforms(sample, lowest[-1])
    with serial_blas():
        features = features_of(encoding, sample, lowest[:-1])
        chosen_loss = default_loss(sample, features) if loss is None else as_loss(loss)
        search = Search(features, sample, chosen_loss, offered)
        if loss is None and chosen_loss.exact_form != "squared" and search.slips.are_common():
            sound = sample.take(np.flatnonzero(~search.slips.doubtful_rows()))
            # Those rows lack the tails, so their ranges bound nothing.
            narrower = [replace(each, bounds=()) for each in features_of(encoding, sound, lowest[:-1])]
            search = Search(narrower, sound, Bisquare(), offered)
        choice = search.finish()
    final = dataset.encoded(choice.encoding(encoding, dataset.values), learn=False)
    fit = fit_problem(final, Problem(final.rows, True), choice.loss)

    rows = dataset.with_values(sample, fit.encoding).rows.collect()
    ordinary = np.flatnonzero(is_ordinary(rows.y, rows.design.fitted(fit.solution.beta), fit.loss))
    has_trend = any(feature.is_clock for feature in choice.features)
    return replace(
        fit,
        figures=LiveFigures(fit.training, fit.solution, fit.encoding, n_chosen=len(fit.encoding.terms)),
        units=with_limits(fit.units, sample.y[ordinary], has_trend),
        choices=described(choice, features, fit, sample.n, sample.n - len(ordinary), loss is None),
        giveaways=giveaways(features, sample.y, ordinary, encoding.target),
    )


def _lowest(block: Block) -> Floats:
    """Of each column, and lastly of the target."""
    return np.append(np.fmin.reduce(block.X, axis=0), block.y.min())


def _sample(values: Rows) -> Block:
    """The same rows wherever they are kept, with weights whose mean is 1."""
    size = min(SAMPLE_ROWS, max(SAMPLE_CELLS // max(values.n_columns, 1), 2000))
    sample = Rows.sample(values, size) if values.in_memory else values.sample(size)
    w = np.ones(sample.n) if sample.w is None else sample.w / sample.w.mean()
    return sample._replace(w=w)
