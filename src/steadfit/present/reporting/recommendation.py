"""The first finding: which model to use, and how well it predicts new rows."""

from steadfit.analysis.choice import EXACT, beats_constant, choose, closest, leaders, steadier
from steadfit.analysis.leaderboard import Comparison, Entry
from steadfit.analysis.study import COMPARISON, Study
from steadfit.core.wording import joined, named, significant
from steadfit.text.document import Section

ROBUST = {f"Linear ({name})" for name in ("MAE", "Huber", "MM")}


def recommendation(study: Study) -> Section:
    if (result := study.comparison) is None:
        return Section("The models could not be tested on new rows", [study.failures[COMPARISON]])
    choice, target, clean = choose(result, study.best_linear), named(study.target), study.without_suspects
    sampled, cleaned = _sampled(result), [] if clean is None else [_cleaned(clean)]
    unseen = "On rows that it had not seen"
    against = f"against {significant(result['mean'].mae)} for always guessing the mean.{sampled}"
    if not beats_constant(result, choice, study.sample, any(effect.clear for effect in study.effects)):
        best, title = closest(result), "No model clearly beats a constant guess"
        if clean is not None and clean["mean"].name not in leaders(clean):
            title = "Check the suspect cells first: they hide a useful model"
        miss = f"misses {target} by {significant(best.mae)} on average"
        return Section(title, [f"{unseen}, the best, {_in_words(best)}, {miss}, {against}", *cleaned])
    miss = f"misses {target} by {significant(choice.mae)} on average (RMSE {significant(choice.rmse)})"
    accuracy = f"{unseen}, it {miss}, {against}"
    if choice.mae <= EXACT * result["mean"].mae:
        accuracy = f"It predicts {target} exactly, on rows that it had not seen.{sampled}"
    why = ", a linear model that resists wild values" if choice.name in ROBUST else ""
    return Section(
        f"Use {_in_words(choice)}{why}", [" ".join([accuracy, *cleaned]), _rivals(study, result, choice)]
    )


def _cleaned(clean: Comparison) -> str:
    return (
        f"Without the suspect rows, the best model misses by {significant(closest(clean).mae)} and the mean "
        f"by {significant(clean['mean'].mae)}.{_sampled(clean)}"
    )


def _rivals(study: Study, result: Comparison, choice: Entry) -> str:
    level = [_in_words(result[name]) for name in leaders(result) if name != choice.name]
    words = f"It beats every other model on held-out {result.judge.name}, by more than noise."
    if level:
        words = f"On held-out {result.judge.name} it is level, within noise, with {joined(level, most=6)}."
    if study.swayed and choice.kind == "linear" and "least squares" in level:
        words += " But the suspect cells pull least squares aside."
    if choice.kind == "knn" and study.best_linear:
        linear = f"{_in_words(study.best_linear)} misses by {significant(study.best_linear.mae)}"
        words += f" So some of the pattern is not linear: {linear}."
    if other := steadier(result, choice):
        words += f" If large misses cost most, prefer {_in_words(other)}: RMSE {significant(other.rmse)}."
    return words


def _sampled(result: Comparison) -> str:
    return f" That is on a sample of {result.n_rows:,} rows." if result.n_rows < result.n_total else ""


def _in_words(entry: Entry) -> str:
    if entry.kind == "knn":
        return f"k-NN (k = {entry.hyperparameters['k']})"
    return "least squares" if entry.loss.exact_form == "squared" else f"the {entry.loss.name} fit"
