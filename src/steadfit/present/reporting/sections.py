"""The body of the report: the evidence for the findings."""

from collections.abc import Callable
from functools import partial
from operator import call
from typing import Any

from steadfit.analysis.comparison import untried
from steadfit.analysis.study import COMPARISON, SUSPECTS, Study, slowed
from steadfit.core.errors import DataError, UsageError
from steadfit.core.parallel import imap
from steadfit.core.progress import track
from steadfit.core.wording import counted, named, significant
from steadfit.models.linear import Fit
from steadfit.present import plots
from steadfit.present.plots.canvas import panel
from steadfit.present.plots.effect import draw_effect
from steadfit.present.plots.features import Feature
from steadfit.present.reporting import tables
from steadfit.present.reporting.effects import Effects
from steadfit.present.reporting.findings import described
from steadfit.present.reporting.sentences import name_of
from steadfit.text.document import Picture, Section

MOST_PANELS, MOST_NOTES = 6, 40


def sections(study: Study, effects: Effects) -> list[Section]:
    """From what a manager needs to what an analyst does."""
    parts: list[Callable[[Study], Section]] = [_suspects, _models, partial(_tuning, effects.tried)]
    parts += [_coefficients, _residuals, _data]

    def others() -> list[Section]:
        return [part(study) for part in track(parts, "Drawing")]

    # The automatic model's intervals take seconds of matrix products, which leave Python free to draw.
    jobs: list[Callable[[], Any]] = [others, lambda: effects.headlines]
    is_slow = study.whole.choices and study.dataset.rows.in_memory
    drawn, _ = (imap if is_slow else map)(call, jobs)
    return [_effects(effects, study), *drawn]


def _effects(effects: Effects, study: Study) -> Section:
    ranked = [*effects.headlines, *effects.smaller, *effects.unclear]
    if not ranked:
        return Section("Effects", ["No feature varies, so there is no line to draw."])
    words = f"The predicted {named(study.target)} under {described(study)}."
    if len(effects.tried) > 1:
        words += " It is adjusted: one feature moves, and the others are held at typical values."
    if len(ranked) > MOST_PANELS:
        words += f" These are the first {MOST_PANELS} effects of {len(ranked):,}."
    section = Section("Effects", [words])
    for i, effect in enumerate(ranked[:MOST_PANELS], 1):
        caption = effects.sentence(effect).text + " Chance could explain it." * (effect in effects.unclear)
        _draw(section, f"effect_{i}", name_of(effect), caption, draw_effect, effects.scene, effect)
    if len(study.least_squares.encoding.inputs) == 1:
        caption = "The rows, with the linear fit under each loss."
        fits = dict(sorted(study.fits.items(), key=lambda item: item[1] is not study.whole))  # solid first
        _draw(section, "fitted_lines", "the fitted lines", caption, plots.lines, fits, 0, study.outliers)
    return section


def _suspects(study: Study) -> Section:
    title, found = "Suspects", study.outliers
    if found is None:
        return Section(title, [f"The cells could not be checked. {study.failures[SUSPECTS]}"])
    words = "Each cell was checked against what the rest of its row suggests."
    if not found:
        return Section(title, [f"{words} None stands out."])
    count = len(study.suspect_ids)
    words += (
        f" {count:,} of the {study.n_rows:,} rows {'has' if count == 1 else 'have'} one that is "
        "far out. A suspect may be rare and still right, so check it at its source."
    )
    cells, coefficients = found.text_tables()
    is_short = len(study.least_squares.names) <= tables.MOST_LEVELS  # or rare levels would fill it
    return Section(title, [words], tables=[cells, coefficients] if is_short else [cells])


def _models(study: Study) -> Section:
    title, result = "Models compared", study.comparison
    if result is None:
        return Section(title, [f"The models could not be compared. {study.failures[COMPARISON]}"])
    words = (
        f"{result.n_rows:,} rows were split into {result.split}. Each model was tuned and fitted without a "
        "fold, and then predicted those held-out rows. Training loss flatters a flexible model such as k-NN, "
        "so go by the held-out figures: MAE is the average miss, and RMSE the root of the average squared "
        "miss. Lower is better. The highlighted row is the model to use: the simplest that is as good as any."
    )
    kinds = (
        "The linear fits differ in the loss that they make least. MSE (mean squared error, or least squares) "
        "fits the mean, and MAE the median. Huber limits the pull of large misses, and MM ignores rows that "
        "are far out. Auto is the automatic model. Hyperparameters are the settings that were tuned: "
        "delta and scale say where a miss counts as large, and k is the number of neighbours."
    )
    return Section(title, [words, kinds, result.verdict], tables=[result.text_table()])


def _coefficients(study: Study) -> Section:
    fit, errors = study.least_squares, study.least_squares.errors_or_reason()
    words = (
        f"The linear fits, on all the rows: the difference in {named(fit.encoding.response)} for one unit of "
        "each term, with its 95% interval. Where the fits disagree, the misses are skewed or some rows do "
        "not follow the rest."
    )
    if not isinstance(errors, str):
        words += f" Standard errors under MSE: {errors.method}."
    if "group" in study.dataset.roles:
        words += " CR1 is the textbook's clustered interval, which is too narrow if a few groups dominate."
    if "time" in fit.encoding.kinds:
        words += " Dates count in days since 1970."
    failed = [name for name in study.failures if name not in (COMPARISON, SUSPECTS)]
    points = [f"There is no {name} fit. {study.failures[name]}" for name in failed]
    points += untried([name.lower() for name in study.losses]) if "Huber" in study.losses else []
    if fit.aliased:
        points.append(
            "An aliased term is constant or follows from others, so it gets 0. Those others carry its "
            "effect, so theirs is not estimable one by one."
        )
    return Section("Coefficients", [words], points, [tables.coefficients(study)])


def _residuals(study: Study) -> Section:
    lead, response = study.lead, named(study.lead.encoding.response)
    words = f"A residual is the actual {response} less the fitted one. These are of {described(study)}."
    if lead.r2 > 0:
        share = "over 99.9" if lead.r2 > 0.999 else significant(100 * lead.r2)
        words += f" It accounts for {share}% of the variance in those rows (R²)."
    section = Section("Residuals", [words])
    caption = "Residuals should form a level band. A bend is a missed curve; a fan is uneven noise."
    _draw(section, "residuals", "the residuals", caption, plots.residuals, lead)
    caption = "Gaussian noise would follow the line. Ends that peel away favour a robust loss."
    _draw(section, "qq", "their quantiles", caption, plots.qq, lead)
    return section


def _data(study: Study) -> Section:
    dataset, notes = study.dataset, study.dataset.notes
    dropped = f"{dataset.n_dropped:,}" if dataset.n_dropped else "none"
    words = f"{counted(study.n_rows, 'row')} used, and {dropped} left out."
    if not dataset.sources:
        words += " Rows are numbered from 0."
    if study.sound.w is not None:
        words += " The rows are weighted."
    points = list(notes[:MOST_NOTES])
    if len(notes) > MOST_NOTES:
        points.append(f"There are {len(notes) - MOST_NOTES:,} more notes.")
    return Section("What was read", [words], points, [tables.columns(study)])


def _tuning(effects: list[Feature], study: Study) -> Section:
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
    if any(entry.kind == "descent" and "step" not in entry.hyperparameters for entry in result.entries):
        words += (
            " A fixed step would take too long here, so it chose each step, and undid strong correlations."
        )
    section = Section(title, [words, *(note for note in result.notes if " was left out: " in note)])
    caption = "Descent's training loss after each step. The dashed level is that of k-NN."
    if any(entry.hyperparameters.get("momentum") for entry in result.entries):
        caption += " Momentum makes the loss swing on its way down."
    _draw(section, "learning_curve", "the learning curve", caption, plots.learning_curve, slower)
    if any(entry.kind == "knn" for entry in result.entries):
        caption = f"k is chosen where the held-out {result.judge.name} is least."
        _draw(section, "loss_by_k", "the loss by k", caption, plots.loss_by_k, result)
    # The largest coefficients may be those of two nearly equal columns, which only cancel.
    descents = [entry.model for entry in slower.entries if entry.kind == "descent"]
    free = {name for fit in descents if isinstance(fit, Fit) for name in fit.names if name not in fit.aliased}
    leaders = [effect.name for effect in effects if effect.name in free]
    pair = leaders[:2] if study.collinear and len(leaders) > 1 else None
    caption = "The cost over two coefficients, and the path that descent took."
    _draw(section, "contours", "the cost", caption, plots.contours, slower, pair)
    return section


def _draw(section: Section, name: str, what: str, caption: str, plot: Callable[..., Any], *of: Any) -> None:
    """Add the picture `plot(*of)` to the section, or else the reason why there is none."""
    try:
        section.pictures.append(Picture(name, caption, panel(partial(plot, *of))))
    except (DataError, UsageError) as reason:
        section.points.append(f"There is no picture of {what}. {reason}")
