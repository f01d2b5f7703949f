"""Tabulate the forecasts, and show them in the report and in the terminal."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from skyloom.report.blocks import Block, Row, distinct, legend_above, plot, table, where
from skyloom.report.pictures import panels
from skyloom.scripts import Cost, Job, Spec, StoredJson
from skyloom.scripts.provenance import write_results

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CASE = ("design", "sky", "model", "r", "a_lens")
TABLES = {
    "forecast.csv": (*CASE, "sigma_r", "bias_r", "excess_chi_squared", "fsky"),
    "forecast_channels.csv": (*CASE, "channel", "sigma_r", "without", "noise_halved"),
    "forecast_seeds.csv": ("design", "sky", "model", "r", "seed", "fitted_r", "sigma_r"),
}
MAX_PANELS = 12


class ForecastSection(Spec):
    makes = (*TABLES, "section.json")
    cases: tuple[StoredJson, ...]
    channels: tuple[StoredJson, ...]
    seeds: tuple[StoredJson, ...]
    """The rows of each of the `TABLES`, in a file for each design and sky."""

    def cost(self) -> Cost:
        return Cost(2 + 0.05 * len(self.cases), 300, 1, parallel=False)

    def run(self, job: Job) -> None:
        cases, channels, seeds = tables = [
            [row for file in files for row in file.load()]
            for files in (self.cases, self.channels, self.seeds)
        ]
        for (name, columns), rows in zip(TABLES.items(), tables, strict=True):
            write_results(job, job.path(name), columns, rows)
        summaries = [_errors_and_biases(cases), *([_scatter(seeds)] if seeds else [])]
        blocks = [
            *summaries,
            plot("The bias and the error of r", _comparison(cases)),
            plot("What each channel contributes", _contributions(channels), _first_case(channels)),
        ]
        job.save_json("section", {"title": "Forecast", "blocks": blocks, "terminal": summaries})


def _errors_and_biases(cases: Sequence[Row]) -> Block:
    columns = ["Design", "Sky", "Model", "r", "A_lens", "1000 sigma(r)", "1000 bias", "Excess chi2"]
    rows = [
        [
            *(row[key] for key in CASE),
            1e3 * row["sigma_r"],
            round(1e3 * row["bias_r"], 3) + 0.0,
            round(row["excess_chi_squared"], 2),
        ]
        for row in cases
    ]
    text = (
        "The error comes from the Fisher matrix, and the bias from the best fit to the sky's "
        "noise-free spectra. The excess chi-squared is what that fit leaves. If it is small, a "
        "test of the goodness of fit would not reveal the bias."
    )
    return table("Forecast of r", columns, rows, text)


def _scatter(seeds: Sequence[Row]) -> Block:
    groups: dict[tuple[str, str, str], list[Row]] = {}
    for row in seeds:
        groups.setdefault((row["design"], row["sky"], row["model"]), []).append(row)
    rows = []
    for labels, group in groups.items():
        fitted = 1e3 * np.array([row["fitted_r"] for row in group])
        scatter = float(fitted.std(ddof=1)) if len(group) > 1 else None
        error = f" +- {scatter / len(group) ** 0.5:.2g}" if scatter else ""
        numbers = f"{fitted.mean():.3g}{error}", scatter, 1e3 * group[0]["sigma_r"]
        rows.append([*labels, len(group), 1e3 * group[0]["r"], *numbers])
    columns = ["Design", "Sky", "Model", "Seeds", "Input", "Mean", "Scatter", "Fisher error"]
    text = "This Fisher error is for the mask, the bins and the splits of the measured spectra."
    return table("1000 r, fitted to the spectra of each seed", columns, rows, text)


def _comparison(cases: Sequence[Row]) -> "Figure":
    """Draw a panel for each model and input, with the designs one above another."""
    designs, skies = distinct(cases, "design"), distinct(cases, "sky")
    inputs = list(dict.fromkeys((row["r"], row["a_lens"]) for row in cases))[: MAX_PANELS // 3]
    models = distinct(cases, "model")
    height = 0.4 + (0.9 + len(designs) * (0.15 + 0.1 * len(skies))) * len(inputs)
    figure, axes = panels(len(inputs), len(models), height, sharex=True, sharey=True)
    for (row, column), panel in np.ndenumerate(axes):
        (r, a_lens), model = inputs[row], models[column]
        for number, sky in enumerate(skies):
            chosen = where(cases, sky=sky, model=model, r=r, a_lens=a_lens)
            bias, sigma = ([1e3 * each[key] for each in chosen] for key in ("bias_r", "sigma_r"))
            places = np.arange(len(chosen)) + 0.7 * ((number + 0.5) / len(skies) - 0.5)
            panel.errorbar(bias, places, xerr=sigma, fmt="o", ms=4, label=sky)
        panel.axvline(0, c="grey", lw=0.7)
        panel.set_title(f"{model}, r = {r:g}, A_lens = {a_lens:g}", size="medium")
        panel.set_yticks(range(len(designs)), designs)
    axes[0, 0].invert_yaxis()
    figure.supxlabel("1000 (fitted r - input)", size="medium")
    legend_above(axes[0, 0], ncols=min(len(skies), 4), frameon=False)
    return figure


def _contributions(channels: Sequence[Row]) -> "Figure":
    """Draw the change of sigma(r) in each design, with a colour for each sky."""
    designs = distinct(channels, "design")[:MAX_PANELS]
    figure, axes = panels(len(designs), 1, 0.4 + 2.3 * len(designs))
    for design, panel in zip(designs, axes.flat, strict=True):
        for number, sky in enumerate(distinct(channels, "sky")):
            rows = where(channels, design=design, sky=sky)
            for key, marker in (("without", "^"), ("noise_halved", "v")):
                percent = [100 * ((row[key] or np.nan) / row["sigma_r"] - 1) for row in rows]
                label = sky if key == "without" else None
                panel.plot(percent, marker, c=f"C{number}", label=label)
        panel.axhline(0, c="grey", lw=0.7)
        panel.set_xticks(range(len(rows)), [row["channel"] for row in rows], size="small")
        panel.tick_params("x", labelrotation=45 * (len(rows) > 8))
        panel.set_title(design, size="medium")
    figure.supylabel("Change of sigma(r) [%]", size="medium")
    legend_above(figure.axes[0], ncols=4, frameon=False)
    return figure


def _first_case(channels: Sequence[Row]) -> str:
    r, a_lens = (" or ".join(f"{x:g}" for x in distinct(channels, key)) for key in ("r", "a_lens"))
    return (
        "The upper points show how much sigma(r) grows when one channel is dropped, and the lower "
        "ones how much it falls when the amplitude of its noise is halved. A channel that the fit "
        f"cannot do without has no upper point. The model is {channels[0]['model']}, with r = "
        f"{r} and A_lens = {a_lens}. forecast_channels.csv has the numbers."
    )
