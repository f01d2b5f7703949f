"""Tabulate the mean spectra in bandpowers.csv, and show them in the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skyloom.report.blocks import Block, Row, plot, skies, table
from skyloom.scripts import Cost, Job, Spec, StoredArray, costs
from skyloom.scripts.provenance import write_results
from skyloom.scripts.spectra.mean_bandpowers import Summary
from skyloom.scripts.spectra.stored_estimator import Measurement
from skyloom.spectra.covariance import LEAST_SIGMA, Pair, distinct_pairs
from skyloom.spectra.weights import sky_fraction

COLUMNS = (
    *("experiment", "sky", "channel_1", "channel_2", "spectrum"),
    *("ell", "mean", "scatter", "expected"),
)
MAX_FIGURES = 12
MAX_CURVES = 8
DRAWN = ("TT", "TE", "EE", "BB", "EB")


@dataclass(frozen=True)
class MeasuredSky:
    experiment: str
    sky: str
    channels: tuple[str, ...]
    fields: str
    """Those that the user asked for."""
    seeds: int
    measurement: Measurement
    stored_summary: StoredArray
    departures: StoredArray

    @cached_property
    def summary(self) -> Summary:
        return Summary(*self.stored_summary.load())

    @cached_property
    def pairs(self) -> list[Pair]:
        fields = [self.measurement.fields.index(field) for field in self.fields]
        return distinct_pairs(range(len(self.channels)), fields)

    @property
    def is_known(self) -> bool:
        return not np.isnan(self.summary.expected).any()

    @cached_property
    def worst(self) -> tuple[float, Pair]:
        """The largest departure from the input in sigma, and the spectrum that has it."""
        sigma = np.nan_to_num(self.departures.load())
        return max((float(sigma[pair]), pair) for pair in self.pairs)

    def names(self, pair: Pair) -> tuple[str, str, str]:
        """The two channels and the spectrum, such as EB."""
        fields = self.measurement.fields
        spectrum = fields[pair.field_1] + fields[pair.field_2]
        return self.channels[pair.channel_1], self.channels[pair.channel_2], spectrum

    def alarm(self) -> str | None:
        sigma, pair = self.worst
        if sigma < LEAST_SIGMA:
            return None
        first, second, spectrum = self.names(pair)
        mean, _, expected, error, _ = (each[pair] for each in self.summary)
        at = np.abs((mean - expected) / np.maximum(error, 1e-30)).argmax()
        ell = self.measurement.bins.centres[at]
        return (
            f"Warning: the spectra of {self.experiment} on the sky {self.sky} differ from their "
            f"input by {min(sigma, 1e3):.0f} sigma; at ell = {ell:g}, "
            f"{spectrum} of {first} x {second} is {mean[at]:.3g} uK^2, and {expected[at]:.3g} is "
            "expected"
        )


class SpectraSection(Spec):
    makes = ("bandpowers.csv", "section.json")
    skies: tuple[MeasuredSky, ...]

    def cost(self) -> Cost:
        rows = sum(len(each.pairs) * len(each.measurement.bins) for each in self.skies)
        memory = 300 + max(costs.map_mb(each.measurement.nside, 10) for each in self.skies)
        seconds = 1.5 + 0.6 * min(len(self.skies), MAX_FIGURES) + 2e-5 * rows
        return Cost(seconds, memory, 1 + 1e-4 * rows, parallel=False)

    def run(self, job: Job) -> None:
        write_results(job, job.path("bandpowers.csv"), COLUMNS, self._rows())
        alarms = [alarm for each in self.skies if (alarm := each.alarm())]
        for alarm in alarms:
            job.warn(alarm)
        faulty_first = sorted(self.skies, key=lambda each: each.alarm() is None)
        blocks = [self._comparisons(), self._masks(), *map(_spectra, faulty_first[:MAX_FIGURES])]
        job.save_json("section", {"title": "Power spectra", "alarms": alarms, "blocks": blocks})

    def _rows(self) -> Iterator[Row]:
        for each in self.skies:
            for pair in each.pairs:
                labels = each.experiment, each.sky, *each.names(pair)
                columns = [each.measurement.bins.centres, *(a[pair] for a in each.summary[:3])]
                for numbers in np.transpose(columns).tolist():
                    cells = [None if np.isnan(number) else number for number in numbers]
                    yield dict(zip(COLUMNS, (*labels, *cells), strict=True))

    def _comparisons(self) -> Block:
        def result(each: MeasuredSky) -> str:
            if not each.is_known:
                return "not checked, as its expected spectra are not known"
            return "differs from its input" if each.alarm() else "agrees with its input"

        rows = [[each.experiment, each.sky, each.seeds, result(each)] for each in self.skies]
        return table(
            "Mean spectra compared with the input", ["Experiment", "Sky", "Seeds", "Result"], rows
        )

    def _masks(self) -> Block:
        masks = []
        for name, measurement in {each.experiment: each.measurement for each in self.skies}.items():
            mask = measurement.weights.load()[0].astype(float)
            masks.append((f"{name}, f_sky = {sky_fraction(mask):.3f}", "", mask / mask.max()))
        return skies("Masks", masks, limits=(0, 1))


def _spectra(sky: MeasuredSky) -> Block:
    """Plot the auto-spectra of some channels, above their differences from the input."""
    from matplotlib.figure import Figure  # slow to import

    names = [name for name in DRAWN if set(name) <= set(sky.fields)]
    count = len(sky.channels)
    channels = np.unique(np.linspace(0, count - 1, min(count, MAX_CURVES)).round().astype(int))
    height = 4.6 if sky.is_known else 3.4
    figure = Figure(figsize=(10, height))
    # The margins are fixed, since fitting them to the labels would double the time of drawing.
    margins = {"left": 0.09, "right": 0.99, "bottom": 0.5 / height, "top": 1 - 0.8 / height}
    grid = margins | {"wspace": 0.11 * len(names), "hspace": 0.08}
    heights = [5, 2][: 1 + sky.is_known]
    panels = figure.subplots(
        len(heights),
        len(names),
        sharex=True,
        squeeze=False,
        height_ratios=heights,
        gridspec_kw=grid,
    )
    for name, column in zip(names, panels.T, strict=True):
        x, y = map(sky.measurement.fields.index, name)
        for number, channel in enumerate(channels):
            _draw(column, sky, Pair(channel, x, channel, y), f"C{number}")
        _label(column, name, sky)
    panels[0, 0].set_ylabel("D_ell [uK_CMB^2]")
    if sky.is_known:
        panels[1, 0].set_ylabel("Difference / error")
    handles, labels = panels[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="upper center", ncols=4, fontsize="small", frameon=False)
    text = "The points are the mean of the seeds, and the bars are their scatter."
    if sky.is_known:
        text += " The lines are the input. The lower panels use the error of the mean."
    return plot(f"Spectra of {sky.sky} in {sky.experiment}", figure, text)


def _draw(panels: Any, sky: MeasuredSky, pair: Pair, colour: str) -> None:
    ell = sky.measurement.bins.centres
    mean, scatter, expected, error, _ = (each[pair] for each in sky.summary)
    label = sky.channels[pair.channel_1].replace("$", r"\$")
    panels[0].errorbar(ell, mean, np.nan_to_num(scatter), fmt=".", c=colour, lw=0.6, label=label)
    if sky.is_known:
        panels[0].plot(ell, expected, c=colour, lw=1)
        sigma = np.divide(mean - expected, error, out=np.zeros_like(error), where=error > 0)
        panels[1].plot(ell, sigma, ".", c=colour, ms=3)


def _label(panels: Any, name: str, sky: MeasuredSky) -> None:
    """Scale the axis to the signal, since the scatter of a wide beam can be far larger."""
    x, y = map(sky.measurement.fields.index, name)
    signal = np.einsum("aab->ab", sky.summary.signal[:, x, :, y])
    if x == y and (signal > 0).mean() > 0.8:
        positive = signal[signal > 0]
        panels[0].set(yscale="log", ylim=(positive.min() / 5, positive.max() * 5))
    else:
        measured = np.einsum("aab->ab", sky.summary.mean[:, x, :, y])
        scatter = np.einsum("aab->ab", sky.summary.scatter[:, x, :, y])
        typical = np.median(np.abs(measured) + np.nan_to_num(scatter))
        limit = max(1.5 * np.abs(signal).max(), 6 * typical)
        panels[0].set_ylim((-limit, limit) if limit else None)
    panels[0].set_title(name)
    panels[0].minorticks_off()
    panels[0].yaxis.set_major_formatter("{x:g}")
    panels[-1].set_xlabel("Multipole")
