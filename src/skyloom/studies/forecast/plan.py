"""Plan the forecast of each design on each sky, and the fits of any seeds that are measured."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from skyloom.engine.specs import StoredArray, StoredJson
from skyloom.engine.steps import Step
from skyloom.errors import listed
from skyloom.instrument.pixelisations import HealpixGrid
from skyloom.planning.observe.bases import Bases
from skyloom.planning.observe.channel_noise import hits_file, plan_noise
from skyloom.planning.observe.experiments import PlannedChannel
from skyloom.planning.observe.windows import plan_filter
from skyloom.scripts.cmb.cmb_spectra import CmbSpectra
from skyloom.scripts.forecast.fit_settings import FitSettings
from skyloom.scripts.forecast.forecast_fit import ForecastFit
from skyloom.scripts.forecast.forecast_section import ForecastSection
from skyloom.scripts.forecast.forecast_seeds import ForecastSeeds
from skyloom.scripts.forecast.forecast_survey import NSIDE, ForecastSurvey, SurveyChannel
from skyloom.scripts.spectra.spectra_mask import Survey
from skyloom.spectra.bb_likelihood import Priors
from skyloom.spectra.bb_model import BandLaws, Foregrounds, Shape
from skyloom.spectra.bins import Bins
from skyloom.studies.designs import Design, plan_designs
from skyloom.studies.forecast.foregrounds import SkyInDesign
from skyloom.studies.forecast.settings import Forecast
from skyloom.studies.spectra.estimator import (
    LMAX,
    LMIN,
    WIDTH,
    coverage_file,
    preview_of,
    survey_of,
)
from skyloom.studies.spectra.plan import planned_skies
from skyloom.studies.study import Study

LEAST_BINS = 3  # r, lensing and a foreground's slope are told apart by their shapes in ell


def plan(study: Study, settings: Forecast) -> StoredJson:
    """Plan every forecast, and return the report's section."""
    planner = Planner(study, settings)
    fits = list(planner.forecasts())
    cases = tuple(each.json("cases") for each in fits)
    channels = tuple(each.json("channels") for each in fits)
    spec = ForecastSection(cases, channels, tuple(planner.campaigns()))
    step = study.graph.add(spec, "forecast")
    study.publish(step.file("forecast.csv"))
    study.publish(step.file("forecast_channels.csv"))
    if spec.seeds:
        study.publish(step.file("forecast_seeds.csv"))
    return step.json("section")


class Planner:
    """Plans the steps of a forecast, and refuses designs and bins that cannot measure r."""

    def __init__(self, study: Study, settings: Forecast) -> None:
        self.study = study
        self.settings = settings
        self.bins = self._bins()
        self.designs = plan_designs(study, settings.designs)
        self.surveys = {design: self._survey(design) for design in self.designs}
        names = [study.project.sky_named(name) for name in settings.skies] or study.project.skies
        self.skies = {
            (design, name): SkyInDesign(study, name, design.channels, survey, self.bins)
            for design, survey in self.surveys.items()
            for name in names
        }

    def forecasts(self) -> Iterator[Step]:
        study = self.study
        # The designs share the band integration of each sky, so ten cost little more than one.
        bases = Bases(study.graph, reuse=True)
        mapped = (series for sky in self.skies.values() if sky.needs_maps for series in sky.series)
        bases.provide((each for s in mapped for each in s.foregrounds.planned), is_outdated=True)

        surveys = {design: self._plan_survey(design) for design in self.designs}
        for (design, name), sky in self.skies.items():
            survey = surveys[design]
            is_joint = len(design.experiments) > 1
            spec = ForecastFit(
                {"design": design.name, "sky": name},
                tuple(each.label if is_joint else each.channel.name for each in design.channels),
                self._fit_settings(design.channels, sky),
                self.bins,
                survey.array("noise"),
                survey.array("modes"),
                survey.json("fsky"),
                tuple(each.systematics(study.seed) for each in design.channels),
                sky.gaussian,
                sky.measure(bases) if sky.needs_maps else None,
                *self._inputs(name),
            )
            yield study.graph.add(spec, f"{design.name}-{name}")

    def campaigns(self) -> Iterator[StoredJson]:
        """Fit the seeds of each design and sky whose BB, with a CMB and noise, is measured."""
        study = self.study
        skies = {(design.name, name): sky for (design, name), sky in self.skies.items()}
        for measured in planned_skies(study.plan):
            sky = skies.get((measured.experiment.name, measured.sky))
            has_cmb = sky and study.project.generated(measured.sky, "cmb")
            if not (sky and has_cmb and measured.noise and "B" in measured.settings.fields):
                continue
            if len(measured.estimator.measurement.bins) < LEAST_BINS:
                study.graph.remarks.warn(
                    f"forecast: r is not fitted to the seeds of {measured.experiment.name}, as "
                    f"its spectra have fewer than {LEAST_BINS} bins"
                )
                continue
            own = self._own_inputs(measured.sky)
            spec = ForecastSeeds(
                {"design": measured.experiment.name, "sky": measured.sky, "r": own["r"]},
                self._fit_settings(measured.channels, sky),
                measured.estimator,
                measured.errors,
                measured.mean.array("summary"),
                measured.by_seed,
                measured.splits,
                own["a_lens"],
            )
            yield study.graph.add(spec, measured.label).json("fits")

    def _bins(self) -> Bins:
        given = self.settings.bins
        lmin, lmax, width = given.lmin or LMIN, given.lmax or LMAX, given.width or WIDTH
        count = max(lmax + 1 - lmin, 0) // width
        self._check_bins(count, f"the range from {lmin} to {lmax}, with a width of {width}, has")
        return Bins.regular(lmin, lmax, width)

    def _check_bins(self, count: int, subject: str) -> None:
        if count < LEAST_BINS:
            raise self.study.error(
                f"{LEAST_BINS} 'bins' or more are needed to tell r from lensing and the "
                f"foregrounds, but {subject} {count}"
            )

    def _own_inputs(self, sky: str) -> dict[str, float]:
        """Return r and A_lens of a sky's own CMB, or of the suite's if it has none."""
        project = self.study.project
        name = project.generated(sky, "cmb")
        cmb = (project.models[name].cmb if name else None) or project.suite.cmb
        # A table of A_lens shapes the lensing template, whose amplitude is then 1.
        return {"r": cmb.r, "a_lens": cmb.a_lens if isinstance(cmb.a_lens, float) else 1.0}

    def _inputs(self, sky: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """Return the input values of r and of A_lens, which by default are those of the CMB."""
        cmb = self.study.project.suite.cmb
        for key in ("r", "a_lens"):
            stated, given = getattr(cmb, key), getattr(self.settings, key)
            is_number = key in cmb.changed_keys() and isinstance(stated, float)
            if is_number and given and stated not in given:
                raise self.study.error(
                    f"'{key}' does not include the suite's cmb.{key}, {stated:g}; add that value, "
                    "or remove one of the two keys"
                )
        own = self._own_inputs(sky)
        return tuple(self.settings.r or [own["r"]]), tuple(self.settings.a_lens or [own["a_lens"]])

    def _survey(self, design: Design) -> Survey:
        """Check that a design has enough bands, and find the sky that all its channels observe."""
        study = self.study
        laws = BandLaws([each.band for each in design.channels], Foregrounds.dust_temperature)
        for model in self.settings.models:
            if degenerate := laws.degenerate_parameters(Foregrounds(model == "moments", Shape())):
                raise study.error(
                    f"the design {design.name} has too few bands for the model {model}: "
                    f"{listed(degenerate)} are degenerate; add channels at other frequencies"
                )
        survey = survey_of(study, design.name, design.channels, self.settings.mask, is_pure=False)
        covered = min((each.fraction for each in (*survey.hits, *survey.footprints)), default=1)
        if (self.settings.fsky or 0) > covered + 0.01:
            raise study.error(
                f"'fsky' is {self.settings.fsky:g}, but a hit map or footprint of {design.name} "
                f"covers only {covered:.2g} of the sky"
            )
        if not self.settings.mask:
            survey = replace(survey, fields=design.fields, fsky=self.settings.fsky)
        preview_of(study, survey, NSIDE)
        return survey

    def _plan_survey(self, design: Design) -> Step:
        channels = tuple(map(self._survey_channel, design.channels))
        weights = self.bins.mean(np.array([each.weight(self.bins.lmax) for each in channels]))
        subject = f"the filters and the ell_min of {design.name} leave"
        self._check_bins(int(weights.any(axis=0).sum()), subject)
        spec = ForecastSurvey(self.surveys[design], channels, self.bins)
        return self.study.graph.add(spec, design.name)

    def _survey_channel(self, planned: PlannedChannel) -> SurveyChannel:
        study = self.study
        channel = planned.channel
        experiment = planned.experiment
        lmax = self.bins.lmax
        plain = replace(
            planned, experiment=experiment.model_copy(update={"unit": "uK_CMB", "filter": None})
        )
        grid = HealpixGrid(planned.nside, is_nested=False)
        hits = hits_file(planned)
        if channel.ell_min > lmax:
            raise study.error(f"{planned.label} has an ell_min above the last of the 'bins'")
        return SurveyChannel(
            plan_noise(study.context, plain, grid, lmax, 1.0),
            channel.beam,
            coverage_file(study, hits, "hit map", experiment) if hits else None,
            channel.depth_fsky,
            plan_filter(study.context, planned, lmax),
            experiment.frame,
            channel.ell_min,
        )

    def _fit_settings(self, channels: Sequence[PlannedChannel], sky: SkyInDesign) -> FitSettings:
        graph = self.study.graph
        cmb = self.study.cmb(self.bins.lmax, sky.sky)
        spectra = cast(CmbSpectra, graph.steps[cast(StoredArray, cmb.lensed).step].spec)
        if np.ndim(spectra.a_lens) == 0:
            cmb = replace(
                cmb, lensed=graph.add(replace(spectra, a_lens=1.0), "cmb").array("lensed")
            )
        widths = {
            name: np.inf if width == "free" else width for name, width in self.settings.priors
        }
        models = {str(name): sky.assumed(name == "moments") for name in self.settings.models}
        return FitSettings(tuple(each.band for each in channels), cmb, models, Priors(**widths))
