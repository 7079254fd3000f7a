"""The first finding: which model to use, and how well it predicts new rows."""

from steadfit.analysis.choice import SIMPLEST_FIRST
from steadfit.analysis.leaderboard import CONSTANTS, Comparison, Entry
from steadfit.analysis.study import COMPARISON, Study
from steadfit.core.wording import joined, named, significant
from steadfit.text.document import Section

RIVALS = {"linear": "a linear fit", "auto": "the automatic model", "knn": "k-NN (the mean of similar rows)"}
ROBUST = {f"Linear ({name})" for name in ("MAE", "Huber", "MM")}
EXACT = 1e-9  # of the baseline's error
NOTABLE = 0.1  # of an error
UNSEEN = {
    "shuffled": "rows that it had not seen",
    "group": "groups that it had not seen",
    "time": "later rows",
}
MEASURES = {
    "MAE": "That is the mean absolute error (MAE): the average size of a miss.",
    "RMSE": "That is the root mean squared error (RMSE), which counts large misses most.",
}
KINDS = {
    "auto": "The automatic model adds up lines, curves and the effects of levels, chosen from the data.",
    "linear": "It adds a fixed amount for each unit of a number, and for each level of a category.",
    "knn": "k-NN predicts a row by averaging the k rows that are most like it.",
}


def recommendation(study: Study) -> Section:
    if (result := study.comparison) is None:
        return Section("The models could not be tested on new rows", [study.failures[COMPARISON]])
    choice = result[result.recommended]
    models = sorted((entry for entry in result.entries if entry.kind in SIMPLEST_FIRST), key=result.error)
    if choice.kind in CONSTANTS:
        words = _accuracy(study, result, models[0], f"the best, {in_words(models[0])},")
        return Section(
            "No model clearly beats a constant guess", [words, *_forecast(result, models[0], models)]
        )
    why = ", a linear model that resists wild values" if choice.name in ROBUST else ""
    if result.series and (forecaster := _forecaster(choice, models)) is not choice:
        why = f" to fill gaps, but {in_words(forecaster)} to forecast"
    if study.giveaways:
        why = f", but first check the columns that give {named(study.target)} away"
    paragraphs = [_accuracy(study, result, choice, "it"), *_forecast(result, choice, models)]
    return Section(
        f"Use {in_words(choice)}{why}", [*paragraphs, _rivals(result, choice, models)], study.giveaways
    )


def in_words(entry: Entry) -> str:
    if entry.kind in CONSTANTS:
        return f"the {entry.name.lower()}" if entry.name in ("Mean", "Median") else "the best constant"
    if entry.kind == "linear":
        return "least squares" if entry.loss.exact_form == "squared" else f"the {entry.loss.name} fit"
    return f"k-NN (k = {entry.hyperparameters['k']})" if entry.kind == "knn" else "the automatic model"


def _accuracy(study: Study, result: Comparison, entry: Entry, subject: str) -> str:
    target, baseline, unseen = named(study.target), result.baseline, UNSEEN[result.scheme]
    error, guess, ids = result.error(entry), result.error(baseline), study.suspect_ids
    sampled = f" The models were tested on a sample of {result.n_rows:,} rows." * (
        result.n_rows < result.n_total
    )
    if error <= EXACT * guess:
        return f"It predicts {target} exactly, on {unseen}.{sampled}"
    measure = MEASURES.get(result.measure, f"That is the mean {result.measure} loss of a row.")
    words = (
        f"On {unseen}, {subject} misses {target} by {significant(error)}, against {significant(guess)} for "
        f"always guessing {in_words(baseline)}. {measure}"
    )
    if result.scheme == "shuffled" and result.held_out.n < result.n_rows and result.measure in MEASURES:
        margin = 2 * (entry.mae_error if result.measure == "MAE" else entry.rmse_error)
        words += f" It comes from {result.held_out.n:,} rows, and is good to about ±{significant(margin, 1)}."
    # The same predictions of the same rows, but for the suspects.
    if ids and (sound := result.error(entry, ids)) < (1 - NOTABLE) * error:
        rest = significant(result.error(baseline, ids))
        words += f" Without the suspect rows, that is {significant(sound)} against {rest}."
    return words + sampled


def _forecast(result: Comparison, entry: Entry, models: list[Entry]) -> list[str]:
    if result.series is None:
        return []
    time, best, baseline = named(result.series), _forecaster(entry, models), result.baseline
    own, guess, least = (significant(each.forecast_error or 0.0) for each in (entry, baseline, best))
    words = (
        f"The rows are a series in {time}, so that figure is for filling gaps between known rows. "
        f"Forecasting the last sixth of the series from the rest, it misses by {own}, and "
        f"{in_words(baseline)} by {guess}."
    )
    if best is not entry:
        words += f" The best forecasts come from {in_words(best)}, which misses by {least}."
    return [
        f"{words} Name {time} as the time column to choose a model by its forecasts, and to get intervals "
        "that allow for neighbouring rows being alike."
    ]


def _forecaster(choice: Entry, models: list[Entry]) -> Entry:
    """The model with the best forecasts, unless `choice` comes near."""
    return min(models, key=lambda entry: (entry.forecast_error or 0.0) * (1 - NOTABLE * (entry is choice)))


def _rivals(result: Comparison, choice: Entry, models: list[Entry]) -> str:
    leaders = [result[name] for name in (result.best, *result.tied)]
    kinds = RIVALS | ({"linear": "another linear fit"} if choice.kind == "linear" else {})
    rivals = list(
        dict.fromkeys(kinds[entry.kind] for entry in models if entry in leaders and entry is not choice)
    )
    standing = "No other model does as well."
    if choice is not models[0]:
        standing = "No model beats it by more than 1%, and it is the simplest of the best."
    elif rivals:
        standing = f"It has the least error, but its lead over {joined(rivals)} may be noise."
    words = [KINDS[choice.kind], standing]
    if result.baseline in leaders:
        words.append("Its lead over a constant guess is slight, and may be chance.")
    linear = next((entry for entry in models if entry.kind == "linear"), choice)
    if result.error(linear) > (1 + NOTABLE) * result.error(choice):
        words.append(f"The best linear fit misses by {significant(result.error(linear))}.")
    steadiest = min(models, key=lambda entry: entry.rmse)
    noise = choice.rmse_error + EXACT * result.baseline.rmse
    if result.measure == "MAE" and steadiest.rmse < choice.rmse - noise:
        words.append(
            f"If large misses cost most, prefer {in_words(steadiest)}: its root mean squared error (RMSE) "
            f"is {significant(steadiest.rmse)}, against {significant(choice.rmse)}."
        )
    return " ".join(words)
