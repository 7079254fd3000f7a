"""Gradient descent, grid search and SGD."""

import numpy as np
from sklearn.linear_model import SGDRegressor

import steadfit as sf
from benchmarks.data import awkward, gaussian, size
from benchmarks.harness import Job, close
from steadfit import textbook

DELTA = 1.5
PLAIN_COSTS = {
    "MSE": (sf.MSE(), lambda e: e @ e / (2 * len(e)), 100),
    "MAE": (sf.MAE(), lambda e: np.abs(e).mean(), 30),
    "Huber": (sf.Huber(DELTA), lambda e: (c := e.clip(-DELTA, DELTA)) @ (e - c / 2) / len(e), 20),
}


def descent(n, p, target):
    X, y = gaussian(n, p)
    alpha = 0.01 / n

    def plain():
        w, losses = np.zeros(p), []
        for _ in range(1000):
            e = y - X @ w
            losses.append(e @ e / 2)
            w = w + alpha * (e @ X)
        e = y - X @ w
        return [*losses, e @ e / 2]

    def fit():
        solver = sf.GradientDescent(alpha * n, 1000, scale=False)
        return n * sf.fit(X, y, solver=solver, intercept=False).history.loss

    peers = {"NumPy loop": plain}
    for name, ours in {
        "textbook": lambda: textbook.gradient_descent(X, y, np.zeros(p), alpha, 1000)[0],
        "fit": fit,
    }.items():
        yield Job(f"1,000 MSE descent steps ({name}), {size(n, p)}", ours, peers, close(1e-10), target)


def grid(name, n, points, targeted):
    loss, cost, target = PLAIN_COSTS[name]
    X, y = gaussian(n, 1)
    x, axis = X[:, 0], np.linspace(-5, 5, points)
    solver = sf.GridSearch((-5, 5), points=points)
    return Job(
        f"{name} on a {points} x {points} grid, {n:,} rows",
        lambda: sf.fit(X, y, loss=loss, solver=solver).details["grid"].cost,
        {"NumPy loop": lambda: [[cost(y - a - b * x) for b in axis] for a in axis]},
        close(1e-10),
        target if targeted else None,
    )


def sgd(label, X, y, name, solver, target):
    """The peer gets its columns standardised for free, and the fewest epochs that reach the goal."""
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    goal = 1.01 * sf.fit(X, y).objective

    def good(beta):
        return np.mean((y - beta[0] - X @ beta[1:]) ** 2) / 2 <= goal

    def peer(epochs, **settings):
        def run():
            model = SGDRegressor(penalty=None, max_iter=epochs, tol=None, random_state=0, **settings).fit(
                X, y
            )
            return np.append(model.intercept_, model.coef_)

        return run

    def first_good(**settings):
        runs = [
            peer(epochs, **settings) for epochs in (1, 2, 3, 5, 10, 20, 50, 100) if epochs * len(y) <= 3e6
        ]
        chosen = []

        def run():
            if not chosen:
                chosen.append(next((candidate for candidate in runs if good(candidate())), runs[-1]))
            return chosen[0]()

        return run

    return Job(
        f"SGD to within 1% ({name}), {label}{size(*X.shape)}",
        lambda: sf.fit(X, y, solver=solver).beta,
        {"SGDRegressor": first_good(), "SGDRegressor unshuffled": first_good(shuffle=False)},
        lambda ours, theirs: good(ours) and good(theirs),
        target,
        # On awkward columns the peer has not reached the goal when its epochs run out.
        other_answer=("SGDRegressor", "SGDRegressor unshuffled") if label else (),
    )


def jobs():
    yield from descent(100_000, 10, 50)
    yield from descent(200, 2, None)
    for name in PLAIN_COSTS:
        yield grid(name, 10_000, 200, targeted=True)
        yield grid(name, 200, 31, targeted=False)
    X, y = gaussian(1_000_000, 10)
    yield sgd("", X, y, "no settings", sf.SGD(), 2)
    yield sgd("", X, y, "one plain epoch", sf.SGD(0.01, epochs=1, batch_size=1024), None)
    yield sgd("awkward ", *awkward(300_000), "no settings", sf.SGD(), 2)
    yield sgd("", *gaussian(200, 10), "no settings", sf.SGD(), None)
