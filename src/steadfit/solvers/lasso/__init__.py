"""The exact minimum of a convex loss plus a penalty with an L1 part, or with more columns than rows.

shrinkage.py    the penalty, coefficient by coefficient
mean_loss.py    the loss's gradient and Hessian
active_set.py   a quadratic plus the penalty, exactly
sums.py         MSE as such a quadratic
newton.py       a smooth loss as a series of them, and the check of optimality
quantile.py     MAE and quantiles, by the interior point method
admm.py         their start, where the fit passes through much of the rows
exact.py        the choice among those
kernel.py       a ridge on more columns than rows
"""
