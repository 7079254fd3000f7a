"""The first finding: which model to use, and how well it predicts new rows."""

import numpy as np

from steadfit.analysis.leaderboard import Comparison, Entry
from steadfit.analysis.study import COMPARISON, Study, by_mae
from steadfit.core.arrays import weighted_median
from steadfit.core.wording import joined, named, significant
from steadfit.text.document import Section

LEAST_GAIN = 0.01
EXACT = 1e-9  # of the error of the mean
ROBUST = {f"Linear ({name})" for name in ("MAE", "Huber", "MM")}


def recommendation(study: Study) -> Section:
    result, choice = study.comparison, study.choice
    if result is None or choice is None:
        return Section("The models could not be tested on new rows", [study.failures[COMPARISON]])
    mean, target, clean = result["mean"], named(study.target), study.without_suspects
    sampled, cleaned = _sampled(result), [] if clean is None else [_cleaned(clean)]
    if choice is mean or _adds_nothing(study, result, choice):
        best = _best(result)
        words = (
            f"On rows that it had not seen, the best, {_in_words(best)}, misses {target} by "
            f"{significant(best.mae)} on average, against {significant(mean.mae)} "
            "for always guessing the mean."
        )
        if clean is not None and mean.name not in (clean.best, *clean.tied):
            return Section(
                "Check the suspect cells first: they hide a useful model", [words + sampled, *cleaned]
            )
        return Section("No model clearly beats a constant guess", [words + sampled, *cleaned])
    accuracy = (
        f"On rows that it had not seen, it misses {target} by {significant(choice.mae)} on average "
        f"(RMSE {significant(choice.rmse)}), against {significant(mean.mae)} for always guessing the mean."
    )
    if choice.mae <= EXACT * mean.mae:
        accuracy = f"It predicts {target} exactly, on rows that it had not seen."
    title = f"Use {_in_words(choice)}" + ", a linear model that resists wild values" * (choice.name in ROBUST)
    return Section(title, [" ".join([accuracy + sampled, *cleaned]), _rivals(study, result, choice)])


def _adds_nothing(study: Study, result: Comparison, choice: Entry) -> bool:
    """On skewed noise, a robust fit beats the mean with no help from the features, as the median does."""
    rows, mean = study.sample, result["mean"]
    median = weighted_median(rows.y, rows.weigh(np.ones(rows.n)))
    guess = min(mean.mae, rows.total(np.abs(rows.y - median)) / rows.weight)
    gains = choice.mae < (1 - LEAST_GAIN) * guess or choice.rmse < (1 - LEAST_GAIN) * mean.rmse
    helped = gains or (choice.mae < mean.mae and any(effect.clear for effect in study.effects))
    return by_mae(result) and not helped


def _cleaned(clean: Comparison) -> str:
    return (
        f"Without the suspect rows, the best model misses by {significant(_best(clean).mae)} and the mean by "
        f"{significant(clean['mean'].mae)}.{_sampled(clean)}"
    )


def _rivals(study: Study, result: Comparison, choice: Entry) -> str:
    level = [_in_words(result[name]) for name in (result.best, *result.tied) if name != choice.name]
    words = f"It beats every other model on held-out {result.judge.name}, by more than noise."
    if level:
        words = f"On held-out {result.judge.name} it is level, within noise, with {joined(level, most=6)}."
    if study.swayed and choice.kind == "linear" and "least squares" in level:
        words += " But the suspect cells pull least squares aside."
    if choice.kind == "knn" and study.best_linear:
        linear = f"{_in_words(study.best_linear)} misses by {significant(study.best_linear.mae)}"
        words += f" So some of the pattern is not linear: {linear}."
    steadiest = min(_models(result), key=lambda entry: entry.rmse)
    if by_mae(result) and steadiest.rmse < choice.rmse - choice.rmse_error - EXACT * result["mean"].rmse:
        words += (
            f" If large misses cost most, prefer {_in_words(steadiest)}: RMSE {significant(steadiest.rmse)}."
        )
    return words


def _models(result: Comparison) -> list[Entry]:
    return [entry for entry in result.entries if entry.kind in ("linear", "knn")]


def _best(result: Comparison) -> Entry:
    return min(_models(result), key=lambda entry: entry.mae)


def _sampled(result: Comparison) -> str:
    return f" That is on a sample of {result.n_rows:,} rows." * (result.n_rows < result.n_total)


def _in_words(entry: Entry) -> str:
    if entry.kind == "knn":
        return f"k-NN (k = {entry.hyperparameters['k']})"
    return "least squares" if entry.loss.name == "MSE" else f"the {entry.loss.name} fit"
