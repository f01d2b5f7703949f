"""The header cards known before a map is made. `docs/reference/outputs.md` explains the keys."""

from pathlib import Path
from typing import Any

from skyloom.emission.units import Unit
from skyloom.errors import InputError
from skyloom.io.maps.cards import Cards
from skyloom.planning.observe.experiments import band_digest, rounded
from skyloom.planning.observe.series import Series
from skyloom.planning.observe.windows import PlannedWindow
from skyloom.scripts.provenance import map_cards, seed_cards
from skyloom.settings.catalogue import COORDSYS
from skyloom.settings.project import Project


def series_cards(
    project: Project, series: Series, unit: Unit, window: PlannedWindow, of_models: Cards
) -> dict[str, Any]:
    """The header that the maps of a series share. Each map fills in its own seed."""
    seed = None if series.is_fixed(project, series.sky) else 0
    models = project.skies[series.sky]
    cards = channel_cards(series, unit) | _window_cards(series, window)
    cards |= sky_cards(series.sky, "+".join(models), seed)
    cards["DATASET"] = project.dataset_name, ""
    cards["MOCK"] = project.is_mock(series.sky), "is the sky a toy Galaxy"
    cards["CONVENTN"] = project.suite.conventions, "conventions"
    cards |= of_models
    of_map = map_cards(seed, series.splits(project, series.sky)[-1], series.planned.systematics(0))
    taken = project.suite.header.keys() & {*cards, *of_map}
    if taken:
        raise InputError(f"header: {min(taken)} cannot be set, because skyloom writes it")
    return cards | {key: (value, "") for key, value in project.suite.header.items()}


def sky_cards(sky: str, models: str, seed: int | None) -> dict[str, Any]:
    return {"SKY": (sky, ""), "TAG": (sky, ""), "MODELS": (models, ""), **seed_cards(seed)}


def channel_cards(series: Series, unit: Unit) -> dict[str, Any]:
    experiment = series.planned.experiment
    channel = series.planned.channel
    band = channel.band
    return {
        "COORDSYS": (COORDSYS[experiment.frame], experiment.frame),
        "POLCCONV": ("COSMO", "polarisation convention"),
        "EXPERIM": (experiment.name, ""),
        "TELESCOP": (channel.telescope or experiment.name, ""),
        "CHANNEL": (channel.name, ""),
        "BAND": (channel.name, "same as CHANNEL"),
        "FREQ": (rounded(channel.frequency), "[GHz] nominal centre"),
        "BANDPASS": (channel.band_origin, ""),
        "BANDMIN": (rounded(band.frequency[0]), "[GHz] first sample"),
        "BANDMAX": (rounded(band.frequency[-1]), "[GHz] last sample"),
        "BANDSAMP": (len(band.frequency), "number of samples"),
        "BANDRESP": (channel.response, "what the bandpass is a response to"),
        "BANDHASH": (band_digest(series.planned.band), "checksum of the bandpass"),
        "UNITCONV": (band.reference_spectrum(unit), "spectrum assumed in the unit conversion"),
    }


def _window_cards(series: Series, window: PlannedWindow) -> dict[str, Any]:
    channel = series.planned.channel
    cards: dict[str, Any] = {
        "BEAM": (channel.beam_origin, ""),
        "FWHM": (rounded(channel.beam.fwhm), "[arcmin]"),
        "PIXWIN": (series.planned.experiment.pixel_window, "is the pixel window applied"),
        "WINDOW": (window.path, "beam x taper x pixel x filter"),
    }
    taper = window.window.taper
    if taper:
        cards["TAPERMIN"] = taper.start, "multipole where the taper starts"
        cards["TAPERMAX"] = taper.end, "multipole where the taper reaches 0"
    settings = series.planned.experiment.filter
    if settings and settings.ell_min:
        cards["FILTELL"] = settings.ell_min, "multipole where the high-pass reaches 1"
    if settings and settings.file:
        cards["FILTFILE"] = Path(settings.file.file).name, ""
    if settings and settings.m_min:
        cards["FILTM"] = settings.m_min, "lowest order m that is kept"
    return cards
