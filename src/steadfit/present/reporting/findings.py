"""The opening of the report: what the numbers say, in plain words."""

import numpy as np

from steadfit.analysis.study import SUSPECTS, Study
from steadfit.core.wording import counted, joined, named, significant, trimmed
from steadfit.present.plots.features import Feature
from steadfit.present.reporting.effects import Effects
from steadfit.present.reporting.recommendation import in_words, recommendation
from steadfit.present.reporting.sentences import MOST_NAMES, all_names, name_of, names_in_words
from steadfit.text.document import Section

MOST_GROUPS = 3
FEW_ROWS = 20
MUCH = 0.05  # of the rows


def findings(study: Study, effects: Effects) -> list[Section]:
    if study.constant:
        value = trimmed(study.sound.y[0], 10)
        words = f"{named(study.target)} is {value} in every row, so no feature can explain it."
        return [Section("There is nothing to predict", [words])]
    found, care = [recommendation(study), _features(study, effects), _suspects(study)], _cautions(study)
    return [*found, Section("Read with care", points=care)] if care else found


def described(study: Study) -> str:
    """The fit whose effects are told."""
    model = in_words(study.readable) if study.readable else "least squares"
    return model if study.lead is study.whole else f"{model}, fitted without the suspect rows"


def _features(study: Study, effects: Effects) -> Section:
    if not effects.tried:
        return Section("No feature varies", ["Every feature is constant, so none can explain anything."])
    if not effects.clear and isinstance(reason := study.lead.errors_or_reason(), str):
        return Section("The effects of the features cannot be told from chance", [reason])
    if not effects.clear:
        return Section("No feature has a clear effect", _doubts(study, effects))

    points = [effects.sentence(effect).text for effect in effects.headlines]
    if effects.smaller:
        points.append(f"Smaller or less certain: {_listed(effects.smaller)}.")
    held = " The other features are held at typical values, and the most important is first."
    words = f"How {named(study.target)} differs under {described(study)}.{held * (len(effects.tried) > 1)}"
    if np.isin(study.sound.y, (0, 1)).all():
        words += " As it is 0 or 1, these are differences in the chance of a 1."
    if study.comparison and study.readable and study.readable.name != study.comparison.recommended:
        words += " The recommended model shows them less clearly, if at all."
    words += (
        " A 95% interval is the range that the data leaves plausible. "
        "These are associations in this table, and need not be causes."
    )
    first = effects.headlines[0]
    title = f"{all_names(first)} {'matter' if first.by or first.followers else 'matters'}"
    return Section(title + " most" * (len(effects.clear) > 1), [words], points + _doubts(study, effects))


def _doubts(study: Study, effects: Effects) -> list[str]:
    """The features whose effect is not clear, and those that the model does not use."""
    doubts = []
    if unclear := effects.unclear:
        opening = "these, allowing for the number of effects tried:" if effects.tried[1:] else "the effect of"
        doubts.append(f"Chance could explain {opening} {_listed(unclear)}.")
    used = {field.name for field in study.lead.encoding.inputs}
    twins = {name for names in study.collinear if used & set(names) for name in names}
    unused = [field.name for field in study.dataset.encoding.inputs if field.name not in used]
    if repeats := [name for name in unused if name in twins]:
        doubts.append(f"Left out, as other columns nearly determine them: {names_in_words(repeats)}.")
    if idle := [name for name in unused if name not in twins]:
        doubts.append(f"Left out, for adding too little to the others: {names_in_words(idle)}.")
    return doubts


def _listed(effects: list[Feature]) -> str:
    """The first few by name. Semicolons part names that are themselves lists."""
    shown = effects[: MOST_NAMES - 1]
    names = list(map(name_of, shown))
    names += [f"{len(effects) - len(shown):,} more"] * (len(effects) > len(shown))
    return "; ".join(names) if any(each.links and not each.by for each in shown) else joined(names)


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
    words = (
        f"Leaving out the {counted(len(study.suspect_ids), 'suspect row')} moves the least-squares "
        f"predictions by {significant(study.pull, 2)} on average. Nothing was changed or removed."
    )
    return Section(f"{counted(len(found), 'cell')} {verb} wrong", [words], points)


def _cautions(study: Study) -> list[str]:
    caution, dropped = study.least_squares.goodness.caution, study.dataset.n_dropped
    found = [caution] if caution else []
    if study.n_rows < FEW_ROWS:
        found.append(f"With only {counted(study.n_rows, 'row')}, every figure here is rough.")
    if dropped > MUCH * (total := dropped + study.n_rows):
        found.append(
            f"{dropped:,} of {total:,} rows were left out. The findings may not hold for rows like them."
        )
    if sets := [names_in_words(names) for names in study.collinear[:MOST_NAMES]]:
        found.append(
            f"These columns nearly determine each other: {'; '.join(sets)}. "
            "Predictions are unharmed, but do not read the coefficient of one on its own."
        )
    unfinished = {name: each for name, each in study.fits.items() if not each.converged}
    return found + [f"The {name} fit did not converge. {each.message}" for name, each in unfinished.items()]
