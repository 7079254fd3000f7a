"""From a cost function to wrong cells: the textbook workflow on heights and weights.

    python examples/heights_and_weights.py                  # simulated people
    python examples/heights_and_weights.py FILE --height Height --weight Weight --imperial

It prints each step and writes its picture to the folder given by --out.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np

import steadfit as sf
from steadfit import plots, textbook
from steadfit.data.dataset import as_dataset
from steadfit.simulate import people

METRES_PER_INCH, KG_PER_POUND = 0.025, 0.454  # rounded, as in the textbook


def read(options):
    """Heights in metres and weights in kilograms."""
    if options.file is None:
        print("The data is simulated: 10,000 people.")
        return people(10_000, in_pounds=0).values()
    dataset = as_dataset(options.file, options.weight, features=[options.height])
    for note in dataset.notes:
        print(f"Note: {note}", file=sys.stderr)
    if dataset.encoding.kinds != ("number",):
        raise sf.DataError(f"The column {options.height!r} does not hold numbers.")
    rows = dataset.rows.collect()
    height, weight = rows.X[:, 0] / (100 if options.cm else 1), rows.y
    if options.imperial:
        height, weight = height * METRES_PER_INCH, weight * KG_PER_POUND
    if not 0.3 < (middle := np.median(height)) < 2.5:  # step 5 adds people in metres
        raise sf.DataError(f"The median height would be {middle:.3g} m. Give the units: --cm or --imperial.")
    return height, weight


def cost_and_gradient(z, weight):
    print("\n1. The cost, e'e / 2N, and its gradient, with height standardised")
    tX = np.column_stack([np.ones(len(z)), z])
    best = sf.fit(z, weight).beta
    for beta in (0, 0), (50, 10), best:
        cost, gradient = textbook.compute_cost(weight, tX, beta), textbook.compute_gradient(weight, tX, beta)
        print(f"  at {pair(beta)}: cost {cost:.6f}, gradient {pair(gradient)}")


def grid_search(table, save):
    print("\n2. Grid search")
    for spacing in 50, 10:
        started = time.perf_counter()
        fit = sf.fit(table, "weight", solver=sf.GridSearch([(-100, 200), (-150, 150)], spacing))
        seconds = time.perf_counter() - started
        print(f"  spacing {spacing}: {pair(fit.beta)}, cost {fit.objective:.4f}, in {seconds:.3f} s")
        left, right = plots.new_figure(11, 4.4).subplots(1, 2)
        plots.contours(fit, ax=left)
        save(plots.lines(fit, ax=right), f"grid_{spacing}.png")


def descent(table, save):
    print("\n3. Gradient descent: the step")
    steps = sf.sweep(table, "weight", steps=[0.001, 0.01, 0.5, 1, 2, 2.5], iterations=50, scale=False)
    print(steps.summary())
    save(plots.sweep(steps, ax=plots.new_axes(8)), "steps.png")

    print("\n4. Gradient descent: the start")
    points = [(0, 0), (100, 10), (-1000, 1000)]
    starts = sf.sweep(table, "weight", steps=0.1, starts=points, iterations=200, scale=False)
    best = sf.fit(table, "weight").beta
    for start, fit in zip(starts.starts, starts.fits, strict=True):
        near = np.linalg.norm(fit.history.parameters - best, axis=1) < 0.001
        when = f"after {near.argmax()} steps" if near.any() else "not yet"
        print(f"  step 0.1 from {pair(start, 0)}: within 0.001 of the optimum {when}")
    save(plots.sweep_paths(starts, ax=plots.new_axes(8)), "starts.png")
    save(plots.animate(starts.fits[0], frames=20, figure=plots.new_figure()), "descent.gif")


def outliers(height, weight, save):
    every = max(len(height) // 200, 1)
    clean = {"height": height[::every], "weight": weight[::every]}
    print(f"\n5. Two weights typed in pounds, added to {len(clean['height'])} of the rows")
    typed = {
        "height": np.append(clean["height"], [1.1, 1.2]),
        "weight": np.append(clean["weight"], np.divide([51.5, 55.3], KG_PER_POUND)),
    }
    fits = {"MSE, clean rows": sf.fit(clean, "weight")}
    fits |= {name: sf.fit(typed, "weight", loss=name.lower()) for name in ("MSE", "MAE", "Huber")}
    z, mean, deviation = textbook.standardise(typed["height"])
    grid = sf.GridSearch([(-100, 200), (-150, 150)], 20, zoom=True)
    by_grid = sf.fit({"standardised height": z, "weight": typed["weight"]}, "weight", loss="mae", solver=grid)
    by_descent = sf.fit(typed, "weight", loss="huber", solver=sf.GradientDescent())
    lines = {name: fit.beta for name, fit in (fits | {"Huber by descent": by_descent}).items()}
    slope = by_grid.coef[0] / deviation
    lines["MAE by grid search"] = by_grid.intercept - slope * mean, slope
    for name, (intercept, slope) in lines.items():
        print(f"  {name:<20} intercept {intercept:10.4f}  slope {slope:9.4f}")
    save(plots.lines(fits, ax=plots.new_axes()), "losses.png")
    save(plots.contours(by_grid, ax=plots.new_axes()), "mae_grid.png")
    save(plots.contours(by_descent, ax=plots.new_axes()), "huber_descent.png")

    print("\n6. The suspects")
    found = sf.outliers(typed, "weight")
    print(found.summary())
    save(plots.suspects(found, ax=plots.new_axes()), "suspects.png")


def pair(values, digits=6):
    return "({:.{d}f}, {:.{d}f})".format(*np.round(values, digits) + 0.0, d=digits)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", help="a table; by default the data is simulated")
    parser.add_argument("--height", default="height", help="its column of heights, in metres")
    parser.add_argument("--weight", default="weight", help="its column of weights, in kilograms")
    units = parser.add_mutually_exclusive_group()
    units.add_argument("--cm", action="store_true", help="the heights are in centimetres")
    units.add_argument("--imperial", action="store_true", help="they are in inches and pounds")
    parser.add_argument("--out", type=Path, default="heights_and_weights", help="the folder for the pictures")
    options = parser.parse_args()
    height, weight = read(options)
    plots.check_folder(options.out).mkdir(parents=True, exist_ok=True)

    def save(picture, name):
        print(f"  Wrote {plots.save(picture, options.out / name, filter(None, [options.file]))}")

    z = textbook.standardise(height)[0]
    table = {"standardised height": z, "weight": weight}
    cost_and_gradient(z, weight)
    grid_search(table, save)
    descent(table, save)
    outliers(height, weight, save)


if __name__ == "__main__":
    try:
        main()
    except (sf.DataError, sf.UsageError) as error:
        sys.exit(f"Error: {error}")
