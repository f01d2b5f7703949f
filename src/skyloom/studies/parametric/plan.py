"""Planning the pixel-by-pixel fits of simulated skies."""

from collections.abc import Iterator, Sequence

from skyloom.engine.specs import StoredJson
from skyloom.planning.observe.experiments import PlannedChannel
from skyloom.scripts.parametric.fit_setup import FitSetup
from skyloom.scripts.parametric.footprint import Footprint
from skyloom.scripts.parametric.parametric_map import ParametricMap
from skyloom.scripts.parametric.parametric_pixels import ParametricPixels
from skyloom.scripts.parametric.parametric_summary import Case, ParametricSummary, Posteriors
from skyloom.scripts.parametric.parametric_truth import ParametricTruth
from skyloom.scripts.studies.common_beam import CommonBeam
from skyloom.studies.designs import plan_designs
from skyloom.studies.parametric.settings import Model, Parametric
from skyloom.studies.study import Study, coarsest_taper, study_channel

COMPONENTS = 3  # synchrotron, dust and the CMB


def plan(study: Study, settings: Parametric) -> StoredJson:
    """Plan the fits of each survey and model and their summary. Return the report's section."""
    planner = Planner(study, settings)
    cases: list[Case] = []
    for each in settings.surveys:
        mask = study.mask(each.mask, settings.nside) if each.mask else None
        cuts = each.declination, tuple(each.centres), each.radius, mask
        survey = Footprint(each.name, settings.nside, *cuts)
        for model in settings.models:
            cases += planner.cases(survey, model)

    summary = study.graph.add(ParametricSummary(tuple(cases), settings.pixels, study.seed), "fits")
    if settings.pixels:
        study.publish(summary.file("case_pixels.csv"))
        study.publish(summary.file("case_accuracy.csv"))
        study.publish(summary.file("case_samples.npz"))
    if settings.maps:
        study.publish(summary.file("surveys.csv"))
    return summary.json("section")


class Planner:
    def __init__(self, study: Study, settings: Parametric) -> None:
        self.study = study
        self.settings = settings
        self.designs = plan_designs(study, settings.data)
        names = (each.name for design in self.designs for each in design.experiments)
        self.experiments = {name: study.experiment(name) for name in names}
        """The channels of every experiment in the data, by its name."""
        self.channels = [each for channels in self.experiments.values() for each in channels]
        for each in self.channels:
            if each.channel.red_noise.correlation:
                raise study.error(
                    f"the fit assumes independent noise in each channel, but {each.label} has a "
                    "noise_correlation; add that column and noise_group to 'ignore_columns'"
                )

    def cases(self, survey: Footprint, model: Model) -> Iterator[Case]:
        """Find the truth from all the data, and then fit each combination of the data."""
        study = self.study
        settings = self.settings
        sky = settings.models[model]
        study.refuse_models(sky, "noise")
        cards = study.cards(settings.fwhm, sky)
        folder = f"parametric/{survey.name}/{model}"
        pixels = tuple(settings.pixels.values())

        all_data = self._setup(survey, model, list(self.experiments))
        true_fit = ParametricTruth(all_data, survey, tuple(sorted(pixels)), cards)
        truth = study.add(true_fit, f"{survey.name}-{model}", f"{folder}/truth.fits")

        for design in self.designs:
            data = design.name
            label = f"{survey.name}-{model}-{data}"
            setup = self._setup(survey, model, [each.name for each in design.experiments])
            if len({channel.frequency for channel in setup.channels}) < COMPONENTS:
                raise study.error(
                    f"{data} needs at least three frequencies, to fit synchrotron, dust and the CMB"
                )

            posteriors: dict[str, Posteriors] = {}
            for prior in settings.priors if pixels else ():
                chains = ParametricPixels(setup, pixels, prior, settings.realisations, study.seed)
                step = study.graph.add(chains, label)
                posteriors[prior] = Posteriors(*map(step.array, ("samples", "noiseless", "noisy")))

            fitted_map = None
            if settings.maps:
                map_fit = ParametricMap(setup, survey, settings.map_prior, study.seed, cards)
                fitted_map = study.add(map_fit, label, f"{folder}/fit_{data}.fits").array("maps")
            yield Case(survey.name, model, data, setup, truth.array("maps"), fitted_map, posteriors)

    def _setup(self, survey: Footprint, model: Model, names: Sequence[str]) -> FitSetup:
        """Bring the maps of these experiments to the common beam and grid."""
        study = self.study
        settings = self.settings
        sky = settings.models[model]
        # All the data share one taper and one grid, so that every channel sees the same sky.
        taper = coarsest_taper(study.simulated(sky, self.channels))
        coarsest = min(each.nside for each in self.channels)
        maps = []
        channels = []
        for name in names:
            surveyed = self._channels_in(survey.name, name)
            beamed = study.simulated(sky, surveyed)
            spec = CommonBeam(beamed, settings.fwhm, taper, nside=survey.nside, via=coarsest)
            maps.append(study.common_beam(spec, f"{sky}-{name}"))
            channels += [study_channel(each) for each in surveyed]
        return FitSetup(
            survey.name,
            tuple(maps),
            tuple(channels),
            settings.fwhm,
            settings.nside,
            pivot=settings.pivot or min(each.channel.frequency for each in self.channels),
            curved=model == "curved",
            changes={name: given.overrides for name, given in sorted(settings.parameters.items())},
        )

    def _channels_in(self, survey: str, experiment: str) -> list[PlannedChannel]:
        """Select the channels whose row of the table names this survey, or names none."""
        channels = self.experiments[experiment]
        found = [each for each in channels if each.channel.survey.lower() in ("", survey.lower())]
        if not found:
            known = " or ".join(dict.fromkeys(each.channel.survey for each in channels))
            raise self.study.error(
                f"{experiment} has no channel in the survey {survey!r}, only in {known}"
            )
        return found
