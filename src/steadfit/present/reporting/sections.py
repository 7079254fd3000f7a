"""The body of the report: the evidence for the findings."""

import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from PIL import Image

from steadfit.errors import DataError
from steadfit.present import plots
from steadfit.present.comparison_text import FOLDS, verdict
from steadfit.present.reporting import tables
from steadfit.present.reporting.document import Picture, Section, Table
from steadfit.present.reporting.effects import Effect
from steadfit.present.reporting.study import COMPARISON, SUSPECTS, Study
from steadfit.present.reporting.words import count, named, number
from steadfit.progress import track

PANEL, DPI = (4.9, 3.7), 180  # inches: the labels can still be read at a phone's width
MOST_PANELS = 6
MOST_NOTES = 40


class Plan(NamedTuple):
    """A picture yet to be drawn."""

    name: str
    subject: str
    caption: str
    draw: Callable[..., Any]  # takes `ax`


def sections(study: Study, effects: list[Effect]) -> list[Section]:
    def parts() -> Iterator[Section]:
        yield _data(study)
        yield _coefficients(study)
        yield _lines(study, effects)
        yield _suspects(study)
        yield _residuals(study)
        yield _models(study)
        yield _tuning(study)

    return list(track(parts(), "Drawing", total=7))


def _data(study: Study) -> Section:
    dataset, notes = study.dataset, study.dataset.notes
    dropped = f"{count(dataset.n_dropped, 'row')} left out" if dataset.n_dropped else "none left out"
    words = f"{count(study.n_rows, 'row')} used, and {dropped}."
    if study.sample.w is not None:
        words += " The rows are weighted: each counts as that many repeats."
    if study.sample.n < study.n_rows:
        words += (
            " The coefficients and the search for suspects use every row. The order of the features and the "
            f"suspects' effect on predictions come from a sample of {study.sample.n:,}."
        )
    more = [f"There are {len(notes) - MOST_NOTES:,} more notes."] * (len(notes) > MOST_NOTES)
    return Section(
        "What was read", [words], [*notes[:MOST_NOTES], *more], [tables.columns(study.least_squares)]
    )


def _coefficients(study: Study) -> Section:
    words = (
        f"The difference in {named(study.target)} for one unit of each term, with a 95% confidence interval "
        "that allows for uneven noise. MSE (least squares) fits the mean and MAE the median. Huber limits the "
        "pull of large errors, and MM ignores rows that are far out. Where the fits disagree, the errors are "
        "skewed or some rows do not follow the rest."
    )
    if "time" in study.dataset.encoding.kinds:
        words += " Dates count in days since 1970."
    failed = [name for name in study.failures if name not in (COMPARISON, SUSPECTS)]
    missing = [f"There is no {name} fit. {study.failures[name]}" for name in failed]
    return Section("Coefficients", [words], missing, [tables.coefficients(study.fits)])


def _lines(study: Study, effects: list[Effect]) -> Section:
    def draw(name: str) -> Callable[..., Any]:
        fits = {study.lead.loss.name: study.lead} | study.fits  # the first takes out the other features
        return lambda ax: plots.lines(fits, name, suspects=study.outliers or None, ax=ax)

    names = [effect.column.name for effect in effects[:MOST_PANELS]]
    several = len(study.dataset.encoding.inputs) > 1
    title = "Partial effects" if several else "Fitted lines"
    if not names:
        return Section(title, ["No feature varies, so there is no line to draw."])
    if not several:
        caption = f"{named(study.target)} against {named(names[0])}, with the fit under each loss."
        return _illustrated(title, [], [Plan("fitted_lines", "the fitted lines", caption, draw(names[0]))])
    words = (
        f"Each picture shows {named(study.target)} against one feature, once the part that the others explain "
        "is taken out. Points that bend away from a line show what a linear model misses."
    )
    if len(effects) > len(names):
        words += f" These are the {len(names)} largest effects of {len(effects):,}."
    plans = [
        Plan(f"effect_{i}", named(name), f"The effect of {named(name)}.", draw(name))
        for i, name in enumerate(names, 1)
    ]
    return _illustrated(title, [words], plans)


def _suspects(study: Study) -> Section:
    title, found = "Suspects", study.outliers
    if found is None:
        return Section(title, [f"The cells could not be checked. {study.failures[SUSPECTS]}"])
    words = "Each cell was checked against what the rest of its row suggests."
    if not found:
        return Section(title, [f"{words} None stands out."])
    words += (
        f" {len(found):,} of the {study.n_rows:,} rows {'has' if len(found) == 1 else 'have'} one that is far out. "
        "A suspect may be rare and still right, so check it at its source."
    )
    return Section(title, [words], tables=[tables.suspects(found), tables.with_and_without(found)])


def _residuals(study: Study) -> Section:
    fit = study.lead
    words = f"A residual is the actual value less the prediction. These are of the {fit.loss.name} fit"
    words += (
        "." if study.constant else f", whose R² is {number(fit.r2)} over all the rows, suspects included."
    )
    plans = [
        Plan(
            "residuals",
            "the residuals",
            "Residuals should form a level band. A bend is a missed curve; a fan is uneven noise.",
            lambda ax: plots.residuals(fit, ax=ax),
        ),
        Plan(
            "qq",
            "the residuals' quantiles",
            "Gaussian noise would follow the line. Ends that peel away are heavy tails, which favour a robust loss.",
            lambda ax: plots.qq(fit, ax=ax),
        ),
    ]
    return _illustrated("Residuals", [words], plans)


def _models(study: Study) -> Section:
    title, result = "Models compared", study.comparison
    if result is None or study.choice is None:
        return Section(title, [f"The models could not be compared. {study.failures[COMPARISON]}"])
    words = (
        f"{result.n_rows:,} rows were split into {result.folds} {FOLDS[result.scheme]}, and each model was tuned "
        "and fitted without the rows that it then predicted. Training loss flatters a flexible model such as k-NN, "
        "so go by the held-out figures. Lower is better."
    )
    return Section(title, [words, verdict(result)], tables=[tables.models(result, study.choice.name)])


def _tuning(study: Study) -> Section:
    title, result = "Gradient descent and k-NN", study.comparison
    if result is None:
        return Section(title, ["They are tuned as the models are compared, so there is nothing to show."])
    kinds, plans = {entry.kind for entry in result.entries}, []
    if "descent" in kinds:
        caption = "Training loss after each step of the tuned descent"
        caption += ", against k-NN's loss (dashed)." if "knn" in kinds else "."
        plans.append(
            Plan(
                "learning_curve",
                "the learning curve",
                caption,
                lambda ax: plots.learning_curve(result, ax=ax),
            )
        )
    if "knn" in kinds:
        caption = f"k is chosen where the held-out {result.judge.name} is least."
        plans.append(Plan("loss_by_k", "the loss by k", caption, lambda ax: plots.loss_by_k(result, ax=ax)))
    if "descent" in kinds:
        caption = "The cost over two coefficients, and the path that descent took towards its minimum."
        plans.append(
            Plan("contours", "the cost", caption, lambda ax: plots.contours(result["descent"].model, ax=ax))
        )
    words = "Descent reaches a linear fit by steps, on standardised columns. k-NN averages the k most similar rows."
    if result.n_rows < result.n_total:
        words += f" Both ran on a sample of {result.n_rows:,} of the {result.n_total:,} rows."
    left_out = [note for note in result.notes if " was left out: " in note]
    return _illustrated(title, [words, *left_out], plans)


def _illustrated(title: str, paragraphs: list[str], plans: list[Plan], *shown: Table) -> Section:
    pictures, missing = [], []
    for plan in plans:
        try:
            axes = plan.draw(ax=plots.new_axes(*PANEL))
            pictures.append(Picture(plan.name, plan.caption, _small(plots.render(axes, dpi=DPI))))
        except DataError as reason:
            missing.append(f"There is no picture of {plan.subject}. {reason}")
    return Section(title, paragraphs, missing, shown, pictures)


def _small(png: bytes) -> bytes:
    """With 256 colours, a cloud of points takes a third of the bytes."""
    out = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(out, "png")
    return out.getvalue()
