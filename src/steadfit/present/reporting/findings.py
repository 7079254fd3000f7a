"""The opening of the report: what the numbers say, in plain words."""

import numpy as np

from steadfit.analysis.effects import Effect
from steadfit.analysis.study import SUSPECTS, Study
from steadfit.analysis.suspects import Outliers
from steadfit.core.wording import counted, interval, joined, named, significant, trimmed, within
from steadfit.present.reporting.recommendation import recommendation
from steadfit.terms import Powers
from steadfit.text.document import Section

MOST_EFFECTS, MOST_GROUPS, MOST_NAMES = 5, 3, 6
FEW_ROWS = 20
HIGH_VIF = 10
MUCH = 0.05  # of the rows


def findings(study: Study) -> list[Section]:
    if study.constant:
        value = trimmed(study.sample.y[0], 10)
        words = f"{named(study.target)} is {value} in every row, so no feature can explain it."
        return [Section("There is nothing to predict", [words])]
    found, care = [recommendation(study), _features(study), _suspects(study)], _cautions(study)
    return [*found, Section("Read with care", points=care)] if care else found


def effect_words(effect: Effect) -> str:
    name, step = named(effect.column.name), effect.step
    if effect.kind == "curve":
        reach = significant(effect.change)
        return f"{name}: a curve that moves the prediction by up to {reach} among nine rows in ten."
    if effect.kind == "switch":
        condition = "where it is 1 and not 0"
    elif isinstance(step, float):
        condition = f"for each increase of {trimmed(step)}"
    elif effect.kind == "period":
        condition = f"for each {step} later"
    else:
        condition = f"for {named(step)} against {named(effect.column.levels[0])}"
    words = f"{name}: {'+' if effect.change > 0 else ''}{within(effect.change, effect.margin)} {condition}"
    if bounds := interval(effect.change, effect.margin):
        words += f" (95% interval {bounds})"
    if (others := len(effect.column.levels) - 2) > 0:
        words += f"; see the coefficients for {counted(others, 'more level')}"
    return f"{words}."


def _features(study: Study) -> Section:
    fit, effects = study.lead, study.effects
    if not effects:
        return Section("No feature varies", ["Every feature is constant, so none can explain anything."])
    if isinstance(reason := fit.errors_or_reason(), str):
        return Section("The effects of the features cannot be told from chance", [reason])
    clear = [effect for effect in effects if effect.clear]
    unclear = [effect.column.name for effect in effects if not effect.clear]
    allowing = ", allowing for the number of terms tried" if fit.rank > 2 else ""
    doubts = [f"Chance could explain the linear effect of {_names(unclear)}{allowing}."] if unclear else []
    if not clear:
        return Section("No feature has a clear linear effect", doubts)
    points = [effect_words(effect) for effect in clear[:MOST_EFFECTS]]
    if smaller := [effect.column.name for effect in clear[MOST_EFFECTS:]]:
        points.append(f"Smaller, but clear: {_names(smaller)}.")
    held = ", with the other features held fixed, largest first" if len(effects) > 1 else ""
    words = (
        f"How {named(study.target)} differs under the {fit.loss.name} fit{held}. "
        "These are associations in this table, and need not be causes."
    )
    title = f"{named(clear[0].column.name)} matters{' most' if len(clear) > 1 else ''}"
    return Section(title, [words], points + doubts)


def _suspects(study: Study) -> Section:
    found = study.outliers
    if found is None:
        return Section("The cells could not be checked", [study.failures[SUSPECTS]])
    if not found and study.least_squares.df < 3:
        return Section("No cell can be called wrong", ["There are too few rows for so many coefficients."])
    if not found:
        words = f"None of the {counted(study.n_rows, 'row')} is far enough from the others to be suspect."
        return Section("No cell looks wrong", [words])
    worst = found.suspects[0]
    value, expected = found.cell_texts(worst)
    groups = found.shared[:MOST_GROUPS]
    subject, verb = ("It", "looks") if len(found) == 1 else ("The worst", "look")
    cell = f"{named(worst.column)} is {value}, where the rest of the row suggests {expected}"
    points = [*(group.sentence for group in groups), f"{subject} is in {worst.place}: {cell}."]
    if worst.cause and not any(worst in group.suspects for group in groups):
        points[-1] += f" Likely cause: {worst.cause}."
    title = f"{counted(len(found), 'cell')} {verb} wrong"
    return Section(title, [f"{_pull(study, found)} Nothing was changed or removed."], points)


def _pull(study: Study, found: Outliers) -> str:
    whole, rest = found.with_suspects, found.without_suspects
    rows = "that row" if len(found) == 1 else "those rows"
    words = (
        f"Leaving out {rows} moves the least-squares predictions by "
        f"{'' if study.pulled else 'only '}{significant(study.pull, 2)} on average"
    )
    gaps = np.abs(whole.solution.beta - rest.solution.beta)[1:]
    # A level's coefficient would depend on which level is the baseline.
    numbers = np.flatnonzero([kind != "category" for kind in whole.encoding.kinds])
    moves = gaps[numbers] * study.sound.design.select(numbers).std(axis=0)
    if moves.any():
        j = numbers[moves.argmax()]
        gap = abs(whole.coef[j] - rest.coef[j])
        before, after = (within(fit.coef[j], min(gap, abs(fit.coef[j]))) for fit in (whole, rest))
        words += f", and the coefficient of {named(whole.names[j])} from {before} to {after}"
    return f"{words}."


def _cautions(study: Study) -> list[str]:
    fit, dropped = study.least_squares, study.dataset.n_dropped
    found = fit.text().cautions
    if study.n_rows < FEW_ROWS:
        found.append(f"With only {counted(study.n_rows, 'row')}, every figure here is rough.")
    if dropped > MUCH * (total := dropped + study.n_rows):
        found.append(
            f"{dropped:,} of {total:,} rows were left out. The findings may not hold for rows like them."
        )
    terms = zip(fit.names, fit.encoding.kinds, fit.collinearity().vif, strict=True)
    curved = {term.field.name for term in fit.encoding.terms if isinstance(term, Powers)}
    tangled = [name for name, kind, vif in terms if kind in ("number", "time") and HIGH_VIF < vif < np.inf]
    if fit.df > 0 and (tangled := [name for name in tangled if name not in curved]):
        found.append(
            f"The other features almost determine {_names(tangled)} (variance inflation above "
            f"{HIGH_VIF}). Predictions are unharmed, but do not read such a coefficient on its own."
        )
    unfinished = {name: each for name, each in study.fits.items() if not each.converged}
    return found + [f"The {name} fit did not converge. {each.message}" for name, each in unfinished.items()]


def _names(columns: list[str]) -> str:
    return joined([named(name) for name in columns], most=MOST_NAMES)
