"""What each column does to a fit's prediction. The words and the pictures hold the same values still."""

from calendar import month_name
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from math import floor, log10
from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline

from steadfit.analysis.recoding import level_counts
from steadfit.analysis.study import Study
from steadfit.core.arrays import Floats
from steadfit.core.caching import once
from steadfit.core.errors import DataError
from steadfit.core.wording import date_text, joined, named, trimmed, within
from steadfit.models.hypotheses import test_terms
from steadfit.models.parts import by_term
from steadfit.present.plots.axis import Axis
from steadfit.present.plots.features import Feature, axes_of, strength
from steadfit.present.plots.scene import Scene
from steadfit.terms import Number, Term
from steadfit.terms.transform import Transform

CHANCE = 0.05  # of calling any effect clear when none is real
ROUNDING = 1e-9  # of the target's spread; in a perfect fit, nothing else can rule an effect out
PERIODS = {"year": 365.25, "week": 7.0, "day": 1.0, "hour": 1 / 24, "minute": 1 / 1440, "second": 1 / 86400}
STRETCHES = [0.005, 0.02, *np.arange(1, 20) / 20, 0.98, 0.995]  # quantiles of a column that others follow
PROPORTIONAL = (Transform.LOG, Transform.LOG2, Transform.LOG10)
FIRM = 10  # degrees of freedom of a coefficient
LARGE_RATIO = 3  # from which a factor is easier to read than a percentage
WIDE = 400  # coefficients of the automatic model, from which the default errors take many seconds
MOST_NAMES = 6


class Effect(NamedTuple):
    feature: Feature
    names: list[str]  # more than one for an interaction, or for columns that are judged together
    terms: list[int]
    size: float  # how far it moves a typical prediction

    @property
    def name(self) -> str:
        return names_in_words(self.names) if self.feature.by is None else " by ".join(map(named, self.names))


def names_in_words(columns: list[str]) -> str:
    return joined([named(name) for name in columns], most=MOST_NAMES)


def fewest_rows(n_rows: int) -> int:
    """A level with fewer is too rare to speak of."""
    return int(np.clip(n_rows // 20, 2, 20))


@dataclass(frozen=True, eq=False)
class Effects:
    study: Study

    @once
    def scene(self) -> Scene:
        return Scene.of([self.study.lead])

    @once
    def all(self) -> list[Effect]:
        """Largest first. A column that its interaction outweighs is told only as part of that pair."""
        found: dict[tuple[str, ...], Effect] = {}
        for feature in self.scene.features if any(self._axes) else ():
            names = self._collinear.get(feature.axis.name, [axis.name for axis in feature.axes])
            is_entangled = feature.by and any(axis.name in self._collinear for axis in feature.axes)
            is_idle = len(self._values(feature.axis)) < 2
            if not (is_entangled or is_idle or tuple(names) in found):
                found[tuple(names)] = self._effect(feature, names)
        for pair in [effect for effect in found.values() if effect.feature.by]:
            if any((name,) not in found for name in pair.names):  # a larger pair stands for one of them
                del found[tuple(pair.names)]
                continue
            names = [name for name in pair.names if found[name,].size < pair.size]
            parts = [pair, *(found.pop((name,)) for name in names)]
            terms = sorted({k for part in parts for k in part.terms})
            found[tuple(pair.names)] = pair._replace(terms=terms, size=sum(part.size for part in parts))
        return sorted(found.values(), key=lambda effect: -effect.size)

    @once
    def clear(self) -> list[Effect]:
        """Those that are not chance. The automatic model has kept no others."""
        is_chosen = bool(self.study.whole.choices)
        return [effect for effect in self.all if is_chosen or self._is_clear(effect)]

    def words(self, effect: Effect) -> str:
        feature, axis = effect.feature, effect.feature.axis
        if feature.by:
            return self._interaction(feature, feature.by)
        values, condition, rows = self._levels(feature) if axis.is_category else (*self._numbers(effect), "")
        if not len(values):
            return f"{effect.name}: its levels have too few rows to be told one by one."
        change, bounds = self._change(feature, values)
        subject = f"{effect.name}, which move together" if len(effect.names) > 1 else effect.name
        support = "; ".join(filter(None, [bounds, rows]))
        return f"{subject}: {change} {condition}{support and f' ({support})'}."

    @once
    def _axes(self) -> list[set[Axis]]:
        """Of each term."""
        return [set(axes_of(term)) for term in self.study.lead.encoding.terms]

    @once
    def _parts(self) -> Floats:
        return by_term(self.scene.rows.design, self.study.lead.encoding, self.study.lead.solution.beta)

    @once
    def _collinear(self) -> dict[str, list[str]]:
        return {name: names for names in self.study.collinear for name in names}

    def _effect(self, feature: Feature, names: list[str]) -> Effect:
        """Its size is that of its own terms. Its test takes in those that it shares with other columns."""
        fit, axes = self.study.lead, {axis for axis in feature.held if axis.name in names}
        own = [k for k, each in enumerate(self._axes) if len(feature.axes) <= len(each) and each <= axes]
        terms = own if feature.by else [k for k, each in enumerate(self._axes) if each & axes]
        followers = {
            a: self._follower(feature.axis, a) for a in feature.held if a in axes - set(feature.axes)
        }
        is_independent = not self.study.dataset.roles.keys() & {"group", "time"}
        kind = "HC1" if fit.choices and fit.encoding.n_columns > WIDE and is_independent else "robust"
        feature = replace(feature, followers=followers, errors=kind)
        return Effect(feature, names, terms, strength(self._parts[:, own].sum(axis=1)))

    def _interaction(self, pair: Feature, by: Axis) -> str:
        fit = self.study.lead
        fitted = pair.fitted(fit, {axis: axis.of_rows(self.scene.rows) for axis in pair.axes})
        low, high = fit.encoding.transform.inverse(np.quantile(fitted, [0.05, 0.95]))
        ends = " to ".join(within(end, (high - low) / 10) for end in (low, high))
        return (
            f"The effect of {named(pair.axis.name)} depends on {named(by.name)}. Together they take the "
            f"prediction from {ends}, among nine rows in ten."
        )

    def _is_clear(self, effect: Effect) -> bool:
        """By Bonferroni's rule: among many effects, some would pass a 5% test by luck."""
        fit, rounding = self.study.lead, ROUNDING * float(np.ptp(self.scene.rows.y))
        if isinstance(errors := fit.errors_or_reason(), str):
            return False
        if fit.goodness.rmse <= rounding:
            return effect.size > rounding
        columns = np.r_[tuple(fit.encoding.spans[k] for k in effect.terms)]
        is_firm = errors.dfs[1 + columns] >= FIRM
        with suppress(DataError):
            if is_firm.any() and not fit.freedom:  # rare levels would drown the test of the others
                return errors.test(columns[is_firm]).p_value < CHANCE / len(self.all)
            return test_terms(effect.terms, errors, fit.encoding, fit.freedom).p_value < CHANCE / len(
                self.all
            )
        return False

    def _values(self, axis: Axis) -> Floats:
        x = axis.of_rows(self.scene.rows)
        return np.unique(x[~np.isnan(x)])

    def _follower(self, leader: Axis, axis: Axis) -> Callable[[Floats], Floats]:
        """Its mean along the leader. Means keep any sum that ties the columns, as medians would not."""
        x, z = leader.of_rows(self.scene.rows), axis.of_rows(self.scene.rows)
        x, z = x[~np.isnan(x)], np.nan_to_num(z, nan=np.nanmean(z))[~np.isnan(x)]
        stretch = np.unique(np.quantile(x, STRETCHES).searchsorted(x), return_inverse=True)[1]
        xs, zs = (np.bincount(stretch, each) / np.bincount(stretch) for each in (x, z))
        follow: Callable[[Floats], Floats] = make_interp_spline(xs, zs, k=min(len(xs) - 1, 1))
        return follow

    @once
    def _counts(self) -> dict[str, dict[str, int]]:
        whole = self.study.whole
        assert whole.dataset is not None
        return level_counts(whole.dataset) if whole.choices else self.study.counts

    def _levels(self, feature: Feature) -> tuple[Floats, str, str]:
        """The commonest level, and the one that accounts for most of the differences, with their rows."""
        axis, fit = feature.axis, self.study.lead
        levels = axis.variable.levels
        counts = np.array([self._counts[axis.name][level] for level in levels])
        base = int(counts.argmax()) if len(levels) > 2 and not axis.variable.base else 0
        others = np.setdiff1d(feature.levels[counts[feature.levels] >= fewest_rows(fit.n_rows)], base)
        if not len(others):
            return np.empty(0), "", ""
        gaps = np.subtract(*np.split(feature.fitted(fit, {axis: np.append(base, others)}), [1]))
        pair = np.array([base, others[np.argmax(np.abs(gaps) * np.sqrt(counts[others]))]])
        first, second = (named(levels[k]) for k in pair)
        return pair, f"for {second} against {first}", f"{counts[pair[1]]:,} and {counts[base]:,} rows"

    def _numbers(self, effect: Effect) -> tuple[Floats, str]:
        """A round step along a line. Along a curve, its lowest and highest points among nine rows in ten."""
        axis, fit = effect.feature.axis, self.study.lead
        x, distinct = axis.of_rows(self.scene.rows), self._values(axis)
        terms = [fit.encoding.terms[k] for k in effect.terms]
        is_line = all(map(_is_line, terms))
        if distinct.tolist() == [0, 1]:
            return distinct, f"where {named(axis.name) if len(effect.names) > 1 else 'it'} is 1 and not 0"
        if is_line and len(effect.names) == 1:
            step, words = _round_step(axis, x[~np.isnan(x)])
            return np.nanmean(x) + np.array([-step, step]) / 2, words
        usual = np.unique(np.nanquantile(x, np.arange(1, 20) / 20, method="nearest"))
        usual = usual if len(usual) > 1 else distinct
        heights = effect.feature.fitted(fit, {axis: usual})
        ends = usual[np.sort(np.argsort(heights, kind="stable")[[0, -1]])]
        subject = named(axis.name) if len(effect.names) > 1 else "it"
        return ends, f"as {subject} goes from {_value(axis, ends[0])} to {_value(axis, ends[1])}"

    def _change(self, feature: Feature, values: Floats) -> tuple[str, str]:
        """From the first value to the second, with its interval. Under a logarithm it is in percent."""
        fit = self.study.lead
        design, transform = feature.design(fit.encoding, {feature.axis: values}), fit.encoding.transform
        start, end = design.fitted(fit.solution.beta)
        errors, margin = fit.errors_or_reason(feature.errors), np.nan
        weights = np.append(0, np.diff(design.sparse().toarray(), axis=0))
        if not isinstance(errors, str) and not weights[len(errors.beta) :].any():
            with suppress(DataError):
                margin = float(np.ptp(errors.combine(weights[None, : len(errors.beta)]).interval())) / 2
        with np.errstate(over="ignore"):
            before, *after = transform.inverse(np.array([start, end - margin, end, end + margin]))
        is_ratio = transform in PROPORTIONAL
        changes, form = np.array(after) - before, "{sign}{}"
        if is_ratio and after[1] > LARGE_RATIO * before:
            changes, form = np.array(after) / before, "×{}"
        elif is_ratio:
            changes, form = 100 * changes / before, "{sign}{}%"
        width = float(np.ptp(changes))
        place = min(width / 2, abs(changes[1])) if 0 < width < np.inf else abs(changes[1]) / 10
        low, text, high = (form.format(within(x, place), sign="+" if x > 0 else "") for x in changes)
        if not np.isfinite(width):
            return text, "the rows cannot support an interval"
        return text, f"95% interval {low} to {high}" if low != high else ""


def _is_line(term: Term) -> bool:
    """Whether it is a column as it stands, but for any wild cells."""
    expression = term.variables[0].expression
    return type(term) is Number and (expression is None or expression.text == "within")


def _value(axis: Axis, x: float) -> str:
    if axis.period:
        return month_name[int(date_text(x)[5:7])]
    if axis.variable.kind == "time":
        return date_text(x)[:16].replace("T", " ")
    return trimmed(x, 10 if x == round(x) else 4)


def _round_step(axis: Axis, x: Floats) -> tuple[float, str]:
    """A step that is common in the data: a metre of height is not."""
    spread = float(x.std())
    if axis.variable.kind == "time":
        period = next((name for name, days in PERIODS.items() if days <= 2 * spread), "second")
        return PERIODS[period], f"for each {period} later"
    step = 10.0 ** floor(log10(2 * spread))
    step = max(step, 1.0) if (x == x.round()).all() else step
    return step, f"for each increase of {trimmed(step)}"
