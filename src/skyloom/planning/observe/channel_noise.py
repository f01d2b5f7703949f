"""Planning a channel's noise, its hit map and its footprint."""

from pathlib import Path
from typing import NamedTuple

from skyloom.emission.units import UK_CMB
from skyloom.engine.specs import StoredArray
from skyloom.errors import InputError
from skyloom.instrument.noise_maps import Noise
from skyloom.instrument.pixelisations import AlmGrid, CarGrid, Grid, HealpixGrid
from skyloom.io.maps.hit_maps import read_coverage
from skyloom.io.maps.ingest import Reading
from skyloom.io.remarks import assumed
from skyloom.planning.context import Context, planned_once
from skyloom.planning.inputs.finder import is_here
from skyloom.planning.observe.experiments import PlannedChannel, rounded
from skyloom.planning.observe.windows import plan_filter
from skyloom.scripts.inputs.ingest import MapSource
from skyloom.scripts.noise.coverage import Coverage
from skyloom.settings.base import File, MapFile
from skyloom.settings.suite import Experiment

COVERAGE_KEYS = {"columns", "extension", "frame"}


class PlannedCoverage(NamedTuple):
    stored: StoredArray | None = None
    share: float = 1.0
    """The fraction of the sky that is covered."""


@planned_once
def plan_footprint(context: Context, planned: PlannedChannel, grid: Grid) -> PlannedCoverage:
    """The footprint of a channel's maps. Harmonic coefficients have none."""
    experiment = planned.experiment
    if experiment.footprint is None or isinstance(grid, AlmGrid):
        return PlannedCoverage()
    return _coverage(context, experiment.footprint, "footprint", experiment, grid)


def hits_file(planned: PlannedChannel) -> MapFile | None:
    """The hit map of a channel: that of its row in the table, or else the experiment's."""
    channel = planned.channel
    if not channel.hits_file:
        return planned.experiment.hits
    path = str(Path(channel.hits_file).absolute())
    return MapFile(file=path, columns=list(channel.hits_columns) or None)


@planned_once
def plan_hits(context: Context, planned: PlannedChannel, grid: Grid) -> PlannedCoverage:
    """The hit map of a channel, on the grid of its maps."""
    file = hits_file(planned)
    if file is None:
        return PlannedCoverage()
    if isinstance(grid, AlmGrid):
        raise InputError(
            "noise with a hit map cannot be written as a_lm; use an experiment with no 'hits' for "
            "the a_lm, or give the skies with noise another 'pixelization'"
        )
    return _coverage(context, file, "hit map", planned.experiment, grid)


@planned_once
def plan_noise(
    context: Context, planned: PlannedChannel, grid: Grid, lmax: int, scale: float
) -> Noise:
    """The noise of a channel, in the unit of its maps. All its skies share the same object."""
    channel = planned.channel
    experiment = planned.experiment
    if channel.depth is None:
        raise InputError(
            "the model 'noise' needs a white noise level; add a column depth_t or depth_p (uK "
            "arcmin) to the instrument table"
        )
    table = channel.red_noise.table
    if table is not None and table.shape[1] <= lmax:
        raise InputError(
            f"the noise spectra in {channel.red_noise.origin} end at ell = {table.shape[1] - 1}, "
            f"but these maps need them up to {lmax}"
        )
    hits = plan_hits(context, planned, grid)
    gain = abs(scale) * channel.band.conversion(experiment.unit, UK_CMB)
    observed_fraction = hits.share if hits.stored and channel.depth_fsky else None
    if observed_fraction and channel.depth_fsky:
        # The observing time for which the depths are quoted is spread over the hits.
        gain *= (observed_fraction / channel.depth_fsky) ** 0.5
    red = channel.red_noise.power(channel.depth, lmax)
    return Noise(
        depth=tuple(rounded(gain * each) for each in channel.depth),
        stream=f"noise of {planned.label}",
        red=None if red is None else gain**2 * red,
        red_streams=() if red is None else channel.red_noise.streams(experiment.name, channel.name),
        observed_fraction=observed_fraction,
        filter=plan_filter(context, planned, lmax),
    )


def coverage_source(
    context: Context, file: MapFile, kind: str, experiment: Experiment
) -> tuple[MapSource, float]:
    """Find a hit map, a footprint or a mask, and the fraction of the sky that it covers.

    The file is read now, so that a bad one is refused before any job starts.
    """
    idle = file.changed_keys() - COVERAGE_KEYS - File.model_fields.keys() - {"nside"}
    if idle:
        raise InputError(f"{file.file}: '{min(idle)}' has no effect on a {kind}; remove it")
    stated = file.model_dump(include=COVERAGE_KEYS, exclude_none=True)
    reading = Reading(header_unit="ignore", blank="zero", **stated)
    local = context.finder.find(file, own=True)
    source = MapSource(local, reading)
    if not is_here(local):
        return source, 1.0

    def measure(path: Path) -> tuple[str | None, float, str]:
        found = read_coverage(path, reading, kind)
        return found.frame, float(found.fraction), found.description

    fact = f"coverage {reading.columns}, {reading.extension}, {reading.frame}"
    frame, fraction, description = context.graph.facts.recall(local.path, fact, measure)
    if frame is None and "frame" not in experiment.model_fields_set:
        raise InputError(
            f"the {kind} {local.path} does not state its coordinate frame; set 'frame' for the "
            f"file or for the experiment {experiment.name} (for ground telescopes it is usually "
            "equatorial)"
        )
    frame = frame or assumed(f"{experiment.frame}, like the experiment")
    facts = [f"{description}, as a {kind}", frame, f"{fraction:.1%} of the sky"]
    context.graph.remarks.read(local.name, facts)
    return source, fraction


def _coverage(
    context: Context, file: MapFile, kind: str, experiment: Experiment, grid: HealpixGrid | CarGrid
) -> PlannedCoverage:
    source, share = coverage_source(context, file, kind, experiment)
    step = context.graph.add(Coverage(source, kind, experiment.frame, grid), Path(file.file).name)
    return PlannedCoverage(step.array("map"), share)
