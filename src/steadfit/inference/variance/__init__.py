"""Standard errors of each kind.

The default is a sandwich whose scores are corrected for leverage, as by a jackknife over the rows (HC3),
the clusters (CR3) or stretches of time. Each coefficient has degrees of freedom of its own.

    fitted.py                  what every kind starts from
    sandwich.py, freedom.py    the sandwich for independent rows, and its degrees of freedom
    secants.py, ties.py        its curvature, and what a discrete target adds
    shift.py                   what an estimated scale, or a quantile's bias, adds to the intercept
    clustered.py, serial.py    the same for clusters and times, from partition.py's sums
    named.py                   R's formulas
"""

from dataclasses import replace
from functools import partial

import numpy as np

from steadfit.core.arrays import Floats
from steadfit.core.parallel import serial_blas
from steadfit.core.wording import plural
from steadfit.inference.absorbed import as_least_squares
from steadfit.inference.covariance import Covariance
from steadfit.inference.errors import Errors, Joint, Restatement, usable
from steadfit.inference.estimability import unsettled
from steadfit.inference.geometry import ALONE, count_within, geometry_of
from steadfit.inference.goodness import mean_squared_residual
from steadfit.inference.scores import Rule, own_rule
from steadfit.inference.training import check_finite, degrees_of_freedom
from steadfit.inference.uncertainty import Unavailable
from steadfit.inference.variance.clustered import Clustered, clusters_of
from steadfit.inference.variance.fitted import Fitted
from steadfit.inference.variance.freedom import row_freedom
from steadfit.inference.variance.named import by_formula
from steadfit.inference.variance.partition import Partition
from steadfit.inference.variance.sandwich import HIGH, Sandwich
from steadfit.inference.variance.secants import with_secants
from steadfit.inference.variance.serial import stretches_of_time
from steadfit.inference.variance.shift import with_shift
from steadfit.rows.design import Matrix
from steadfit.solvers import Problem, Solution, Status
from steadfit.solvers.absorbed import Panel


def standard_errors(
    problem: Problem, solution: Solution, restatement: Restatement | None = None, kind: str = "robust"
) -> Errors:
    if solution.status is not Status.CONVERGED:
        raise Unavailable(f"The fit did not converge ({solution.status}).")
    check_finite(solution)
    with serial_blas():
        if isinstance(problem, Panel):
            errors = _of_kind(*as_least_squares(problem, solution, kind), restatement, kind)
            errors.beta[0] += solution.beta[0]
        else:
            errors = _of_kind(problem, solution, restatement, kind)
    if not (is_unsettled := unsettled(problem, solution, restatement)[: len(errors.beta)]).any():
        return errors
    return replace(errors, stderr=usable(np.where(is_unsettled, np.nan, errors.stderr), None))


def _of_kind(problem: Problem, solution: Solution, restatement: Restatement | None, kind: str) -> Errors:
    df, geometry = degrees_of_freedom(problem, solution), geometry_of(problem, solution)
    fitted, identity = Fitted(problem, solution, geometry, df, restatement), geometry.axes.identity()
    if len(identity) == 0 or _is_perfect(problem, solution, geometry.rounding):
        none = Covariance.of(geometry.axes.to_user(), 0 * identity)
        return fitted.errors(none, "none, as the fit is perfect")
    rule = own_rule(problem, solution, geometry.rounding)
    return _robust(fitted, rule) if kind == "robust" else by_formula(fitted, rule, kind)


def _is_perfect(problem: Problem, solution: Solution, floor: float) -> bool:
    """Whether every residual is mere rounding."""
    if "mean_squared_residual" in solution.details:
        return mean_squared_residual(problem, solution) <= (floor / 2) ** 2
    if problem.factor.variance > 1e-9 * problem.moments.deviation[-1] ** 2 + floor * floor:
        return False
    return problem.rows.reduce(partial(count_within, solution.beta, floor)) == problem.moments.count


def _robust(fitted: Fitted, rule: Rule) -> Errors:
    is_dependent = bool(fitted.problem.moments.roles & {"group", "time"})
    if is_dependent and fitted.is_least_squares:
        return _dependent(Clustered(fitted, rule, fitted.least_squares_axes, _ways(fitted, rule)))
    sandwich = Sandwich.of(fitted, rule)
    if rule.tau is None and rule.loss.exact_form != "squared":  # HC3 overshoots by the mean leverage
        sandwich = replace(sandwich, meat=sandwich.meat * (fitted.df / fitted.n))
    sandwich, ties = with_secants(sandwich)
    dfs, joint_df = row_freedom(sandwich)
    if is_dependent:
        clustered = Clustered(fitted, sandwich.rule, sandwich.axes, _ways(fitted, rule))
        return _dependent(clustered, sandwich.middle(ties), dfs)
    name = "HC3" if rule.loss.exact_form == "squared" else "sandwich"
    covariance = sandwich.covariance(sandwich.meat + ties)
    # One small level whose residuals happen to agree would decide a joint test.
    cautious = None
    if sandwich.largest_leverage > (HIGH if rule.tau is None else ALONE):
        cushioned = sandwich.covariance(sandwich.meat + ties + sandwich.cushion)
        cautious = Joint(fitted.solution.beta, source=cushioned)
    method = f"robust to uneven noise ({name})"
    return fitted.errors(
        with_shift(fitted, rule, covariance), method, dfs, joint_df=joint_df, for_tests=cautious
    )


def _ways(fitted: Fitted, rule: Rule) -> list[Partition]:
    """With groups and times, clusters allow for any correlation over time within a group."""
    return clusters_of(fitted.problem) or [stretches_of_time(fitted, rule)]


def _dependent(clustered: Clustered, added: Matrix | None = None, row_dfs: Floats | float = np.inf) -> Errors:
    """`added` is what a penalty and ties add to the covariance."""
    ways = clustered.ways
    moves = [clustered.moves(way) for way in ways]
    middle = moves[0].products
    if len(ways) == 2:
        # Each way adds what it shows beyond the pairs of clusters. The plain difference may be negative.
        pairs = clustered.sums(ways[0].crossed(ways[1]))
        shared = pairs.T @ pairs
        middle = shared + sum(_positive_part(each.products - shared) for each in moves)
    if added is not None:
        middle = middle + clustered.restricted(added)

    df = min(way.count for way in ways) - 1
    dfs = np.minimum(np.min([each.dfs for each in moves], axis=0), row_dfs)
    dfs[clustered.is_skipped | (df < 2)] = np.nan
    fitted, counts = clustered.fitted, " and ".join(f"{way.count:,}" for way in ways)
    if "group" in fitted.problem.moments.roles:
        name = "jackknife" if clustered.can_jackknife(ways[0]) else "CR1"
        method = f"clustered, in {counts} {plural(df + 1, 'cluster')} ({name})"
        shortage = "too few clusters"
    else:
        method = f"robust to serial correlation, by {counts} {'stretches' if df else 'stretch'} of time"
        shortage = "too short a time"
    covariance = with_shift(fitted, clustered.rule, clustered.covariance(middle))
    joint_df = min(each.joint_df for each in moves)
    errors = fitted.errors(covariance, method, dfs, max(df, 1), joint_df=joint_df, is_clustered=True)
    return replace(errors, shortage=shortage)


def _positive_part(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * values.clip(0)) @ vectors.T)
