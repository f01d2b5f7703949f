"""Figures 4 to 15 of the Pan-Experiment Galactic Science Group (2025), with skyloom's curves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from skyloom.report.blocks import Block, legend_above, plot
from skyloom.report.pictures import panels
from skyloom.scripts.validation.validation_section import MeasuredSky
from skyloom.sphere.grid import Array
from skyloom.validation import bicep, extragalactic, minkowski
from skyloom.validation.masks import PAIRS
from skyloom.validation.published import (
    DECORRELATION_FREQUENCIES,
    FREQUENCIES,
    PLANCK_DECORRELATION,
    PLANCK_PATCH_RATIO,
    PUBLISHED,
)

MULTIPOLE = "Multipole $\\ell$"
POWER = "[$\\mu$K$_\\mathrm{CMB}^2$]"
FUNCTIONALS = ("Area $V_0$", "Perimeter $V_1$ [rad$^{-1}$]", "Euler $V_2$ [sr$^{-1}$]")
MINKOWSKI_LINES = dict(
    zip((*minkowski.KINDS, "analytic"), ("C1-", "C7--", "C0:", "k."), strict=True)
)
ROUNDING = 1e-9  # a decorrelation below this is none
# The rows of ell and of D_ell in a published file for a Galactic mask. Zeros pad them.
ROWS = {"TT": (0, 1), "EE": (3, 4), "BB": (3, 6)}
BICEP_BINS = (44, 330)  # the multipoles of the nine bins that BK18 uses
DASHES = {"d1": ":", "d9": "--", "d10": "-.", "d12": "-", "s1": ":", "s5": "--", "s7": "-."}
MISSING = (
    "The published spectra are not drawn, because they could not be downloaded; run 'skyloom "
    "fetch' on a machine with internet access."
)
Published = dict[tuple[str, str], Array]
"""The tables of published spectra, by sky and by region: a Galactic mask, or BK for that field."""


def figures(skies: Sequence[MeasuredSky], published: Published) -> Iterator[Block]:
    """Draw a figure for each measurement that any of the skies has."""
    for family, nu in FREQUENCIES.items():
        of_family = [each for each in skies if each.family == family]
        if of_family:
            heading = f"{family.capitalize()} spectra at {nu:g} GHz on each mask"
            text = MISSING if family == "dust" and not published else ""
            yield plot(heading, _spectra(of_family, published), text)

    if drawn := [each for each in skies if each.curves.patches_low]:
        yield plot("Dust BB in discs of 400 square degrees at |b| > 30 degrees", _patches(drawn))
    if drawn := [each for each in skies if each.curves.bicep_bb]:
        yield plot("BB in the BICEP/Keck field", _bicep(drawn, published))
    if drawn := [each for each in skies if each.curves.decorrelation]:
        yield plot(
            "BB decorrelation from 217 GHz (ell = 50-160, mask GAL070)", _decorrelation(drawn)
        )
    if drawn := [each for each in skies if each.curves.excess]:
        yield plot("Extragalactic contamination: excess at galaxy positions", _extragalactic(drawn))
    if drawn := [each for each in skies if each.curves.minkowski]:
        yield plot("Minkowski functionals of the small scales of Q", _minkowski(drawn[0]))


def _style(sky: MeasuredSky) -> dict[str, Any]:
    """A line for a model, and points for a reference."""
    if sky.kind == "model":
        return {"label": sky.name, "color": sky.colour, "lw": 1.3}
    marker = "o" if sky.kind == "observed" else "x"
    return {"label": sky.name, "color": sky.colour, "lw": 0, "marker": marker, "ms": 3.5}


def _published_style(sky: str) -> dict[str, Any]:
    """A grey line for a model as PySM released it, and squares for Planck."""
    if sky in DASHES:
        return {"label": f"{sky}, released", "color": "grey", "ls": DASHES[sky], "lw": 0.8}
    return {"label": sky, "color": "k", "ls": "", "marker": "s", "ms": 3, "fillstyle": "none"}


def _spectra(drawn: Sequence[MeasuredSky], published: Published) -> Figure:
    # GAL070 is used only for the other measurements.
    regions = [region for region in drawn[0].curves.spectra if region != "GAL070"]
    figure, axes = panels(len(PAIRS), len(regions), 8.5, sharex=True, sharey="row")
    for row, pair in zip(axes, PAIRS, strict=True):
        for panel, region in zip(row, regions, strict=True):
            for each in drawn:
                power = np.abs(each.curves.spectra[region][pair])
                panel.plot(each.curves.ell, power, **_style(each))
            for (sky, own_region), table in published.items():
                if own_region == region and pair in ROWS:
                    ell, power = table[list(ROWS[pair])]
                    panel.plot(ell[ell > 0], np.abs(power[ell > 0]), **_published_style(sky))
            panel.set(xscale="log", yscale="log")
            panel.minorticks_off()  # on so many panels, they would take most of the time
        row[0].set_ylabel(f"$|D_\\ell^{{{pair}}}|$ {POWER}")
    for top, bottom, region in zip(axes[0], axes[-1], regions, strict=True):
        top.set_title(region)
        bottom.set_xlabel(MULTIPOLE)
    legend_above(figure.axes[0], ncols=6)
    return figure


def _patches(drawn: Sequence[MeasuredSky]) -> Figure:
    figure, axes = panels(1, 2, 3.8)
    left, right = axes.flat
    _patch_scatter(left, drawn)
    _patch_ratios(right, drawn)
    return figure


def _patch_scatter(panel: Axes, drawn: Sequence[MeasuredSky]) -> None:
    # The skies end with the observed map, if there is one, or else with the template.
    *others, reference = drawn
    for each in others:
        dots: dict[str, Any] = _style(each) | {"lw": 0, "marker": ".", "ms": 3}
        panel.plot(reference.curves.patches_low, each.curves.patches_low, **dots)
    panel.axline((1, 1), (10, 10), color="grey", ls="--", lw=0.8)
    panel.set(
        xscale="log",
        yscale="log",
        xlabel=f"Low-$\\ell$ BB of {reference.name} {POWER}",
        ylabel=f"Low-$\\ell$ BB {POWER}",
    )
    if others:
        panel.legend(markerscale=3)


def _patch_ratios(panel: Axes, drawn: Sequence[MeasuredSky]) -> None:
    for each in drawn:
        ratios = np.divide(each.curves.patches_low, each.curves.patches_high)
        if np.isfinite(ratios).all():
            panel.errorbar(each.name, ratios.mean(), ratios.std(), fmt="o", color=each.colour)
        paper = PUBLISHED["patch_ratio"].get(each.name)
        if paper:
            panel.plot(each.name, paper, "s", color="grey", fillstyle="none", ms=9)
    panel.axhline(PLANCK_PATCH_RATIO, color="grey", ls="--", lw=0.8, label="Planck's power law")
    panel.plot([], [], "s", color="grey", fillstyle="none", label="Published")
    panel.set_ylabel("Ratio R of low-$\\ell$ to high-$\\ell$ BB")
    panel.legend()


def _bicep(drawn: Sequence[MeasuredSky], published: Published) -> Figure:
    figure, axes = panels(1, 2, 3.6)
    dust, synchrotron = axes.flat
    ell = np.arange(30, 330)
    for each in drawn:
        panel = dust if each.family == "dust" else synchrotron
        panel.plot(each.curves.bicep_ell, each.curves.bicep_bb, marker=".", **_style(each))
    low, high = BICEP_BINS
    for (sky, own_region), table in published.items():
        if own_region == "BK":
            centres = table[:, 0]
            panel = synchrotron if sky.startswith("s") else dust
            panel.errorbar(*table[(centres > low) & (centres < high)].T, **_published_style(sky))
    dust.plot(ell, bicep.bk18_dust(ell), "k--", label="BK18 dust")
    synchrotron.plot(80, bicep.SYNCHROTRON_LIMIT, "kv", label="BK18 upper limit")
    for panel, nu in ((dust, 353), (synchrotron, 23)):
        panel.set(xlabel=MULTIPOLE, ylabel=f"$D_\\ell^{{BB}}$ at {nu} GHz {POWER}", ylim=(0, None))
        panel.legend(ncols=2, fontsize="small")
    return figure


def _decorrelation(drawn: Sequence[MeasuredSky]) -> Figure:
    figure, axes = panels(1, 1, 3.6)
    (panel,) = axes.flat
    for each in drawn:
        loss = 1 - np.array(each.curves.decorrelation)
        style = _style(each)
        if loss.max() < ROUNDING:
            style["label"] = f"{each.name} (none)"
        shown = np.where(loss > ROUNDING, loss, np.nan)
        panel.plot(DECORRELATION_FREQUENCIES, shown, marker=".", **style)
        paper_loss = 1 - PUBLISHED["decorrelation_217_353"].get(each.name, 1)
        if paper_loss > 0:
            panel.plot(353, paper_loss, "s", color=each.colour, fillstyle="none", ms=8)
    panel.plot([], [], "s", color="grey", fillstyle="none", label="Published")
    panel.plot(353, 1 - PLANCK_DECORRELATION, "kv", label="Planck's limit")
    panel.set(xscale="log", yscale="log", xlabel="Frequency [GHz]", ylabel="$1 - R_\\ell^{BB}$")
    figure.legend(loc="outside right upper")
    return figure


def _extragalactic(drawn: Sequence[MeasuredSky]) -> Figure:
    figure, axes = panels(1, 1, 3.4)
    (panel,) = axes.flat
    edges = extragalactic.REDSHIFT_EDGES
    redshifts = (edges[1:] + edges[:-1]) / 2
    for each in drawn:
        panel.errorbar(redshifts, each.curves.excess, each.curves.excess_error, **_style(each))
    panel.axhline(0, color="grey", lw=0.8)
    panel.set(xlabel="Redshift", ylabel="Excess at 857 GHz [MJy/sr]")
    panel.legend()
    return figure


def _minkowski(model: MeasuredSky) -> Figure:
    figure, axes = panels(2, len(FUNCTIONALS), 5.2, sharex=True)
    for row, (region, kinds) in zip(axes, model.curves.minkowski.items(), strict=True):
        for number, panel in enumerate(row):
            for kind, line in MINKOWSKI_LINES.items():
                panel.plot(minkowski.THRESHOLDS, kinds[kind][number], line, ms=2.5, label=kind)
            panel.set_ylabel(FUNCTIONALS[number])
        _, middle, _ = row
        middle.set_title(f"{model.name}, {region}")
    _, bottom_middle, _ = axes[-1]
    bottom_middle.set_xlabel("Threshold [$\\sigma$]")
    legend_above(figure.axes[0], ncols=4)
    return figure
