"""Which cells of a survey a notation can read, and whether that makes a column of values."""

from collections import Counter

from steadfit.tables.cells.spelling import is_optional, magnitude
from steadfit.tables.cells.survey import CLOCKS, MANY_WORDS, NUMBERS, Form, Survey
from steadfit.tables.field import Field

STRAYS = 0.05  # up to this share of cells may be slips


def power_of_ten(column: Field, unit: str) -> int | None:
    """What a number with this unit is to be scaled by, or None if it does not belong in the column."""
    base, power = magnitude(unit) if column.scaled else (unit, 0)
    fits = base.lower() == column.unit.lower() or (not base and is_optional(column.unit)) or column.lenient
    return power if fits else None


def misfits(column: Field, survey: Survey) -> Counter[Form]:
    """The cells that cannot be read as `column` says."""

    def fits(form: str, unit: str) -> bool:
        if column.kind == "time":
            return form in ("time", "time?", column.dates or "dmy")
        if form == "0" or column.duration:
            return form in ("0", *CLOCKS)
        forms = ("", ".?", ",?", column.decimal or ".", "bound" if column.lenient else "")
        return form in forms and power_of_ten(column, unit) is not None

    return Counter({form: n for form, n in survey.forms.items() if not fits(*form)})


def unit_of(survey: Survey) -> tuple[str, bool]:
    """A currency sign on any of the numbers, or another unit on most; and whether % or K scales them."""
    written: Counter[str] = Counter()
    for (form, unit), n in survey.forms.items():
        written[unit] += n * (form in NUMBERS and (form != "0" or unit != ""))
    sizes = {unit: magnitude(unit) for unit in +written if magnitude(unit)[1] > 0}
    # Alone, 5 m is a length and 300 K a temperature.
    several = len({power for _, power in sizes.values()}) > 1 or ("K" in sizes and written[""] > 0)
    several = several and (survey.measured or survey.fractions)  # 1B and 2K are seats
    scaled = several or any(base for base, _ in sizes.values())
    units: Counter[str] = Counter()
    for unit, n in (+written).items():
        units[magnitude(unit)[0] if scaled else unit] += n
    unit = max(sorted(units.keys() - {""}), key=units.__getitem__, default="")
    usual = 2 * units[unit] > units.total() and (survey.measured or not unit.isupper())  # 1B, 2B are codes
    return (unit, scaled or unit == "%") if is_optional(unit) or usual else ("", scaled)


def holds_values(column: Field, survey: Survey) -> bool:
    """Whether the cells that do not fit are slips or remarks among values, whose rows may be left out.

    A bound, or a number in another unit, is a true value: to drop its row would bias the fit.
    """
    if survey.is_plain and not column.decimal:
        return True
    unread = misfits(column, survey)
    strays, fitting = unread.total(), survey.filled - unread.total()
    if column.lenient:
        return fitting > 0
    if column.kind == "number" and any(
        form == "bound" or (form in NUMBERS and power_of_ten(column, unit) is None) for form, unit in unread
    ):
        return False
    if fitting >= strays and strays <= max(1, STRAYS * survey.filled):
        return True
    return _has_remarks(survey) and strays - survey.count("word") <= max(2, STRAYS * fitting)


def is_mixture(survey: Survey, whole: bool) -> bool:
    """Whether a column that does not hold values is still one of measurements, and so no category."""
    if whole and len(survey.words) > MANY_WORDS:  # codes, of which some are digits
        return False
    censored = survey.fractions and len(survey.numbers) > 4 and survey.count("bound") > survey.count("word")
    return censored or (2 * survey.n_values > survey.filled and survey.measured) or _has_remarks(survey)


def _has_remarks(survey: Survey) -> bool:
    """Whether a few words recur among varied numbers, as opposed to codes such as 1, 2 and 3+."""
    small = 2 * survey.n_values > survey.filled and len(survey.numbers) > 0.7 * survey.n_values
    return len(survey.words) <= 5 and (survey.measured or small)
