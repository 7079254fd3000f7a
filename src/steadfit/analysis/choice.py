"""Which of the compared models to recommend."""

from collections.abc import Mapping

import numpy as np

from steadfit.analysis.leaderboard import Comparison, Entry
from steadfit.core.arrays import weighted_median
from steadfit.losses import registered_name
from steadfit.rows import Block

MUCH = 0.1  # of a typical error
LEAST_GAIN = 0.01
EXACT = 1e-9  # of the error of the mean


def best_linear(result: Comparison, misses: Mapping[str, float], pulled: bool, swayed: bool) -> Entry | None:
    """Least squares, the familiar fit, unless it predicts worse or the suspects sway it.

    `misses` holds the mean error of each loss's fit on the rows that are not suspect.
    """
    linear = [entry for entry in result.entries if entry.kind == "linear" and entry.loss.name in misses]
    if pulled and _by_mae(result):  # a wild feature spoils MAE and Huber too
        least = min((misses[entry.loss.name] for entry in linear), default=0.0)
        linear = [entry for entry in linear if misses[entry.loss.name] <= (1 + MUCH) * least]
    linear.sort(key=lambda entry: entry.mae if _by_mae(result) else entry.held_out_loss)
    level = [entry for entry in linear if entry.name in leaders(result)]
    if not level and _by_mae(result):
        level = [entry for entry in linear if entry.mae <= linear[0].mae + linear[0].mae_error]
    # Least squares is wanted unless it is swayed; then any other fit is.
    wanted = [entry for entry in level if (entry.loss.exact_form == "squared") != swayed]
    return next(iter(wanted or level or linear), None)


def choose(result: Comparison, linear: Entry | None) -> Entry:
    """Among the models that are level, the mean comes first and k-NN last."""
    entries = result["mean"], linear, result[result.best]
    return next(entry for entry in entries if entry and entry.name in leaders(result))


def leaders(result: Comparison) -> tuple[str, ...]:
    return result.best, *result.tied


def closest(result: Comparison) -> Entry:
    """The model with the least mean error, of those that use the features."""
    return min(_models(result), key=lambda entry: entry.mae)


def steadier(result: Comparison, choice: Entry) -> Entry | None:
    """A model whose RMSE is clearly lower than that of a `choice` made by MAE."""
    steadiest = min(_models(result), key=lambda entry: entry.rmse)
    noise = choice.rmse_error + EXACT * result["mean"].rmse
    return steadiest if _by_mae(result) and steadiest.rmse < choice.rmse - noise else None


def beats_constant(result: Comparison, choice: Entry, rows: Block, has_clear_effect: bool) -> bool:
    """On skewed noise, a robust fit beats the mean with no help from the features, as the median does."""
    mean = result["mean"]
    if choice is mean or not _by_mae(result):
        return choice is not mean
    median = weighted_median(rows.y, rows.weigh(np.ones(rows.n)))
    guess = min(mean.mae, rows.total(np.abs(rows.y - median)) / rows.weight)
    gains = choice.mae < (1 - LEAST_GAIN) * guess or choice.rmse < (1 - LEAST_GAIN) * mean.rmse
    return gains or (choice.mae < mean.mae and has_clear_effect)


def _by_mae(result: Comparison) -> bool:
    return registered_name(result.judge) == "mae"


def _models(result: Comparison) -> list[Entry]:
    return [entry for entry in result.entries if entry.kind in ("linear", "knn")]
