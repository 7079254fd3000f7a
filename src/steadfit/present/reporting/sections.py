"""The body of the report: the evidence for the findings."""

import io
from collections.abc import Callable
from typing import Any

from PIL import Image

from steadfit.analysis.choice import choose
from steadfit.analysis.study import COMPARISON, SUSPECTS, Study, slowed
from steadfit.core.errors import DataError
from steadfit.core.progress import track
from steadfit.core.wording import counted, named, significant
from steadfit.present import plots
from steadfit.present.plots.canvas import in_256_colours
from steadfit.present.reporting import tables
from steadfit.present.reporting.findings import effect_words
from steadfit.text.document import Picture, Section

PANEL, DPI = (4.9, 3.8), 170  # inches: the labels can still be read at a phone's width
HEAVY = 150_000  # bytes of a picture; a dozen of these make 2.4 MB of HTML
MOST_PANELS, MOST_NOTES = 6, 40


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
    points = list(notes[:MOST_NOTES])
    if len(notes) > MOST_NOTES:
        points.append(f"There are {len(notes) - MOST_NOTES:,} more notes.")
    return Section("What was read", [words], points, [tables.columns(study.least_squares)])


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
    words = "The rows, with the fit under each loss."
    if several:
        words = (
            f"Each picture shows {named(study.target)} against one feature, once the part that the others "
            "explain is taken out. Points that bend away from a line show what a linear model misses."
        )
        if len(study.effects) > MOST_PANELS:
            words += f" These are the {MOST_PANELS} largest effects of {len(study.effects):,}."
        words += f" The captions give the {study.lead.loss.name} fit."
    section = Section(title, [words])
    fits = {study.lead.loss.name: study.lead} | study.fits  # the first gets the solid line
    for i, effect in enumerate(study.effects[:MOST_PANELS], 1):
        name, column = f"effect_{i}" if several else "fitted_lines", effect.column.name
        _draw(section, name, named(column), effect_words(effect), plots.lines, fits, column, study.outliers)
    return section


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
        words += f", whose R² is {significant(lead.r2)}{', counting the suspects' if study.outliers else ''}"
    section = Section("Residuals", [f"{words}."])
    caption = "Residuals should form a level band. A bend is a missed curve; a fan is uneven noise."
    _draw(section, "residuals", "the residuals", caption, plots.residuals, lead)
    caption = "Gaussian noise would follow the line. Ends that peel away favour a robust loss."
    _draw(section, "qq", "their quantiles", caption, plots.qq, lead)
    return section


def _models(study: Study) -> Section:
    title, result = "Models compared", study.comparison
    if result is None:
        return Section(title, [f"The models could not be compared. {study.failures[COMPARISON]}"])
    words = (
        f"{result.n_rows:,} rows were split into {result.split}, and each model was "
        "tuned and fitted without the rows that it then predicted. Training loss flatters a flexible model "
        "such as k-NN, so go by the held-out figures. Lower is better."
    )
    table = result.text_table(marked=choose(result, study.best_linear).name)
    return Section(title, [words, result.verdict], tables=[table])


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
    section = Section(title, [words, *(note for note in result.notes if " was left out: " in note)])
    caption = "Descent's training loss after each step. The dashed level is that of k-NN."
    if any(entry.hyperparameters.get("momentum") for entry in result.entries):
        caption += " Momentum makes the loss swing on its way down."
    _draw(section, "learning_curve", "the learning curve", caption, plots.learning_curve, slower)
    if any(entry.kind == "knn" for entry in result.entries):
        caption = f"k is chosen where the held-out {result.judge.name} is least."
        _draw(section, "loss_by_k", "the loss by k", caption, plots.loss_by_k, result)
    caption = "The cost over two coefficients, and the path that descent took."
    _draw(section, "contours", "the cost", caption, plots.contours, slower)
    return section


def _draw(section: Section, name: str, what: str, caption: str, plot: Callable[..., Any], *of: Any) -> None:
    """Add the picture `plot(*of)` to the section, or else the reason why there is none."""
    try:
        png = plots.render(plot(*of, ax=plots.new_axes(*PANEL)), dpi=DPI)
    except DataError as reason:
        section.points.append(f"There is no picture of {what}. {reason}")
        return
    if len(png) > HEAVY:  # with 256 colours, a cloud of points takes a third of the bytes
        in_256_colours(Image.open(io.BytesIO(png))).save(lighter := io.BytesIO(), "png")
        png = lighter.getvalue()
    section.pictures.append(Picture(name, caption, png))
