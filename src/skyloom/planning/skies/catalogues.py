"""Planning point sources: reading their catalogue, and choosing how to add them to each map."""

from pathlib import Path

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.sources import FluxWeights
from skyloom.engine.specs import File
from skyloom.engine.steps import Step
from skyloom.errors import InputError
from skyloom.instrument.channel import Beam
from skyloom.instrument.pixelisations import AlmGrid, Grid
from skyloom.instrument.source_beam import (
    core_and_wings,
    is_band_limited,
    painted_radius,
    source_window,
)
from skyloom.instrument.window import Window
from skyloom.io.remarks import Remarks
from skyloom.io.tables.catalogues import CatalogueReading, read_catalogue
from skyloom.planning.context import Context, planned_once
from skyloom.planning.inputs.finder import is_here
from skyloom.planning.observe.series import Series
from skyloom.scripts import costs
from skyloom.scripts.inputs.catalogue import ReadCatalogue
from skyloom.scripts.inputs.stored_sources import ObservedSources, SourcesInBand
from skyloom.scripts.studies.publish import Publish
from skyloom.sphere.windows import core_radius

EXPECTED_SOURCES = 400_000  # in a file that is not here yet, as in WebSky's
WINGS_LMAX = 4000


def sources_in_band(context: Context, name: str, band: Bandpass) -> SourcesInBand:
    """Plan the reading of a model's catalogue, and weight its fluxes over a band."""
    (settings,) = context.project.models[name].components
    step, count = _read(context, name)
    weights = FluxWeights(band.frequency, settings.scale * context.conventions.flux_weights(band))
    return SourcesInBand(name, step.array("sources"), count, weights)


@planned_once
def observed_sources(
    context: Context, series: Series, window: Window, in_band: SourcesInBand
) -> ObservedSources:
    """Decide how the sources are put on the maps of a series."""
    conventions = context.conventions
    beam = conventions.radio_beam(series.planned.channel.beam)
    as_scalars = conventions.resamples_as_scalars
    parts = _beam_parts(context, beam, window, series.grid(window.lmax), in_band.count)
    return ObservedSources(in_band, series.planned.experiment.frame, *parts, as_scalars)


@planned_once
def _read(context: Context, name: str) -> tuple[Step, int]:
    model = context.project.models[name]
    (settings,) = model.components
    assert settings.file is not None
    if model.model_nside or model.lmax:
        raise InputError(f"{name} is a catalogue, and does not accept model_nside or lmax")
    file = context.finder.find(settings.file, settings.is_own("file"))
    choice = tuple(settings.file.columns or settings.columns or ())
    reading = CatalogueReading(settings.frequency, settings.frame, settings.convention, choice)
    count = _count(context, file, reading, settings.is_own("file"))
    spec = ReadCatalogue(file, count, reading, settings.flux_cut)
    step = context.graph.add(spec, name)
    if settings.flux_cut:
        left_out = Publish(step.file("left_out.csv"))
        context.graph.add_result(left_out, f"sources/{name}_left_out.csv", costs.COPY)
    return step, count


def _count(context: Context, file: File, reading: CatalogueReading, own: bool) -> int:
    """Count the sources. Reading the file now shows any fault in it before a job starts."""
    if not is_here(file):
        return EXPECTED_SOURCES

    def read(path: Path) -> tuple[int, dict[str, list[str]]]:
        remarks = Remarks()
        return len(read_catalogue(path, reading, remarks)), vars(remarks)

    graph = context.graph
    count, remarks = graph.facts.recall(file.path, f"sources {tuple(reading)}", read)
    if own:
        graph.remarks.extend(Remarks(**remarks))
    return count


@planned_once
def _beam_parts(
    context: Context, beam: Beam, of_map: Window, grid: Grid, count: int
) -> tuple[Window | None, Window | None]:
    """Split a beam into the part that is painted in pixels and the part that goes through a_lm.

    Painting takes time in proportion to the pixels under each beam, and a_lm do not.
    """
    if isinstance(grid, AlmGrid) or of_map.filter:
        return None, of_map
    window = source_window(beam, of_map)
    if context.conventions.resamples_as_scalars:
        return window, None
    painting = costs.painting_seconds(grid, count, painted_radius(window))
    if is_band_limited(window):
        is_quicker = costs.delta_alm_seconds(grid, window.reach(window.lmax)) < painting
        return (None, window) if is_quicker else (window, None)
    lmax = min(window.lmax, WINGS_LMAX)
    core = costs.painting_seconds(grid, count, core_radius(lmax))
    if beam.table is not None and core + costs.delta_alm_seconds(grid, lmax) < painting:
        return core_and_wings(window, lmax)
    return window, None
