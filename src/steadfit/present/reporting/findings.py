"""The opening of the report: what the numbers say, in plain words."""

from steadfit.analysis.study import SUSPECTS, Study
from steadfit.core.wording import counted, joined, named, significant, trimmed
from steadfit.present.reporting.effects import MOST_NAMES, Effects, names_in_words
from steadfit.present.reporting.recommendation import in_words, recommendation
from steadfit.text.document import Section

MOST_EFFECTS, MOST_GROUPS = 5, 3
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
    if not effects.all:
        return Section("No feature varies", ["Every feature is constant, so none can explain anything."])
    if not effects.clear and isinstance(reason := study.lead.errors_or_reason(), str):
        return Section("The effects of the features cannot be told from chance", [reason])
    doubts, clear = [], effects.clear
    if unclear := [effect.name for effect in effects.all if effect not in clear]:
        allowing = ", allowing for the number of effects tried" if len(effects.all) > 1 else ""
        doubts.append(f"Chance could explain the effect of {joined(unclear, most=MOST_NAMES)}{allowing}.")
    used = {field.name for field in study.lead.encoding.inputs}.union(*(e.names for e in effects.all))
    if unused := [field.name for field in study.dataset.encoding.inputs if field.name not in used]:
        doubts.append(f"Left out, for adding nothing to the others: {names_in_words(unused)}.")
    if not clear:
        return Section("No feature has a clear effect", doubts)

    points = [effects.words(effect) for effect in clear[:MOST_EFFECTS]]
    if smaller := [effect.name for effect in clear[MOST_EFFECTS:]]:
        points.append(f"Smaller effects: {joined(smaller, most=MOST_NAMES)}.")
    held = " The other features are held at typical values, and the largest effect is first."
    words = f"How {named(study.target)} differs under {described(study)}.{held * (len(effects.all) > 1)}"
    if study.comparison and study.readable and study.readable.name != study.comparison.recommended:
        words += " The recommended model shows them less clearly, if at all."
    words += (
        " A 95% interval is the range that the data leaves plausible. "
        "These are associations in this table, and need not be causes."
    )
    verb = "matter" if len(clear[0].names) > 1 and not clear[0].feature.by else "matters"
    return Section(f"{clear[0].name} {verb}{' most' if len(clear) > 1 else ''}", [words], points + doubts)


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
    """Those that concern only the linear fits stand with their coefficients."""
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
            f"These columns nearly determine each other, so they are judged together: {'; '.join(sets)}. "
            "Predictions are unharmed, but do not read the coefficient of one on its own."
        )
    unfinished = {name: each for name, each in study.fits.items() if not each.converged}
    return found + [f"The {name} fit did not converge. {each.message}" for name, each in unfinished.items()]
