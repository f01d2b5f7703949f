"""Planning the window of each map."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skyloom.errors import InputError
from skyloom.instrument.channel import Beam
from skyloom.instrument.filters import Filter, high_pass, without_constant_end
from skyloom.instrument.window import HARMLESS, Window, needed_taper, rolled_off
from skyloom.io.tables.factors import FILTER, read_factors
from skyloom.planning.context import Context, planned_once
from skyloom.planning.inputs.finder import is_here
from skyloom.planning.observe.experiments import PlannedChannel
from skyloom.planning.observe.series import Series
from skyloom.planning.skies.models import ModelInBand
from skyloom.settings.base import MAX_LMAX
from skyloom.sphere.analysis import band_limit


@dataclass(frozen=True, eq=False)
class PlannedWindow:
    window: Window
    path: str
    """The path of its text file, relative to the folder of results."""
    is_sharp: bool
    """Whether the suite asks for a sharp cut, by an `lmax` or by PySM's conventions."""
    is_plain: bool
    """Whether a component on the output's own grid is taken pixel by pixel."""


@planned_once
def plan_window(
    context: Context, planned: PlannedChannel, pixelization: str, is_plain: bool
) -> PlannedWindow:
    """Choose the lmax, the taper, the pixel window and the filter of a channel's maps."""
    experiment = planned.experiment
    is_sharp = bool(experiment.lmax) or not context.conventions.tapers
    is_car = pixelization == "car"
    lmax = experiment.lmax or min(band_limit(planned.nside), MAX_LMAX)
    beam = planned.channel.beam if is_sharp else rolled_off(planned.channel.beam)
    window = Window(
        beam,
        lmax,
        taper=None if is_sharp or is_plain else needed_taper(beam, planned.nside, lmax),
        pixel_nside=planned.nside if experiment.pixel_window and not is_car else None,
        car_pixel=planned.car_resolution if experiment.pixel_window and is_car else None,
        filter=plan_filter(context, planned, lmax),
    )
    folder = "untapered" if is_plain and not is_sharp else pixelization
    path = f"windows/{experiment.name}/{folder}/{planned.channel.name}.txt"
    return PlannedWindow(window, path, is_sharp, is_plain)


@planned_once
def plan_filter(context: Context, planned: PlannedChannel, lmax: int) -> Filter | None:
    """Work out the filter of a channel whose maps end at `lmax`."""
    settings = planned.experiment.filter
    if settings is None:
        return None
    for key in ("ell_min", "m_min"):
        if (getattr(settings, key) or 0) >= lmax:
            raise InputError(f"the filter's {key} must be below the maps' lmax, {lmax}")
    factor = high_pass(settings.ell_min, lmax) if settings.ell_min else np.ones(lmax + 1)
    file = settings.file and context.finder.find(settings.file, own=True)
    if settings.file and file and is_here(file):
        table = read_factors(file.path, FILTER, settings.file.columns or (), context.graph.remarks)
        factor *= np.interp(np.arange(lmax + 1), *table)
    return Filter(without_constant_end(factor), settings.m_min or 0)


def radio_notes(
    series: Series, window: Window, radio_beam: Beam | None, models: list[ModelInBand]
) -> Iterator[str]:
    """Notes for a map whose window function does not apply to its point sources."""
    is_harmonic = series.pixelization == "alm" or window.filter
    is_painted = not is_harmonic and any(model.sources for model in models)
    is_smoothed = any(each.smoothing for model in models for each in model.components)
    if radio_beam and (is_painted or is_smoothed):
        yield f"as in PySM, radio sources have a Gaussian beam of {radio_beam.fwhm:.4g} arcmin"
    if is_painted and np.abs(window.beam.window(window.lmax)[:, -1]).max() > HARMLESS:
        start = window.taper.start if window.taper else window.lmax
        yield (
            "point sources are convolved with the full beam, so the window function does not "
            f"describe them above ell = {start}"
        )
