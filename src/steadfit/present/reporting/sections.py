"""The body of the report: the evidence for the findings."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from PIL import Image

from steadfit.analysis.choice import choose
from steadfit.analysis.study import COMPARISON, SUSPECTS, Study, slowed
from steadfit.core.errors import DataError
from steadfit.core.progress import track
from steadfit.core.wording import counted, named, significant
from steadfit.present import plots
from steadfit.present.reporting import tables
from steadfit.present.reporting.findings import effect_words
from steadfit.text.document import Picture, Section

PANEL, DPI = (4.9, 3.8), 170  # inches: the labels can still be read at a phone's width
HEAVY = 150_000  # bytes of a picture; a dozen of these make 2.4 MB of HTML
MOST_PANELS, MOST_NOTES = 6, 40


class Drawing(NamedTuple):
    """A picture yet to be drawn."""

    name: str
    subject: str
    caption: str
    draw: Callable[..., Any]  # takes `ax`


def sections(study: Study) -> list[Section]:
    parts = _data, _coefficients, _lines, _suspects, _residuals, _models, _tuning
    return [part(study) for part in track(parts, "Drawing")]


def _data(study: Study) -> Section:
    dataset, notes = study.dataset, study.dataset.notes
    dropped = f"{dataset.n_dropped:,}" if dataset.n_dropped else "none"
    words = f"{counted(study.n_rows, 'row')} used, and {dropped} left out."
    if not dataset.sources:
        words += " Rows are numbered from 0."
    if study.sample.w is not None:
        words += " The rows are weighted."
    if study.sample.n < study.n_rows:
        words += (
            " The coefficients and the search for suspects use every row. The order of the features and "
            f"the suspects' effect on predictions come from a sample of {study.sample.n:,}."
        )
    more = [f"There are {len(notes) - MOST_NOTES:,} more notes."] * (len(notes) > MOST_NOTES)
    table = tables.columns(study.least_squares)
    return Section("What was read", [words], [*notes[:MOST_NOTES], *more], [table])


def _coefficients(study: Study) -> Section:
    words = (
        f"The difference in {named(study.target)} for one unit of each term, with a 95% confidence "
        "interval that allows for uneven noise. MSE (least squares) fits the mean and MAE the median. "
        "Huber limits the pull of large errors, and MM ignores rows that are far out. Where the fits "
        "disagree, the errors are skewed or some rows do not follow the rest."
    )
    if "time" in study.dataset.encoding.kinds:
        words += " Dates count in days since 1970."
    failed = [name for name in study.failures if name not in (COMPARISON, SUSPECTS)]
    missing = [f"There is no {name} fit. {study.failures[name]}" for name in failed]
    return Section("Coefficients", [words], missing, [tables.coefficients(study.fits)])


def _lines(study: Study) -> Section:
    several = len(study.dataset.encoding.inputs) > 1
    title = "Partial effects" if several else "Fitted lines"
    if not study.effects:
        return Section(title, ["No feature varies, so there is no line to draw."])
    fits = {study.lead.loss.name: study.lead} | study.fits  # the first gets the solid line
    drawings = [
        Drawing(
            f"effect_{i}" if several else "fitted_lines",
            named(effect.column.name),
            effect_words(effect),
            partial(plots.lines, fits, effect.column.name, study.outliers),
        )
        for i, effect in enumerate(study.effects[:MOST_PANELS], 1)
    ]
    words = "The rows, with the fit under each loss."
    if several:
        words = (
            f"Each picture shows {named(study.target)} against one feature, once the part that the others "
            "explain is taken out. Points that bend away from a line show what a linear model misses."
        )
    if len(study.effects) > len(drawings):
        words += f" These are the {len(drawings)} largest effects of {len(study.effects):,}."
    words += f" The captions give the {study.lead.loss.name} fit." * several
    return _illustrated(title, [words], drawings)


def _suspects(study: Study) -> Section:
    title, found = "Suspects", study.outliers
    if found is None:
        return Section(title, [f"The cells could not be checked. {study.failures[SUSPECTS]}"])
    words = "Each cell was checked against what the rest of its row suggests."
    if not found:
        return Section(title, [f"{words} None stands out."])
    words += (
        f" {len(found):,} of the {study.n_rows:,} rows {'has' if len(found) == 1 else 'have'} one that is "
        "far out. A suspect may be rare and still right, so check it at its source."
    )
    return Section(title, [words], tables=found.text_tables())


def _residuals(study: Study) -> Section:
    lead = study.lead
    words = f"A residual is the actual value less the prediction. These are of the {lead.loss.name} fit"
    if not study.constant:
        words += f", whose R² is {significant(lead.r2)}" + ", counting the suspects" * bool(study.outliers)
    band = "Residuals should form a level band. A bend is a missed curve; a fan is uneven noise."
    tails = "Gaussian noise would follow the line. Ends that peel away favour a robust loss."
    drawings = [
        Drawing("residuals", "the residuals", band, partial(plots.residuals, lead)),
        Drawing("qq", "their quantiles", tails, partial(plots.qq, lead)),
    ]
    return _illustrated("Residuals", [f"{words}."], drawings)


def _models(study: Study) -> Section:
    title, result = "Models compared", study.comparison
    if result is None:
        return Section(title, [f"The models could not be compared. {study.failures[COMPARISON]}"])
    words = (
        f"{result.n_rows:,} rows were split into {result.split}, and each model was "
        "tuned and fitted without the rows that it then predicted. Training loss flatters a flexible model "
        "such as k-NN, so go by the held-out figures. Lower is better."
    )
    return Section(
        title, [words, result.verdict], tables=[result.text_table(choose(result, study.best_linear).name)]
    )


def _tuning(study: Study) -> Section:
    title, result = "Gradient descent and k-NN", study.comparison
    if result is None:
        return Section(title, ["They are tuned as the models are compared, so there is nothing to show."])
    words = (
        "Descent reaches a linear fit by steps, on standardised columns. k-NN averages the k nearest rows."
    )
    if result.n_rows < result.n_total:
        words += f" Both ran on a sample of {result.n_rows:,} of the {result.n_total:,} rows."
    if (slower := slowed(result)) is not result:
        words += " The tuned step lands on the minimum at once, so the pictures take a quarter of it."
    curve = "Descent's training loss after each step. The dashed level is that of k-NN."
    if any(entry.hyperparameters.get("momentum") for entry in result.entries):
        curve += " Momentum makes the loss swing on its way down."
    by_k = f"k is chosen where the held-out {result.judge.name} is least."
    path = "The cost over two coefficients, and the path that descent took."
    drawings = [
        Drawing("learning_curve", "the learning curve", curve, partial(plots.learning_curve, slower)),
        Drawing("loss_by_k", "the loss by k", by_k, partial(plots.loss_by_k, result)),
        Drawing("contours", "the cost", path, partial(plots.contours, slower)),
    ]
    if not any(entry.kind == "knn" for entry in result.entries):
        del drawings[1]
    return _illustrated(
        title, [words, *(note for note in result.notes if " was left out: " in note)], drawings
    )


def _illustrated(title: str, paragraphs: list[str], drawings: list[Drawing]) -> Section:
    pictures, missing = [], []
    for drawing in drawings:
        try:
            png = plots.render(drawing.draw(ax=plots.new_axes(*PANEL)), dpi=DPI)
            pictures.append(
                Picture(drawing.name, drawing.caption, _lighter(png) if len(png) > HEAVY else png)
            )
        except DataError as reason:
            missing.append(f"There is no picture of {drawing.subject}. {reason}")
    return Section(title, paragraphs, missing, pictures=pictures)


def _lighter(png: bytes) -> bytes:
    """With 256 colours, a cloud of points takes a third of the bytes."""
    out = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(out, "png")
    return out.getvalue()
