"""What the planners of the studies share: finding channels and maps, and publishing results."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from skyloom.emission.units import UK_CMB, parse_unit
from skyloom.engine.specs import InputFile, Spec, Stored, StoredArray
from skyloom.engine.steps import Step
from skyloom.errors import InputError, unknown
from skyloom.instrument.channel import Beam
from skyloom.instrument.noise import white_power
from skyloom.io.maps.cards import Cards
from skyloom.io.maps.channel_cards import Stated, read_stated
from skyloom.io.maps.healpix_files import read_header
from skyloom.planning.cmb import plan_cmb_spectra
from skyloom.planning.inputs.input_maps import ingest
from skyloom.planning.observe.experiments import PlannedChannel
from skyloom.planning.observe.series import Series
from skyloom.planning.plan import Plan
from skyloom.scripts.stored_maps import StoredMap
from skyloom.scripts.studies.common_beam import BeamedMap, CommonBeam
from skyloom.scripts.studies.publish import Publish
from skyloom.scripts.studies.study_channel import StudyChannel
from skyloom.settings.base import MapFile
from skyloom.sky.cmb_model import CmbModel
from skyloom.sphere.analysis import band_limit
from skyloom.sphere.windows import Taper

RED_LMAX = 4000  # beyond the common beam of any study
MAX_SHARPENING = 1.5  # a measured beam is not Gaussian, and may fall a little below the common one
# The fractions by which a map's header may differ from its channel's nominal figures.
FREQUENCY_TOLERANCE = 0.2
BEAM_TOLERANCE = 0.05
SAME_FREQUENCY = 0.02
T = TypeVar("T")


class Study:
    """The suite's plan, as the planner of the study `name` uses it."""

    def __init__(self, name: str, plan: Plan) -> None:
        self.name = name
        self.plan = plan
        self.project = plan.project
        self.graph = plan.graph
        self.seed = plan.project.suite.seeds[0]
        self.context = plan.context

    def error(self, message: str) -> InputError:
        """Make an error that names the suite file and the study."""
        return InputError(f"{self.project.path}: {self.name}: {message}")

    def experiment(self, name: str | None) -> list[PlannedChannel]:
        """Return an experiment's channels in order of frequency. None names the only experiment."""
        names = {each.name.lower(): each.name for each in self.project.suite.experiments}
        if not names:
            raise self.error("the suite needs 'experiments'")
        if name is None and len(names) > 1:
            raise self.error(f"set 'experiment' to one of {', '.join(names.values())}")
        name = name or next(iter(names))
        if name.lower() not in names:
            raise self.error(unknown("experiment", name, names.values()))
        found = [each for each in self.plan.channels if each.experiment.name == names[name.lower()]]
        settings = self.project.suite.studies[self.name]
        if found[0].experiment.filter and "filter" not in settings.uses:
            raise self.error(
                "this analysis does not support 'filter'; remove it from the experiment "
                f"{found[0].experiment.name}"
            )
        for each in found:
            if not each.channel.depth or not all(each.channel.depth):
                raise self.error(f"{each.label} needs a depth above zero, in the column depth_p")
        return sorted(found, key=lambda each: each.channel.frequency)

    def models(self, sky: str) -> tuple[str, ...]:
        """Return the names of the models in a sky."""
        return self.project.skies[self.project.sky_named(sky)]

    def refuse_models(self, sky: str, *kinds: str) -> None:
        """Refuse a sky with any of these laws or generated components, which the study adds."""
        for name in self.models(sky):
            model = self.project.models[name]
            if {model.generated, *(each.law for each in model.components)} & set(kinds):
                raise self.error(
                    f"remove {name} from the sky {sky!r}: the analysis adds it, so it would be "
                    "counted twice"
                )

    def simulated(
        self, sky: str, channels: Sequence[PlannedChannel], whole_sky: bool = True
    ) -> list[BeamedMap]:
        """Return the suite's channel maps of a sky, at the first seed."""
        sky = self.project.sky_named(sky)
        found = []
        for each in channels:
            experiment = each.experiment
            series = Series(each, "healpix", sky)
            if series not in self.plan.series:
                raise self.error(f"{experiment.name} needs healpix among its 'pixelization'")
            if whole_sky and (experiment.footprint or experiment.hits or each.channel.hits_file):
                raise self.error(
                    "this analysis needs full-sky maps; remove the hit maps and 'footprint' of the "
                    f"experiment {experiment.name}"
                )
            window = self.plan.series[series].window.window
            beamed = BeamedMap(
                self.plan.step_of(series, self.seed).result,
                each.nside,
                experiment.frame,
                window.beam,
                window.taper,
                experiment.pixel_window,
                experiment.lmax,
                gain=each.channel.band.conversion(UK_CMB, parse_unit(experiment.unit) or UK_CMB),
            )
            found.append(beamed)
        return found

    def by_channel(
        self, key: str, entries: Mapping[str, T], channels: Sequence[PlannedChannel]
    ) -> list[T]:
        """Order the entries of the setting `key` by channel. Every channel must have one.

        Channels of two experiments that have the same name go by their labels, such as `so/f090`.
        """
        counts = Counter(each.channel.name.lower() for each in channels)
        names = {}
        for each in channels:
            name = each.label if counts[each.channel.name.lower()] > 1 else each.channel.name
            names[name.lower()] = name
        given = {name.lower(): entry for name, entry in entries.items()}
        for name in entries:
            if name.lower() not in names:
                raise self.error(f"{key}: {unknown('channel', name, names.values())}")
        missing = [names[name] for name in names if name not in given]
        if missing:
            raise self.error(f"{key} has no entry for {', '.join(missing)}")
        return [given[name] for name in names]

    def observed(
        self, given: Sequence[MapFile], channels: Sequence[PlannedChannel], smoothed: bool = False
    ) -> list[BeamedMap]:
        """Read the user's map of each channel, and check its header against the table.

        If the maps are `smoothed`, their headers need not state the channels' beams.
        """
        found = []
        for each, file in zip(channels, given, strict=True):
            if given.count(file) > 1:
                raise self.error(f"maps: {file.file} is given for two channels")
            if file.frame is None and each.experiment.frame != "galactic":
                file = file.model_copy(update={"frame": each.experiment.frame})
            stored = ingest(
                self.context, [file], "cmb", frame=None, own=True, band=each.channel.band
            )
            stated = self._header(file)
            fault = _contradiction(stated, each, channels, smoothed)
            if fault:
                raise self.error(f"maps: {file.file} is given for {each.channel.name}, but {fault}")
            taper = Taper(*stated["taper"]) if "taper" in stated else None
            window = each.channel.beam, taper, each.experiment.pixel_window
            found.append(BeamedMap(stored, stored.nside, stored.frame, *window))
        return found

    def common_beam(self, spec: CommonBeam, label: str) -> StoredArray:
        """Plan to bring maps to one beam, and refuse any that are too coarse for it."""
        for each in spec.maps:
            self._check_resolution(each, spec)
        return self.graph.add(spec, label).array("channels")

    def numbers(
        self, file: MapFile, columns: Any, nside: int | None = None, own: bool = True
    ) -> StoredMap:
        """Read columns of a map as plain numbers, whatever unit their header states."""
        file = file.model_copy(update={"columns": columns, "header_unit": "ignore"})
        return ingest(self.context, [file], "number", nside=nside, own=own, by_pixel=True)

    def mask(self, file: MapFile, nside: int, own: bool = True) -> StoredMap:
        """Read a mask. It must state its frame unless every experiment is Galactic."""
        frames = {each.frame for each in self.project.suite.experiments} - {"galactic"}
        found = self.context.finder.find(file, own)
        is_doubtful = own and frames and not file.frame and getattr(found, "sha256", None)
        if is_doubtful and read_header(found.path, file.extension or 1).frame is None:
            raise self.error(
                f"the mask {file.file} does not state its coordinate frame, and the suite has "
                f"{min(frames)} maps; give it a 'frame'"
            )
        if len(file.columns or [0]) != 1:
            raise self.error(f"{file.file}: a mask must be a single column")
        return self.numbers(file, file.columns, nside, own)

    def cmb(self, lmax: int, sky: str | None = None) -> CmbModel:
        """Return the CMB model of a sky that has one, and otherwise the suite's."""
        name = sky and self.project.generated(self.project.sky_named(sky), "cmb")
        spectra = plan_cmb_spectra(self.context, name or "cmb")
        if spectra.end < lmax:
            raise self.error(f"the CMB spectra end at ell = {spectra.end}, but must reach {lmax}")
        return spectra.model

    def cards(self, fwhm: float, sky: str | None, *guides: str) -> Cards:
        """Return the header of a map at a beam of `fwhm` arcmin.

        The map is derived from `sky`, with the help of the skies `guides`.
        """
        project = self.project
        names = [project.sky_named(each) for each in (sky, *guides) if each]
        cards: dict[str, Any] = {
            "FWHM": (fwhm, "[arcmin]"),
            "COORDSYS": ("G", "galactic"),
            "POLCCONV": ("COSMO", "polarisation convention"),
        }
        if sky:
            cards["SKY"] = project.sky_named(sky), ""
        if names:
            cards["DATASET"] = project.dataset_name, ""
        cards["MOCK"] = project.is_mock(*names), "is it derived from a toy Galaxy"
        return cards

    def add(self, spec: Spec, label: str, maps: str | None = None) -> Step:
        """Add a step, and publish its CSV tables, and its maps.fits at the path `maps`."""
        step = self.graph.add(spec, label)
        for name in spec.makes:
            if name.endswith(".csv"):
                self.publish(step.file(name))
        if maps:
            self.publish(step.file("maps.fits"), maps)
        return step

    def publish(self, file: Stored, name: str | None = None) -> None:
        """Copy a file to the results, under its own name or at the path `name`."""
        self.graph.add_result(Publish(file), name or file.path.name)

    def _header(self, file: MapFile) -> Stated:
        found = self.context.finder.find(file, own=True)
        if not (isinstance(found, InputFile) and found.sha256):
            return {}
        return self.graph.facts.recall(found.path, "channel", read_stated)

    def _check_resolution(self, beamed: BeamedMap, spec: CommonBeam) -> None:
        too_coarse = f"maps of Nside {beamed.nside} are too coarse for"
        if spec.lmax and spec.lmax > band_limit(beamed.nside):
            raise self.error(f"{too_coarse} 'lmax: {spec.lmax}'")
        if spec.nside and spec.nside > beamed.nside:
            raise self.error(f"{too_coarse} 'nside: {spec.nside}'")
        if spec.lmax and beamed.lmax and beamed.lmax < spec.lmax:
            raise self.error(f"the maps end at ell = {beamed.lmax}, below 'lmax: {spec.lmax}'")
        beam = beamed.beam
        if beam.table is None:
            if beam.fwhm > spec.fwhm:
                raise self.error(
                    f"a channel's beam of {beam.fwhm:g} arcmin is wider than the common beam, "
                    f"'fwhm: {spec.fwhm:g}'"
                )
            return
        lmax = spec.lmax or band_limit(beamed.nside)
        lost = Beam(spec.fwhm).window(lmax) - MAX_SHARPENING * beam.window(lmax)
        if (lost[:, 2:] > 1e-3).any():
            raise self.error(
                f"a tabulated beam is wider than the common beam, 'fwhm: {spec.fwhm:g}', or ends "
                "at too low an ell"
            )


def coarsest_taper(maps: Iterable[BeamedMap]) -> Taper | None:
    """Return the taper that all of these maps can be brought to without amplifying their noise."""
    tapers = [each.taper for each in maps if each.taper]
    return min(tapers, key=lambda taper: (taper.start, taper.end), default=None)


def study_channel(planned: PlannedChannel) -> StudyChannel:
    """Gather the properties of a channel that a study's jobs need."""
    channel = planned.channel
    assert channel.depth is not None
    table = channel.red_noise.table
    red = channel.red_noise.power(channel.depth, RED_LMAX if table is None else table.shape[1] - 1)
    redness = None if red is None else (red / white_power(channel.depth)[:, None])[1:].mean(axis=0)
    return StudyChannel(
        channel.name,
        planned.label,
        channel.frequency,
        planned.band,
        channel.beam,
        channel.depth,
        redness,
    )


def _contradiction(
    stated: Stated, planned: PlannedChannel, channels: Sequence[PlannedChannel], smoothed: bool
) -> str | None:
    """Say how the header of a user's map contradicts its channel, if it does."""
    channel = planned.channel
    frequency = stated.get("frequency", channel.frequency)
    nearest = min(channels, key=lambda each: abs(each.channel.frequency - frequency)).channel
    if abs(nearest.frequency / channel.frequency - 1) > SAME_FREQUENCY:
        return f"its header has {frequency:g} GHz, like {nearest.name}; are two maps swapped?"
    if abs(frequency / channel.frequency - 1) > FREQUENCY_TOLERANCE:
        return (
            f"its header has {frequency:g} GHz, and the instrument table has {channel.frequency:g}"
        )
    fwhm = channel.beam.fwhm
    is_gaussian = channel.beam.table is None and not smoothed
    if is_gaussian and abs(stated.get("fwhm", fwhm) - fwhm) > BEAM_TOLERANCE * fwhm:
        return (
            f"its header has a beam of {stated['fwhm']:g} arcmin, and the instrument table has "
            f"{fwhm:g}"
        )
    pixel_window = planned.experiment.pixel_window
    if stated.get("pixel_window", pixel_window) != pixel_window:
        return f"its header's PIXWIN requires 'pixel_window: {str(not pixel_window).lower()}'"
    return None
