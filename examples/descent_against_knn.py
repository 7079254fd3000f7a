"""Linear regression by tuned gradient descent against tuned k-NN.

    python examples/descent_against_knn.py                    # simulated data
    python examples/descent_against_knn.py FILE --target COL
    python examples/descent_against_knn.py --loss log-cosh    # a loss of one's own

It prints the table, and writes it as table.tex beside learning_curve.png in the folder given by --out.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import steadfit as sf
from steadfit import plots
from steadfit.core.files import write_file
from steadfit.data.dataset import as_dataset


class LogCosh(sf.Loss):
    """Like MSE for residuals below 1, and like MAE for larger ones."""

    def value(self, r):
        return np.logaddexp(r, -r) - np.log(2)

    def slope(self, r):
        return np.tanh(r)


class Asymmetric(sf.Loss):
    """Predicting too little costs three times as much as predicting too much."""

    def value(self, r):
        return np.where(r > 0, 3, 1) * r**2 / 2

    def slope(self, r):
        return np.where(r > 0, 3, 1) * r


LOSSES = {"mse": "mse", "mae": "mae", "huber": "huber", "log-cosh": LogCosh(), "asymmetric": Asymmetric()}


def simulated(n=1000, seed=0):
    """House prices in thousands. Age has a bend that a line cannot follow, and rooms go with area."""
    rng = np.random.default_rng(seed)
    area, age = rng.normal(110, 25, n), rng.uniform(0, 100, n)
    rooms = np.round(area / 28 + rng.normal(0, 0.6, n))
    price = 60 + 1.8 * area + 6 * rooms + 0.03 * (age - 60) ** 2 + rng.normal(0, 15, n)
    return {"area": area, "rooms": rooms, "age": age, "price": price}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", help="a table; by default the data is simulated")
    parser.add_argument("--target", help="its column to predict")
    parser.add_argument("--features", help="the columns to predict it from, as A,B; by default all others")
    parser.add_argument("--loss", choices=LOSSES, default="mse")
    parser.add_argument("--out", type=Path, default="descent_against_knn", help="the folder for the results")
    options = parser.parse_args()
    if options.file is None:
        print("The data is simulated: 1,000 house prices.")
        data = as_dataset(simulated(), options.target or "price", features=options.features)
    else:
        data = as_dataset(options.file, options.target, features=options.features)
    for note in data.notes:
        print(f"Note: {note}", file=sys.stderr)
    loss = LOSSES[options.loss]
    plots.check_folder(options.out).mkdir(parents=True, exist_ok=True)

    print("\n1. Tuning the step and the number of iterations")
    tuning = sf.tune_descent(data, loss=loss)
    print(tuning.summary())

    print("\n2. Against k-NN, with k from 1 to 200 chosen by held-out loss")
    result = sf.compare(data, loss=loss, losses=[], auto=False, max_k=200)
    print(result.summary(), end="\n\n")

    write_file(options.out / "table.tex", f"{result.latex()}\n".encode(), data.sources)
    print(f"Wrote {options.out / 'table.tex'}")
    for name, ax in {
        "learning_curve.png": plots.learning_curve(result, ax=plots.new_axes()),
        "loss_by_k.png": plots.loss_by_k(result, ax=plots.new_axes()),
        "steps.png": plots.step_trials(tuning, ax=plots.new_axes(8)),
    }.items():
        print(f"Wrote {plots.save(ax, options.out / name, data.sources)}")


if __name__ == "__main__":
    try:
        main()
    except (sf.DataError, sf.UsageError) as error:
        sys.exit(f"Error: {error}")
