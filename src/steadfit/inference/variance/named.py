"""R's formulas for standard errors, by name. Each has the same degrees of freedom for every coefficient."""

from dataclasses import replace

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.inference.covariance import Covariance
from steadfit.inference.errors import Errors
from steadfit.inference.goodness import mean_squared_residual
from steadfit.inference.scores import Density, Rule, scale_terms, textbook_rule
from steadfit.inference.uncertainty import Unavailable
from steadfit.inference.variance.clustered import Clustered, clusters_of
from steadfit.inference.variance.fitted import Fitted
from steadfit.inference.variance.partition import Partition
from steadfit.inference.variance.sandwich import NO_CURVATURE, Sandwich
from steadfit.inference.variance.serial import newey_west, times_of

LEVERAGE_POWERS = {"HC2": 1, "HC3": 2, "CR2": 1, "CR3": 2}


def by_formula(fitted: Fitted, rule: Rule, kind: str) -> Errors:
    problem, loss = fitted.problem, fitted.solution.loss
    needs = {
        "nid": (loss.quantile_level is not None, "MAE or a quantile"),
        "lmr": (loss.exact_form == "bisquare", "MM"),
        "HAC": ("time" in problem.moments.roles, "a fit with `time=`"),
        "CR": ("group" in problem.moments.roles, "a fit with `cluster=`"),
    }
    for start, (is_met, need) in needs.items():
        if kind.startswith(start) and not is_met:
            raise Unavailable(f'The kind "{kind}" needs {need}.')
    if problem.penalty and loss.quantile_level:
        raise Unavailable(f'The kind "{kind}" is not defined for a quantile with curves.')
    rule = textbook_rule(problem, rule, len(fitted.geometry.axes.identity()))
    if kind == "classical":
        return fitted.errors(_classical(fitted, rule), "classical, for noise of one size in every row")
    if kind.startswith(("CR", "HAC")):
        return _dependent(fitted, rule, kind)

    sandwich = Sandwich.of(fitted, rule, LEVERAGE_POWERS.get(kind, 0))
    covariance = sandwich.covariance(sandwich.meat * (fitted.n / fitted.df if kind == "HC1" else 1.0))
    if kind == "lmrob" and (terms := scale_terms(problem, fitted.solution, fitted.geometry.axes)):
        with_scale = replace(covariance, pair=(sandwich.root.T @ terms[0], sandwich.root.T @ terms[1]))
        if not (with_scale.standard_errors() < 0).any():  # MM's term for the scale may overshoot
            covariance = with_scale
    return fitted.errors(covariance, f"robust to uneven noise ({kind})")


def _classical(fitted: Fitted, rule: Rule) -> Covariance:
    """Every row has the average squared score and curvature."""
    n, df, axes = fitted.n, fitted.df, fitted.geometry.axes
    if rule.loss.exact_form == "squared" and "mean_squared_residual" in fitted.solution.details:
        variance = mean_squared_residual(fitted.problem, fitted.solution) / df
    else:
        means = Sandwich.of(fitted, rule, 0).means
        if isinstance(rule, Density):
            variance = means.squares * means.weight / n * (rule.mean_gap / rule.mass) ** 2
        elif means.curvature > 0:
            # Huber's correction for small samples.
            correction = 1 + (n - df) * (means.curvature_squares / means.curvature**2 - 1) / (n - 1)
            variance = means.squares / df * (correction / means.curvature) ** 2
        else:
            raise Unavailable(NO_CURVATURE)
    return Covariance.of(axes.to_user(), variance * axes.identity())


def _dependent(fitted: Fitted, rule: Rule, kind: str) -> Errors:
    axes = fitted.least_squares_axes if fitted.is_least_squares else Sandwich.of(fitted, rule, 0).axes
    ways = [times_of(fitted.problem)] if kind == "HAC" else clusters_of(fitted.problem)
    clustered = Clustered(fitted, rule, axes, ways)
    if kind == "HAC":
        (middle, lag), df = newey_west(clustered), fitted.df
        method = f"robust to serial correlation (Newey-West, prewhitened, lag {lag})"
    else:
        if (df := min(way.count for way in ways) - 1) < 1:
            raise Unavailable("All rows are in one cluster.")
        middle = sum(_products(clustered, way, kind) for way in ways) + np.zeros(1)
        if len(ways) == 2:
            middle -= _products(clustered, ways[0].crossed(ways[1]), kind)
        method = f"clustered, in {' and '.join(f'{way.count:,}' for way in ways)} clusters ({kind})"
    covariance = clustered.covariance(middle)
    size = np.where(clustered.is_skipped[: len(covariance.size)], np.nan, covariance.size)
    return fitted.errors(replace(covariance, size=size), method, df=df, is_clustered=True)


def _products(clustered: Clustered, clusters: Partition, kind: str) -> Floats:
    if power := LEVERAGE_POWERS.get(kind):
        if not clustered.can_jackknife(clusters):
            raise Unavailable(f'There are too many clusters or coefficients for "{kind}". Use "CR1".')
        return clustered.jackknife(clusters, power / 2).products
    fitted, sums = clustered.fitted, clustered.sums(clusters)
    # Beside absorbed effects both ways take the smaller count, as in fixest.
    count = min(way.count for way in clustered.ways) if fitted.problem.spent else clusters.count
    factor = count / (count - 1) * (fitted.n - 1) / fitted.df if kind == "CR1" else 1.0
    return factor * (sums.T @ sums)
