"""One effect in words: between which values it is told, and the change with its interval."""

from calendar import month_name
from math import floor, log10
from typing import NamedTuple

import numpy as np

from steadfit.analysis.recoding import commonest
from steadfit.core.arrays import Floats, Ints
from steadfit.core.wording import date_text, joined, named, trimmed, within
from steadfit.present.plots.axis import Axis
from steadfit.present.plots.features import Feature, strength
from steadfit.present.plots.profile import Profile, Values
from steadfit.terms import Number
from steadfit.terms.transform import Transform

Counts = dict[str, dict[str, int]]  # the rows in each level of each category

PERIODS = {"year": 365.25, "month": 30.4375, "week": 7.0, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440}
PROPORTIONAL = (Transform.LOG, Transform.LOG2, Transform.LOG10)
LARGE_RATIO = 3  # from which a factor is easier to read than a percentage
MOSTLY = 0.8  # of a curve's range between its ends, or of a pair's effect in its interaction
SURE = 1.3  # times the margin: values that were picked for their contrast must clear more than 95% asks
MOST_NAMES, MOST_LEVELS = 6, 24


class Sentence(NamedTuple):
    text: str
    is_sure: bool = True  # that the change is not 0


def sentence(profile: Profile, feature: Feature, counts: Counts) -> Sentence:
    if feature.by:
        return _interaction(profile, feature, feature.by)
    if feature.axis.is_category:
        values, condition, rows = _levels(profile, feature, counts[feature.axis.name])
    else:
        (values, condition), rows = _numbers(profile, feature), ""
    if not len(values):
        return Sentence(f"{name_of(feature)}: its levels have too few rows to be told one by one.")
    change, bounds, is_sure = _change(profile, feature, feature.at(values))
    subject, support = name_of(feature), "; ".join(filter(None, [bounds, rows]))
    text = f"{subject}{', which move together' * bool(feature.links)}: {change} {condition}"
    text += f" ({support})." if support else "."
    if (
        feature.links
        and strength(profile.fitted(feature.at(feature.axis.of_rows(profile.rows)))) < feature.size / 2
    ):
        return Sentence(f"{text} Most of their effect lies in how they differ from each other.")
    return Sentence(text, is_sure)


def name_of(feature: Feature) -> str:
    if feature.by:
        return " by ".join(map(_named, feature.axes))
    return all_names(feature)


def all_names(feature: Feature) -> str:
    return joined(list(map(_named, [*feature.axes, *feature.followers])), most=MOST_NAMES)


def names_in_words(columns: list[str]) -> str:
    return joined([named(name) for name in columns], most=MOST_NAMES)


def fewest_rows(n_rows: int) -> int:
    """A level with fewer is too rare to speak of."""
    return int(np.clip(n_rows // 20, 2, 20))


def _levels(profile: Profile, feature: Feature, rows: dict[str, int]) -> tuple[Floats, str, str]:
    """The commonest level, and the one that accounts for most of the differences, with their rows."""
    axis, fewest = feature.axis, fewest_rows(profile.fit.n_rows)
    counts = np.array([rows[level] for level in axis.variable.levels])
    base = axis.variable.levels.index(commonest(rows)) if len(counts) > 2 and not axis.variable.base else 0
    others = np.setdiff1d(feature.levels[counts[feature.levels] >= fewest], base)
    if not len(others):
        return np.empty(0), "", ""
    fitted = profile.fitted(feature.at(np.append(base, others)))
    other = others[np.argmax(np.abs(fitted[1:] - fitted[0]) * np.sqrt(counts[others]))]
    pair = np.array([base, other])
    return pair, _span(axis, pair), f"{counts[other]:,} and {counts[base]:,} rows"


def _numbers(profile: Profile, feature: Feature) -> tuple[Floats, str]:
    """A round step along a line. A curve is told over nine rows in ten: end to end, or to where it turns."""
    axis, subject = feature.axis, named(feature.axis.name) if feature.links else "it"
    x, distinct = axis.of_rows(profile.rows), axis.distinct(profile.rows)
    if distinct.tolist() == [0, 1]:
        return distinct, f"where {subject} is 1 and not 0"
    if _is_line(profile, axis) and not feature.links:
        step, words = _round_step(axis, x[~np.isnan(x)])
        return np.nanmean(x) + np.array([-step, step]) / 2, words
    usual = _usual_values(axis, profile, 19)
    heights = profile.fitted(feature.at(usual))
    if abs(heights[-1] - heights[0]) >= MOSTLY * np.ptp(heights):
        return usual[[0, -1]], f"as {subject} goes {_span(axis, usual[[0, -1]])}"
    ends = usual[np.sort([heights.argmin(), heights.argmax()])]
    return ends, f"as {subject} goes {_span(axis, ends)}, the curve's two extremes"


def _interaction(profile: Profile, pair: Feature, by: Axis) -> Sentence:
    """The plainest case of it: one change of the first axis, at two values of the second, all with rows.

    A surface that is mostly interaction, such as a map, has no such case. It is told by its range.
    """
    first, second = map(_named, pair.axes)
    fitted = profile.fitted(pair.of_rows(profile.rows))
    is_whole = pair.size > MOSTLY * strength(fitted)
    if (is_whole and pair.is_surface(profile)) or (corners := _corners(profile, pair, by)) is None:
        low, high = profile.fit.encoding.transform.inverse(np.quantile(fitted, [0.05, 0.95]))
        ends = " to ".join(within(end, (high - low) / 10) for end in (low, high))
        words = f"they take the prediction from {ends}, among nine rows in ten"
        return Sentence(f"{first} and {second} act together: {words}.", is_whole)
    xs, zs = corners
    at = pair.at(np.tile(xs, 2), zs.repeat(2))
    signs = np.array([1, -1, -1, 1])
    is_sure = not abs(profile.fitted(at) @ signs) < SURE * profile.contrast_margin(at, signs)
    changes = (_change(profile, pair, pair.at(xs, z.repeat(2))) for z in zs)
    cases = (
        f"{change} where {second} is {_value(by, z)}{bounds and f' ({bounds})'}"
        for (change, bounds, _), z in zip(changes, zs, strict=True)
    )
    span = _span(pair.axis, xs) if pair.axis.is_category else f"as it goes {_span(pair.axis, xs)}"
    text = f"The effect of {first} depends on {second}: {span}, {', but '.join(cases)}."
    if pair.followers:
        text += f" Moving with them: {joined(list(map(_named, pair.followers)), most=MOST_NAMES)}."
    return Sentence(text, is_sure)


def _corners(profile: Profile, pair: Feature, by: Axis) -> tuple[Floats, Floats] | None:
    """Two values on each axis, whose difference in differences stands out most for the rows behind it."""
    xs, zs = (_usual_values(axis, profile, 5) for axis in pair.axes)
    i, j = _nearest(pair.axis, xs, profile), _nearest(by, zs, profile)
    counts = np.histogram2d(i, j, (np.arange(len(xs) + 1), np.arange(len(zs) + 1)))[0]
    heights = profile.fitted(pair.at(xs.repeat(len(zs)), np.tile(zs, len(xs)))).reshape(counts.shape)
    variances = np.where(counts >= fewest_rows(profile.rows.n) / 2, 1 / counts.clip(1), np.inf)
    gaps, sums = heights[:, None] - heights, variances[:, None] + variances
    evidence = np.abs(gaps[..., None] - gaps[..., None, :]) / np.sqrt(sums[..., None] + sums[..., None, :])
    if not evidence.max(initial=0) > 0:
        return None
    best = np.array(np.unravel_index(evidence.argmax(), evidence.shape))
    return xs[np.sort(best[:2])], zs[np.sort(best[2:])]


def _nearest(axis: Axis, values: Floats, profile: Profile) -> Ints:
    """Each row's place among the values; -1 for a blank, or another level."""
    gaps = np.abs(axis.of_rows(profile.rows)[:, None] - values)
    return np.where(gaps.min(axis=1) <= (0 if axis.is_category else np.inf), gaps.argmin(axis=1), -1)


def _usual_values(axis: Axis, profile: Profile, count: int) -> Floats:
    """The commonest levels; or round numbers, spread evenly over nine rows in ten."""
    if axis.is_category:
        return axis.typical(profile.rows, MOST_LEVELS)
    distinct, shares = axis.distinct(profile.rows), np.linspace(0.05, 0.95, count)
    usual = np.unique(np.nanquantile(axis.of_rows(profile.rows), shares, method="nearest"))
    if len(usual) < 2:
        return distinct[[0, -1]]
    if len(distinct) <= MOST_LEVELS or axis.variable.kind == "time":
        return usual
    scales = np.minimum(np.ptp(usual) / 2, np.where(usual, np.abs(usual), np.inf))
    units = 10 ** (np.floor(np.log10(scales)) - 1)
    return np.unique(np.round(usual / units) * units)


def _change(profile: Profile, feature: Feature, at: Values) -> tuple[str, str, bool]:
    """From the first point to the second, its interval, and whether it is sure."""
    transform, (start, end) = profile.fit.encoding.transform, profile.fitted(at)
    margin = np.hypot(profile.contrast_margin(at, [-1, 1]), np.linalg.norm(feature.path_margins(at)))
    with np.errstate(over="ignore"):
        before, *after = transform.inverse(np.array([start, end - margin, end, end + margin]))
    changes, form, opening = np.array(after) - before, "{sign}{}", ""
    if transform in PROPORTIONAL and after[1] > LARGE_RATIO * before:
        changes, form, opening = np.array(after) / before, "{}", "up by a factor of "
    elif transform in PROPORTIONAL:
        changes, form = 100 * changes / before, "{sign}{}%"
    width, size = float(np.ptp(changes)), abs(changes[1])
    place = min(width / 2, size) if 0 < width < np.inf else size / 10
    place = max(place, size / 10) if transform in PROPORTIONAL else place  # three digits at most
    low, text, high = (form.format(within(x, place), sign="+" if x > 0 else "") for x in changes)
    bounds = f"95% interval {low} to {high}" if low != high else ""
    return (
        opening + text,
        bounds if np.isfinite(width) else "no interval can be given",
        not abs(end - start) < SURE * margin,
    )


def _is_line(profile: Profile, axis: Axis) -> bool:
    """Whether its only term is the column as it stands, but for any wild cells."""
    terms = (profile.fit.encoding.terms[k] for k in profile.terms_with([axis]))
    expressions = ((type(term), term.variables[0].expression) for term in terms)
    return all(kind is Number and (each is None or each.text == "within") for kind, each in expressions)


def _named(axis: Axis) -> str:
    return f"the season of {named(axis.variable.name)}" if axis.period else named(axis.name)


def _span(axis: Axis, values: Floats) -> str:
    first, second = (_value(axis, x) for x in values)
    if axis.variable.kind == "time" and not axis.period:  # no finer than the span calls for
        length = (
            7 if np.ptp(values) > 2 * PERIODS["year"] else 10 if np.ptp(values) > PERIODS["week"] else None
        )
        first, second = first[:length], second[:length]
    return f"for {second} against {first}" if axis.is_category else f"from {first} to {second}"


def _value(axis: Axis, x: float) -> str:
    if axis.is_category:
        level = axis.variable.levels[int(x)]
        return level if level.isdecimal() else named(level)
    if axis.period:
        return month_name[int(date_text(x)[5:7])]
    if axis.variable.kind == "time":
        return date_text(x)[:16].replace("T", " ")
    return trimmed(x, 10 if x == round(x) else 6)


def _round_step(axis: Axis, x: Floats) -> tuple[float, str]:
    """A step that is common in the data: a metre of height is not."""
    spread = float(x.std())
    if axis.variable.kind == "time":
        period = next((name for name, days in PERIODS.items() if days <= 2 * spread), "minute")
        return PERIODS[period], f"for each {period} later"
    step = 10.0 ** floor(log10(2 * spread))
    step = max(step, 1.0) if (x == x.round()).all() else step
    return step, f"for each increase of {trimmed(step)}"
