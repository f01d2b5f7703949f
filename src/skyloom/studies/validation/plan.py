"""Plan the measurements of the models, and of the maps that they are compared with."""

from typing import Any

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.laws import LAWS
from skyloom.engine.specs import File, StoredJson
from skyloom.errors import unknown
from skyloom.io.text import read_yaml
from skyloom.planning.inputs.input_maps import ingest
from skyloom.planning.skies.fields import drawn_by, released_field
from skyloom.planning.skies.models import model_in_band
from skyloom.planning.skies.resolution import Resolution
from skyloom.planning.templates import plan_template
from skyloom.scripts.skies.stored_component import StoredComponent
from skyloom.scripts.stored_maps import StoredMap, map_of
from skyloom.scripts.validation.validate import Kind, Validate
from skyloom.scripts.validation.validation_mask import ValidationMask
from skyloom.scripts.validation.validation_section import MeasuredSky, ValidationSection
from skyloom.settings import base
from skyloom.settings.catalogue import CONFIG
from skyloom.studies.study import Study
from skyloom.studies.validation.settings import Validation
from skyloom.validation.masks import DUST_PERCENTS, SYNCHROTRON_CUTS
from skyloom.validation.published import FREQUENCIES, UNIFORM_SPECTRA, Family

REGIONS: dict[Family, dict[str, int]] = {
    "dust": {f"GAL{percent:03}": percent for percent in DUST_PERCENTS},
    "synchrotron": {f"SYN{percent:03}": percent for percent in SYNCHROTRON_CUTS},
}
"""Each mask's name, with the percentage of the sky that it keeps."""
FREE_FREE = "f1"  # a power law, but not synchrotron
ANY_BAND = Bandpass.top_hat(100)  # dust and synchrotron have the same components in every band


def plan(study: Study, settings: Validation) -> StoredJson:
    """Measure each model and then each family's references, and return the report's section."""
    planner = Planner(study, settings)
    project = study.project
    skies = [planner.measure_model(name) for name in planner.families]
    for family in dict.fromkeys(planner.families.values()):
        if project.suite.dataset and family not in project.dataset.released:
            skies.append(planner.measure_template(family))
        if family in settings.observed:
            skies.append(planner.measure_observed(family))

    section = ValidationSection(tuple(skies), _published_spectra(study))
    return study.add(section, "validation").json("section")


def _published_spectra(study: Study) -> dict[tuple[str, str], File]:
    """Find those of the published spectra that are on this machine, by sky and region."""
    listing = read_yaml(CONFIG / "paper_spectra.yaml")
    spectra: dict[tuple[str, str], File] = {}
    for each in listing["spectra"]:
        urls = [listing["host"] + each["path"]]
        file = base.File(file=f"paper_spectra/{each['file']}", urls=urls, sha256=each["sha256"])
        found = study.context.finder.pinned(file, is_optional=True)
        if found:
            spectra[each["sky"], each["region"]] = found
    return spectra


class Planner:
    def __init__(self, study: Study, settings: Validation) -> None:
        self.study = study
        self.settings = settings
        self.project = study.project
        self.context = study.context
        self.nside = min(settings.nside, self.project.model_nside)
        self.families = self._families()
        """The family of each model that is measured, by the model's name."""
        self.components = {name: self._components(name) for name in self.families}
        self._check_settings()

    def measure_model(self, name: str) -> MeasuredSky:
        family = self.families[name]
        amplitude = self.components[name][0].amplitude
        is_dust = family == "dust"
        catalogue = self.settings.catalogue if is_dust else None
        return self._measure(
            name,
            "model",
            family,
            amplitude.nside,
            components=self.components[name],
            observation_matrix=self._own_file(self.settings.observation_matrix),
            catalogue=self._own_file(catalogue),
            catalogue_columns=tuple(catalogue.columns or ()) if catalogue else (),
            non_gaussianity=is_dust and drawn_by(self.context, amplitude) is not None,
        )

    def measure_template(self, family: Family) -> MeasuredSky:
        template = plan_template(self.context, family)
        law, parameters = UNIFORM_SPECTRA[family]
        components = (StoredComponent(law, template, parameters),)
        name = f"{family} template"
        return self._measure(name, "template", family, template.nside, components=components)

    def measure_observed(self, family: Family) -> MeasuredSky:
        observed = self.settings.observed[family]
        splits = tuple(
            ingest(self.context, [file], "cmb", FREQUENCIES[family], own=True)
            for file in observed.maps
        )
        if any(each.rows != 3 for each in splits):
            raise self.study.error(f"observed.{family} needs maps of I, Q and U")
        nside = min(each.nside for each in splits)
        name = f"observed {family}"
        return self._measure(name, "observed", family, nside, splits=splits, fwhm=observed.fwhm)

    def _measure(
        self, name: str, kind: Kind, family: Family, nside: int, **sky: Any
    ) -> MeasuredSky:
        nside = min(nside, self.nside)
        masks = {region: self._mask(family, region) for region in REGIONS[family]}
        step = self.study.graph.add(Validate(kind, family, masks, nside, **sky), name)
        colour = f"C{list(self.families).index(name)}" if kind == "model" else "black"
        files = step.json("metrics"), step.json("curves")
        return MeasuredSky(name, kind, family, nside, colour, *files)

    def _families(self) -> dict[str, Family]:
        """Take the chosen models, or else all the dust and synchrotron of the suite's skies."""
        chosen = self.settings.models
        groups = map(self.project.models_named, chosen) if chosen else self.project.skies.values()
        families = {}
        for name in (name for group in groups for name in group):
            model = self.project.models[name]
            family = LAWS[model.components[0].law_name].family if model.components else None
            if family and model.origin != FREE_FREE:
                families[name] = family
            elif chosen:
                raise self.study.error(f"models: {name} is neither dust nor synchrotron")
        return families

    def _components(self, name: str) -> tuple[StoredComponent, ...]:
        """Plan a model at the suite's first seed. Its first component stands for it."""
        seed = self.study.seed
        resolution = Resolution(self.nside, None, self.project.model_nside)
        components = model_in_band(self.context, name, seed, resolution, ANY_BAND).components
        is_polarised = any(each.amplitude.rows > 1 for each in components)
        if components[0].amplitude.frame != "galactic" or not is_polarised:
            raise self.study.error(
                f"{name} cannot be validated: it must be polarised and in Galactic coordinates"
            )
        return components

    def _check_settings(self) -> None:
        families = set(self.families.values())
        for region in sorted(self.settings.masks):
            if not any(region in regions for regions in REGIONS.values()):
                raise self.study.error(
                    f"masks: {unknown('mask', region, [*REGIONS['dust'], *REGIONS['synchrotron']])}"
                )
            if not any(region in REGIONS[family] for family in families):
                raise self.study.error(
                    f"masks: {region} is unused; GAL masks need a dust model, and SYN masks a "
                    "synchrotron model"
                )
        for family in self.settings.observed.keys() - families:
            raise self.study.error(f"observed.{family} needs a {family} model to be compared with")
        if self.settings.catalogue and "dust" not in families:
            raise self.study.error("'catalogue' needs a dust model to be compared with")

    def _own_file(self, file: base.File | None) -> File | None:
        return self.context.finder.find(file, own=True) if file else None

    def _mask(self, family: Family, region: str) -> StoredMap:
        own = self.settings.masks.get(region)
        if own:
            return self.study.numbers(own, own.columns)
        percent = REGIONS[family][region]
        planck = self.project.dataset.galactic_masks
        if family == "dust" and planck:
            column = planck.model_copy(update={"columns": [region]})
            source = ingest(self.context, [column], "number")
            spec = ValidationMask("planck", source, percent, self.nside)
        else:
            spec = ValidationMask(family, self._emission(family), percent, self.nside)
        return map_of(self.study.graph.add(spec, region), self.nside)

    def _emission(self, family: Family) -> StoredMap:
        """Find the I, Q and U that masks are cut from: the dataset's, or else the first model's."""
        if family in self.project.dataset.released:
            return released_field(self.context, family, self.project.model_nside, None)
        if self.project.suite.dataset:
            return plan_template(self.context, family)
        for name, (first, *_) in self.components.items():
            if self.families[name] == family and first.amplitude.rows == 3:
                return first.amplitude
        raise self.study.error(
            f"cannot make the masks; give a 'dataset', 'masks', or a {family} model with I, Q and U"
        )
