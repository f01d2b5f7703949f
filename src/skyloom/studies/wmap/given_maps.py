"""Plan the reading of the maps, templates and masks that the WMAP analysis starts from."""

from collections.abc import Sequence
from dataclasses import replace

from skyloom.engine import specs
from skyloom.engine.specs import StoredArray
from skyloom.instrument.channel import Beam
from skyloom.io.maps.ingest import Quantity
from skyloom.planning.inputs.input_maps import ingest
from skyloom.scripts.stored_maps import StoredMap
from skyloom.scripts.studies.common_beam import BeamedMap, CommonBeam
from skyloom.scripts.wmap.stored_data import HitCounts, WmapData
from skyloom.scripts.wmap.stored_templates import Priors, Templates
from skyloom.scripts.wmap.wmap_ilc import BiasSimulations
from skyloom.separation.wmap.wmap_choices import FDS_FREQUENCY, HASLAM_FREQUENCY
from skyloom.settings.base import File
from skyloom.sphere.analysis import band_limit
from skyloom.sphere.windows import Taper
from skyloom.studies.study import Study, coarsest_taper, study_channel
from skyloom.studies.wmap.settings import FitModel, Hits, Template, Wmap

BANDS = 5
TEMPLATE_SKIES = ("synchrotron", "free_free", "dust", "polarised_dust")
SURVEY_FREQUENCIES = {
    "haslam": HASLAM_FREQUENCY,
    "h_alpha": None,
    "reddening": None,
    "fds": FDS_FREQUENCY,
}
"""In GHz. A survey with no frequency is a map of plain numbers."""


class GivenMaps:
    """The inputs of the analysis, each brought to the common beam and Nside."""

    def __init__(self, study: Study, settings: Wmap) -> None:
        self.study = study
        self.settings = settings
        self.channels = study.experiment(settings.experiment)
        channels = tuple(study_channel(each) for each in self.channels)
        if len(channels) != BANDS or len({each.frequency for each in channels}) != BANDS:
            raise study.error("the experiment must have exactly five bands, K to W")
        if any(each.redness is not None for each in channels):
            raise study.error("this analysis assumes white noise, but the table has 1/f noise")

        maps, self.is_polarised = self._channel_maps()
        self.cmb = study.cmb(band_limit(settings.nside), settings.sky)
        self.taper = coarsest_taper(maps)
        """The taper of the data, which the templates are given too."""
        templates = settings.templates
        self.template_skies = {
            name: sky for name, sky in templates if sky and name in TEMPLATE_SKIES
        }
        files = study.by_channel("n_obs", settings.n_obs, self.channels) if settings.n_obs else []
        n_obs = tuple(self._hit_counts(file) for file in files)
        cards = study.cards(settings.fwhm, settings.sky, *self.template_skies.values())
        smoothed = self._common_beam(settings.sky or "wmap", maps)
        self.data = WmapData(channels, smoothed, n_obs, settings.fwhm, settings.nside, cards)

        skies = {name: self._foreground(sky) for name, sky in self.template_skies.items()}
        surveys = {
            name: self._survey(name, file)
            for name, file in templates
            if file and name in SURVEY_FREQUENCIES
        }
        self.templates = Templates(channels, skies, surveys, templates.h_ff, templates.haslam_index)

    def priors(self) -> Priors | None:
        settings = self.settings
        if settings.priors == "paper":
            return None
        errors = dict(settings.templates.errors)
        in_sky = set(self.study.models(settings.sky)) if settings.sky else set()
        simulated = [
            name
            for name, sky in self.template_skies.items()
            if name in errors and in_sky >= set(self.study.models(sky))
        ]
        return Priors(self.templates, errors, tuple(simulated), self.study.seed)

    def regions(self) -> StoredMap:
        file = self.settings.ilc.regions
        regions = self.study.numbers(file, file.columns or [0, 1])
        if regions.rows != 2:
            raise self.study.error(
                "ilc.regions needs two columns: the bit mask of the pixels that each region is "
                "fitted on, and the region numbers"
            )
        return regions

    def simulations(self) -> BiasSimulations | None:
        ilc = self.settings.ilc
        if not ilc.foregrounds:
            return None
        foregrounds = self._foreground(ilc.foregrounds)
        return BiasSimulations(foregrounds, self.cmb, ilc.simulations, self.study.seed)

    def emissivity(self, model: FitModel) -> specs.File | None:
        if model.spinning_dust != "exact":
            return None
        finder = self.study.context.finder
        if model.emissivity:
            return finder.find(model.emissivity, own=True)
        self.study.project.require_dataset(f"the fit {model.name}, with no 'emissivity',")
        return finder.find(File(file="pysm_2/emissivity.txt"))

    def _channel_maps(self) -> tuple[list[BeamedMap], bool]:
        """Return the simulated maps or the user's own, and whether they have Q and U."""
        study = self.study
        settings = self.settings
        if settings.sky:
            if "noise" not in study.models(settings.sky):
                raise study.error(f"the sky {settings.sky!r} must include the model 'noise'")
            return study.simulated(settings.sky, self.channels), True
        files = study.by_channel("maps", settings.maps, self.channels)
        maps = study.observed(files, self.channels, settings.smoothed)
        rows = {each.map.rows for each in maps if isinstance(each.map, StoredMap)}
        if rows not in ({1}, {3}):
            raise study.error("'maps' must all be of I, or all of I, Q and U")
        if settings.smoothed:
            maps = [replace(each, beam=Beam(settings.fwhm)) for each in maps]
        return maps, rows == {3}

    def _common_beam(self, label: str, maps: Sequence[BeamedMap]) -> StoredArray:
        taper = self.taper
        if not taper and (own := coarsest_taper(maps)):
            # Maps with no taper at all would ring, so a short one is left.
            taper = Taper(own.end - (own.end - own.start) // 5, own.end)
        spec = CommonBeam(maps, self.settings.fwhm, taper, nside=self.settings.nside)
        return self.study.common_beam(spec, label)

    def _foreground(self, sky: str) -> StoredArray:
        self.study.refuse_models(sky, "cmb", "noise")
        return self._common_beam(sky, self.study.simulated(sky, self.channels))

    def _survey(self, name: str, file: Template) -> StoredArray:
        """Read one of the files among the settings' `templates`."""
        context = self.study.context
        frequency = SURVEY_FREQUENCIES[name]
        quantity: Quantity = "brightness" if frequency else "number"
        if not frequency:
            file = file.model_copy(update={"header_unit": "ignore"})
        stored = ingest(context, [file], quantity, frequency, own=True)
        if stored.rows == 2:
            raise self.study.error(f"templates.{name} needs intensity, not Q and U")
        if stored.nside < self.settings.nside:
            stored = ingest(
                context, [file], quantity, frequency, nside=self.settings.nside, own=True
            )
        # A survey whose beam is wider than the common beam is used as it is.
        fwhm = min(file.fwhm, self.settings.fwhm)
        return self._common_beam(name, [BeamedMap(stored, stored.nside, stored.frame, Beam(fwhm))])

    def _hit_counts(self, file: Hits) -> HitCounts:
        # A stored map has at most three rows, so N_obs is read apart from QQ, QU and UU.
        n_obs, *polarised = file.columns or ["N_OBS"]
        hits = [self.study.numbers(file, [n_obs])]
        if polarised:
            hits.append(self.study.numbers(file, polarised))
        return HitCounts(file.file, tuple(hits), file.sigma_0)
