"""Standard errors as plain data, and what follows from them: intervals, combinations and joint tests."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steadfit.core.arrays import Floats, Ints
from steadfit.core.caching import once
from steadfit.core.errors import UsageError
from steadfit.core.wording import counted
from steadfit.inference.covariance import Covariance, UserMap
from steadfit.inference.uncertainty import Unavailable, tail
from steadfit.inference.wald import JointTest, f_test, hotelling_test, wald_statistic
from steadfit.rows import Dense, Design

MAX_SAVED = 100_000  # numbers in a saved covariance
MAX_TESTED = 3000  # combinations in one test
NOT_SAVED = "This needs the covariance of the coefficients, which the model's file does not hold. Fit again."

Restatement = tuple[Ints, Floats]  # some of the coefficients, and the matrix that gives them as reported


@dataclass(frozen=True, eq=False)
class Joint:
    """How the design's coefficients vary together."""

    beta: Floats
    dfs: Floats | None = None  # of each; NaN where the rows cannot support one. None under a named formula
    joint_df: float = np.nan  # those of the covariance as a whole
    is_clustered: bool = False
    scatter: Floats | None = None  # of the columns of a penalised fit, by which a curve's size is measured
    root: Floats | None = None  # of the covariance, as a file keeps it
    source: Covariance | None = field(default=None, repr=False, metadata={"saved": False})
    for_tests: "Joint | None" = None  # with a more cautious covariance

    @once
    def covariance(self) -> Covariance:
        if self.source:
            return self.source
        if self.root is None:
            raise Unavailable(NOT_SAVED)
        return Covariance.of(UserMap(None, self.root), np.eye(self.root.shape[1]))

    @once
    def _stderr(self) -> Floats:
        return self.covariance.standard_errors()

    def kept(self) -> "Joint":
        """As a file holds it: without the covariance, if that is large."""
        if self.source is None:
            return self
        root = self.source.root() if len(self.source.middle) ** 2 <= 10 * MAX_SAVED else None
        if root is None or root.size > MAX_SAVED:
            return replace(self, scatter=None)
        scatter = None if self.scatter is None else np.tril(self.scatter)  # all that a test reads
        return replace(self, root=root, scatter=scatter, for_tests=self.for_tests and self.for_tests.kept())

    def dfs_of(self, combinations: Any, stderr: Floats, most: int) -> Floats | None:
        """The harmonic mean over the coefficients, each by its share of the combination's variance.

        A coefficient whose error mostly cancels counts for as many more rows. So two large levels are
        compared well although the baseline has one row.
        """
        if self.dfs is None:
            return None
        if (self.dfs >= most).all():
            return np.full(len(stderr), float(most))
        rows, columns = combinations.nonzero()
        own = self._stderr
        with np.errstate(all="ignore"):
            shares = np.nan_to_num((combinations[rows, columns] * own[columns] / stderr[rows]) ** 2)
            is_lacking = (np.isnan(self.dfs) & (own >= 0))[columns]
            dfs = np.nan_to_num(self.dfs[columns], nan=1.0) * shares.clip(1)
            shares = shares / shares.clip(1) ** 2
            total, inverse, lacking = (
                np.bincount(rows, shares * each, len(stderr))
                for each in (1.0, 1 / dfs.clip(None, most), is_lacking & (dfs < 2.5))
            )
            return np.where(lacking > total / 2, np.nan, total / inverse)


@dataclass(frozen=True, eq=False)
class Errors:
    """Standard errors. Arrays list the intercept first, with NaN for what has none."""

    beta: Floats
    stderr: Floats
    df: int  # the rows less the coefficients, or the clusters less one
    method: str
    own_dfs: Floats | None = None  # NaN where the rows cannot support an interval
    joint: Joint | None = field(default=None, repr=False)
    restated: Ints | None = field(default=None, repr=False)  # with `restating`, a Restatement
    restating: Floats | None = field(default=None, repr=False)
    shortage: str = "too few rows"  # why the rows cannot support an interval

    @property
    def dfs(self) -> Floats:
        """The degrees of freedom of each coefficient's interval and p-value."""
        return np.full(len(self.beta), float(self.df)) if self.own_dfs is None else self.own_dfs

    @property
    def reasons(self) -> dict[int, str]:
        """By position, what to print in place of an error that the rows cannot support."""
        return dict.fromkeys(np.flatnonzero(np.isnan(self.dfs)).tolist(), self.shortage)

    @property
    def caution(self) -> str:
        count = len(self.reasons)
        return f"No standard error for {counted(count, 'coefficient')}: {self.shortage}." if count else ""

    @once
    def covariance(self) -> Floats | None:
        """None in a saved model that is too wide to keep it."""
        if self.joint is None or (self.joint.source is None and self.joint.root is None):
            return None
        covariance = self.joint.covariance
        if self.restated is not None:
            covariance = covariance.combined(self._on_design(np.eye(len(self.beta)), reported=True))
        known = np.where(np.isnan(self.stderr), np.nan, 1.0)
        return covariance.matrix() * known * known[:, None]

    @property
    def t(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.beta / self.stderr

    @property
    def p_values(self) -> Floats:
        """Two-sided, against a coefficient of 0. NaN where there is no noise to test against."""
        from scipy.special import stdtr

        return np.where(self.stderr > 0, 2 * stdtr(self.dfs, -np.abs(self.t)), np.nan)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        from scipy.special import stdtrit

        distinct = np.unique(dfs := self.dfs.round(3))  # each quantile is a search
        reach = -stdtrit(distinct, tail(level))[distinct.searchsorted(dfs)] * self.stderr
        return self.beta - reach, self.beta + reach

    def combine(self, combinations: Any, reported: bool = False) -> "Errors":
        """The errors of each row of a matrix times the design's coefficients, or the `reported` ones.

        A Design stands for its rows after a 1, and so gives the errors of the mean predictions.
        """
        joint, matrix = self._joint(), self._on_design(combinations, reported)
        stderr = joint.covariance.combined(matrix).standard_errors()
        dfs = joint.dfs_of(matrix, stderr, self.df)
        if dfs is not None:
            dfs[~(stderr > 0)] = self.df
        stderr = usable(stderr, dfs)
        return Errors(matrix @ joint.beta, stderr, self.df, self.method, dfs, shortage=self.shortage)

    def test(self, combinations: Any, rank: float | None = None, reported: bool = False) -> JointTest:
        """Wald's test of a matrix of combinations, or of some of the design's columns: a slice or a vector.

        A penalised term is tested along the `rank` directions in which its effect is freest (Wood 2013).
        """
        joint, measure = self._joint(), None
        if isinstance(combinations, slice) or np.ndim(combinations) == 1:
            columns = np.sort(np.arange(len(self.beta) - 1)[combinations])
            if len(columns) > MAX_TESTED:
                raise Unavailable(f"No test: one takes up to {MAX_TESTED:,} coefficients.")
            combinations = np.arange(len(self.beta)) == 1 + columns[:, None]
            measure = None if joint.scatter is None else joint.scatter[np.ix_(columns, columns)]
        matrix = self._on_design(combinations, reported)
        if len(matrix) == 1 and matrix[0, np.isnan(self.stderr) & ~np.isnan(self.dfs)].any():
            raise Unavailable("No test: other columns explain this one, so its coefficient is not estimable.")
        each = self.combine(matrix)
        # Independent rows that cannot show their noise are discounted. Clusters have no such remedy.
        if each.reasons and (joint.is_clustered or len(matrix) == 1):
            raise Unavailable(f"No test: {self.shortage}.")
        is_single = len(matrix) == 1
        covariance = joint.covariance.combined(matrix)
        cautious = joint.for_tests.covariance.combined(matrix) if joint.for_tests and not is_single else None
        statistic, df = wald_statistic(each.beta, covariance, cautious, rank, measure)
        if joint.dfs is None or is_single:
            return f_test(statistic, df, float(each.dfs[0]))
        covariance_df = max(joint.joint_df, df + 3.0)  # below that, the sandwich's own caution is enough
        most = self.df if joint.is_clustered else np.inf
        return hotelling_test(statistic, df, min(covariance_df, most), self.df)

    def kept(self) -> "Errors":
        return replace(self, joint=self.joint and self.joint.kept())

    def _joint(self) -> Joint:
        if self.joint is None:
            raise Unavailable(NOT_SAVED)
        return self.joint

    def _on_design(self, combinations: Any, reported: bool) -> Any:
        if isinstance(combinations, Dense):
            return np.column_stack([np.ones(len(combinations)), combinations.values])
        if isinstance(combinations, Design):
            from scipy.sparse import csr_array, hstack

            return hstack([csr_array(np.ones((len(combinations), 1))), combinations.sparse()], format="csr")
        matrix = np.array(combinations, dtype=np.float64, ndmin=2)
        if matrix.shape[1:] != self.beta.shape or not np.isfinite(matrix).all():
            raise UsageError(f"A combination takes {len(self.beta):,} finite numbers, the intercept's first.")
        if reported and self.restating is not None:
            matrix[:, self.restated] = matrix[:, self.restated] @ self.restating
        return matrix


def usable(stderr: Floats, dfs: Floats | None) -> Floats:
    """Two-way formulas may give a negative variance."""
    stderr = np.where((stderr < 0) | (False if dfs is None else np.isnan(dfs)), np.nan, stderr)
    stderr.setflags(write=False)
    return stderr
