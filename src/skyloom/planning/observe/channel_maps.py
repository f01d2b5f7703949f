"""Planning the maps of one sky in one channel.

A `Series` names such a set of maps, which differ only in their seed and split. `PlannedSeries`
works out once what they share: the window, the CMB, the noise and the header. Their `Foregrounds`
are shared too, unless a model or the band is drawn anew for each seed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.laws import band_mean
from skyloom.emission.units import as_unit
from skyloom.engine.keys import text_digest
from skyloom.errors import InputError
from skyloom.planning.cmb import cmb_cards, plan_cmb, plan_dipole, stored_scalars
from skyloom.planning.context import Context, planned_once
from skyloom.planning.observe.bases import PlannedIntegral, basis_form, plan_part
from skyloom.planning.observe.channel_noise import plan_footprint, plan_hits, plan_noise
from skyloom.planning.observe.experiments import PlannedChannel, band_digest, rounded
from skyloom.planning.observe.headers import series_cards
from skyloom.planning.observe.series import Series
from skyloom.planning.observe.windows import plan_window, radio_notes
from skyloom.planning.skies.catalogues import observed_sources
from skyloom.planning.skies.fields import realisation_cards
from skyloom.planning.skies.models import ModelInBand, model_in_band, redrawn_model
from skyloom.scripts.inputs.stored_sources import ObservedSources
from skyloom.scripts.observe.basis import Basis
from skyloom.scripts.observe.channel_map import ChannelMap
from skyloom.scripts.observe.channel_setup import ChannelSetup, StoredPixelisation
from skyloom.scripts.observe.stored_basis import BandIntegral
from skyloom.scripts.skies.stored_component import ComponentGrid, StoredComponent
from skyloom.sphere.analysis import band_limit


@dataclass(frozen=True, eq=False, slots=True)
class Foregrounds:
    """The models of a sky that have maps or catalogues, as one channel sees them at one seed."""

    planned: tuple[PlannedIntegral, ...]
    integrals: tuple[BandIntegral, ...]
    """The same band integrals, as the job is told of them."""
    sources: tuple[ObservedSources, ...]
    calibration: float
    digest: str


class PlannedSeries:
    """Everything that the maps of a series share."""

    def __init__(self, context: Context, series: Series) -> None:
        self.context = context
        self.series = series
        project = context.project
        planned = series.planned
        shift = planned.channel.systematics.band_shift
        self.splits = series.splits(project, series.sky)
        with _naming(series):
            is_plain = series.pixelization == "healpix" and _needs_no_transform(context, series)
            self.window = plan_window(context, planned, series.pixelization, is_plain)
            names = sorted(project.skies[series.sky])
            self.models = _models(context, planned, names, project.seeds(series.sky)[0], shift)
            """The models that have maps or catalogues, at the first seed."""
            self.foregrounds = self._foregrounds(self.models, shift)
            self.setup = self._setup()
        context.graph.keys.remember(
            self.foregrounds.integrals, self.foregrounds.sources, *self.splits
        )
        self.redrawn = [name for name in self.models if project.models[name].stochastic]

    def specs(self, seed: int | None) -> tuple[list[ChannelMap], Foregrounds]:
        """The specs of the whole map and its splits at one seed. They have no `bases` yet."""
        context = self.context
        planned = self.series.planned
        systematics = planned.systematics(seed)
        shift = systematics.band_shift
        foregrounds = self.foregrounds
        if "band_shift" in planned.channel.systematics_sigma:
            with _naming(self.series):
                models = _models(context, planned, list(self.models), seed, shift)
                foregrounds = self._foregrounds(models, shift)
        elif self.redrawn:
            drawn = {n: redrawn_model(context, n, seed, planned.resolution) for n in self.redrawn}
            foregrounds = self._foregrounds(self.models | drawn, shift)
        sky = foregrounds.integrals, foregrounds.sources, foregrounds.calibration
        cmb_alm = stored_scalars(context, self.setup.cmb, seed)
        specs = [
            ChannelMap(self.setup, *sky, systematics, seed, split, cmb_alm) for split in self.splits
        ]
        return specs, foregrounds

    def facets(self) -> dict[str, str]:
        """Named parts of the maps' keys, by which `skyloom plan` says why a map is out of date."""
        graph = self.context.graph
        planned = self.series.planned
        setup = self.setup
        return {
            "bandpass": _shifted(
                self.context, planned, planned.channel.systematics.band_shift
            ).digest,
            "beam": graph.keys.digest([setup.window.beam]),
            "code": graph.keys.digest(graph.code(ChannelMap) + graph.code(Basis)),
            "filter": graph.keys.digest([setup.window.filter]),
            "CMB": graph.keys.digest([setup.cmb, setup.dipole is not None]),
            "noise": graph.keys.digest([setup.noise, setup.pixelisation.hits]),
        }

    def _setup(self) -> ChannelSetup:
        context = self.context
        project = context.project
        series = self.series
        planned = series.planned
        experiment = planned.experiment
        window = self.window.window
        grid = series.grid(window.lmax)
        models = list(self.models.values())

        cmb, dipole, noise, hits = None, None, None, None
        cards = dict(realisation_cards(context, (c for model in models for c in model.components)))
        if name := project.generated(series.sky, "cmb"):
            lmax = experiment.lmax or band_limit(planned.nside)
            cmb = plan_cmb(context, name, lmax, experiment.frame)
            cards = {**cmb_cards(context, name), **cards}
        if name := project.generated(series.sky, "dipole"):
            band = planned.band.shifted(planned.channel.systematics.band_shift)
            dipole = plan_dipole(context, name, band, experiment.frame)
        if name := project.generated(series.sky, "noise"):
            noise = plan_noise(context, planned, grid, window.lmax, project.models[name].scale)
            hits = plan_hits(context, planned, grid).stored

        unit = as_unit(experiment.unit)
        beam = context.conventions.radio_beam(planned.channel.beam)
        radio_beam = None if beam is planned.channel.beam else beam
        notes = [model.note for model in models if model.note]
        return ChannelSetup(
            StoredPixelisation(grid, plan_footprint(context, planned, grid).stored, hits),
            unit=experiment.unit,
            conversion=rounded(context.conventions.conversion(planned.channel.band, unit)),
            cmb_gain=planned.cmb_gain,
            window=window,
            radio_beam=radio_beam,
            is_sharp=self.window.is_sharp,
            cmb=cmb,
            dipole=dipole,
            noise=noise,
            notes=(*notes, *radio_notes(series, window, radio_beam, models)),
            cards=series_cards(project, series, unit, self.window, cards),
        )

    def _foregrounds(self, models: dict[str, ModelInBand], band_shift: float) -> Foregrounds:
        context = self.context
        planned = self.series.planned
        band, digest, calibration = _shifted(context, planned, band_shift)
        only_band = band if any(model.is_for_one_band for model in models.values()) else None
        sky = "+".join(name for name, model in models.items() if not model.sources)

        # Components on the same grid are summed before they are transformed.
        by_grid: dict[ComponentGrid, list[tuple[str, StoredComponent]]] = {}
        for name, model in models.items():
            for component in model.components:
                by_grid.setdefault(component.grid, []).append((name, component))
        integrals = []
        for grid, components in by_grid.items():
            form = basis_form(context, planned, self.window, grid)
            part = plan_part(context, sky, tuple(components), form, only_band)
            integrals.append(PlannedIntegral(text_digest(part.digest + digest), part, band))

        catalogues = [model.sources for model in models.values() if model.sources]
        inputs = [each.part.components_digest for each in integrals]
        inputs += [each.sources.identity for each in catalogues]
        return Foregrounds(
            tuple(integrals),
            tuple(BandIntegral(key, part.label, part.form) for key, part, _ in integrals),
            tuple(
                observed_sources(context, self.series, self.window.window, c) for c in catalogues
            ),
            calibration,
            text_digest("".join(inputs)),
        )


class ShiftedBand(NamedTuple):
    band: Bandpass
    digest: str
    calibration: float
    """Instruments are calibrated on the CMB, so this factor restores the CMB's nominal gain."""


@planned_once
def _shifted(context: Context, planned: PlannedChannel, gigahertz: float) -> ShiftedBand:
    band = planned.band.shifted(gigahertz)
    calibration = planned.cmb_gain / rounded(band_mean("cmb", band, {}))
    return ShiftedBand(band, band_digest(band), calibration)


def _models(
    context: Context, planned: PlannedChannel, names: list[str], seed: int | None, shift: float
) -> dict[str, ModelInBand]:
    """Plan those of the named models that have maps or catalogues."""
    band = planned.channel.band.shifted(shift)
    return {
        name: model_in_band(context, name, seed, planned.resolution, band)
        for name in names
        if not context.project.models[name].generated
    }


def _needs_no_transform(context: Context, series: Series) -> bool:
    """Whether components on the output's own grid can be integrated pixel by pixel.

    A map has one window, so they cannot share it, or a sum, with a component that needs a taper.
    """
    planned = series.planned
    experiment = planned.experiment
    has_window = experiment.lmax or experiment.pixel_window or experiment.filter
    if has_window or not planned.channel.beam.is_pencil:
        return False
    if not context.conventions.tapers:
        return True
    names = sorted(context.project.models_summed_with(series.sky))
    models = _models(context, planned, names, context.project.suite.seeds[0], shift=0)
    components = [each for model in models.values() for each in model.components]
    grids = {each.grid for each in components if each.amplitude.nside >= planned.nside}
    return grids == {ComponentGrid(planned.nside, experiment.frame, None, 0)}


@contextmanager
def _naming(series: Series) -> Iterator[None]:
    """Begin the message of any error with the channel and the sky."""
    try:
        yield
    except InputError as error:
        channel = f"{series.planned.experiment.name} {series.planned.channel.name}"
        raise InputError(f"{channel}, sky {series.sky}: {error}") from None
