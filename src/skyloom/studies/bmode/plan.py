"""Planning the analysis from B modes to r: mask, simulate, clean, and fit the spectra."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from skyloom.engine.specs import StoredJson
from skyloom.scripts.bmode.bmode_batch import BModeBatch
from skyloom.scripts.bmode.bmode_constraints import (
    TEMPLATE_CHANNELS,
    BModeConstraints,
    SimulationSet,
)
from skyloom.scripts.bmode.bmode_maps import BModeMaps
from skyloom.scripts.bmode.bmode_masks import BModeMasks
from skyloom.scripts.bmode.bmode_tracer import BModeTracer
from skyloom.scripts.bmode.cleaning import Cleaning, Clustering
from skyloom.scripts.bmode.stored_sky import StoredSky
from skyloom.separation.ilc.likelihood import LogNormal
from skyloom.separation.ilc.masking import grid_for
from skyloom.sphere.grid import chunks
from skyloom.studies.bmode.settings import BMode
from skyloom.studies.bmode.shared_noise import SharedNoise
from skyloom.studies.bmode.survey import Survey
from skyloom.studies.designs import plan_designs
from skyloom.studies.study import Study

OBSERVED = "observed"  # the name of the sky that the user's own maps make up
SIMULATIONS_PER_JOB = 10
# The default masks, as fractions of the observed sky.
WHOLE_SKY_MASK = 0.6
PARTIAL_SKY_MASK = 0.9
SMALLEST_RANDOM_CLUSTER = 0.05  # relative to the mean size, as `ilc.mcnilc` draws them


def plan(study: Study, settings: BMode) -> StoredJson:
    """Plan the cleaning of each design's skies and the fit of r. Return the report's section."""
    designs = plan_designs(
        study, [settings.experiment] if settings.experiment else settings.designs
    )
    if settings.maps and len(designs) > 1:
        raise study.error("'maps' must belong to one design; list only that design in 'designs'")
    surveys = [Survey(study, settings, design) for design in designs]
    ratios = settings.r or [study.project.suite.cmb.r]
    shared = SharedNoise(designs), max(survey.lmax for survey in surveys)

    sets: list[SimulationSet] = []
    for survey in surveys:
        _check_channels(survey)
        _check_skies(survey, ratios)
        folder = f"bmode/{survey.design.name}" if len(designs) > 1 else "bmode"
        for name in map(study.project.sky_named, settings.skies or study.project.skies):
            study.refuse_models(name, "cmb", "noise")
            maps = study.simulated(name, survey.channels, whole_sky=False)
            sky = survey.sky(name, [maps], *shared, is_observed=False)
            sets += _simulate(survey, name, sky, ratios, folder)
        if survey.own_maps:
            sky = survey.sky(OBSERVED, survey.own_maps, *shared, is_observed=True)
            sets += _simulate(survey, OBSERVED, sky, [0.0], folder)

    prior = None
    if stated := settings.amplitude_prior:
        if all(len(design.channels) < TEMPLATE_CHANNELS for design in designs):
            raise study.error(
                "'amplitude_prior' has no effect, because a template needs at least "
                f"{TEMPLATE_CHANNELS} channels"
            )
        prior = LogNormal(stated.median, stated.log_sigma)
    masks = max(1, len(settings.masks))
    fit = BModeConstraints(tuple(sets), prior, settings.simulations, masks)
    return study.add(fit, "r").json("section")


def _simulate(
    survey: Survey, name: str, sky: StoredSky, ratios: Sequence[float], folder: str
) -> Iterator[SimulationSet]:
    """Plan the simulations of one sky at each r. The first one's maps go in `folder`."""
    settings = survey.settings
    graph = survey.study.graph
    design = survey.design.name
    asked = settings.masks or [PARTIAL_SKY_MASK if survey.is_partial else WHOLE_SKY_MASK]
    # On part of the sky, masking comes before the ILC, so each mask has its own simulations.
    groups = [[each] for each in asked] if survey.is_partial else [asked]
    nside = grid_for(survey.lmax) if survey.is_partial else settings.nside
    variance = survey.variance if survey.is_partial else None
    clustering = _clustering(survey, name, sky) if "mcnilc" in settings.methods else None

    for r, group in product(ratios, groups):
        chosen = tuple(survey.mask(each, nside) for each in group)
        masking = BModeMasks(chosen, sky.alm[0], nside, survey.distance, variance, sky.fwhm)
        step = graph.add(masking, name)
        masks = step.array("masks")
        seen = replace(sky, weight=masks) if survey.is_partial else sky
        cleaning = _cleaning(survey, seen, r, clustering)
        if group is groups[0]:
            _publish_maps(survey, name, cleaning, folder)

        batches = []
        for part in chunks(settings.simulations, SIMULATIONS_PER_JOB):
            batch = BModeBatch(cleaning, masks, tuple(range(part.start, part.stop)))
            batches.append(graph.add(batch, f"{name}-{part.start}").array("spectra"))
        fsky = step.array("fsky")
        yield SimulationSet(design, name, cleaning, tuple(batches), masks, fsky, survey.ell)


def _clustering(survey: Survey, name: str, sky: StoredSky) -> Clustering:
    study = survey.study
    mcnilc = survey.settings.mcnilc
    nside = survey.settings.nside
    is_random = mcnilc.partition == "random"
    frequencies = np.array([each.channel.frequency for each in survey.channels])
    numerator, denominator = (int(np.abs(frequencies - each).argmin()) for each in mcnilc.tracer)
    if numerator == denominator:
        raise survey.error("both frequencies of mcnilc.tracer select the same channel")
    fewest_pixels = 12 * nside**2 / mcnilc.clusters
    if is_random:
        fewest_pixels *= SMALLEST_RANDOM_CLUSTER
    if fewest_pixels < 2 * len(survey.channels):
        raise survey.error(
            f"with {mcnilc.clusters} clusters, each has too few pixels to estimate a covariance; "
            "lower mcnilc.clusters or raise 'nside'"
        )

    step = study.graph.add(BModeTracer(sky, study.seed, (numerator, denominator)), name)
    draws = mcnilc.draws if is_random else 0
    return Clustering(step.array("tracer"), nside, mcnilc.clusters, draws)


def _cleaning(survey: Survey, sky: StoredSky, r: float, clustering: Clustering | None) -> Cleaning:
    settings = survey.settings
    follows_paper = settings.follows_paper and not sky.is_observed
    return Cleaning(
        sky=sky,
        r=r,
        seed=survey.study.seed,
        template_noise=(settings.template_noise or "own") if follows_paper else None,
        methods=tuple(settings.methods),
        nilc=(tuple(settings.nilc.ends), settings.nilc.bias),
        gnilc=(tuple(settings.gnilc.ends), settings.gnilc.bias),
        extra_modes=_extra_modes(settings, follows_paper),
        deproject_cmb=settings.gnilc.deproject_cmb,
        clustering=clustering,
    )


def _extra_modes(settings: BMode, follows_paper: bool) -> int:
    stated = settings.gnilc.extra_modes
    return int(follows_paper) if stated is None else stated


def _publish_maps(survey: Survey, name: str, cleaning: Cleaning, folder: str) -> None:
    study = survey.study
    is_observed = cleaning.sky.is_observed
    label = name if is_observed else f"{name}-r{cleaning.r:.12g}"
    cards = study.cards(survey.fwhm, None if is_observed else name)
    study.add(BModeMaps(cleaning, survey.settings.nside, cards), label, f"{folder}/{label}.fits")


def _check_channels(survey: Survey) -> None:
    error = survey.error
    settings = survey.settings
    count = len(survey.channels)
    spare = max(count - TEMPLATE_CHANNELS, 0)
    if _extra_modes(settings, settings.follows_paper) > spare:
        raise error(f"with {count} channels, set gnilc.extra_modes to {spare} or less")
    for experiment in survey.design.experiments:
        own = [each.channel for each in survey.channels if each.experiment.name == experiment.name]
        names = sorted({each.survey.lower() for each in own if each.survey})
        if len(names) > 1:
            raise error(
                f"choose the 'channels' of {experiment.name} from one of the surveys {names}"
            )
    if survey.is_partial and "mcnilc" in settings.methods:
        raise error("mcnilc needs the whole sky, but these channels observe only part of it")


def _check_skies(survey: Survey, ratios: Sequence[float]) -> None:
    error = survey.study.error
    skies = survey.study.project.skies
    cmb = survey.study.project.suite.cmb
    if cmb.lensing == "map" and not cmb.spectra:
        raise error(
            "the study simulates a Gaussian CMB, so it cannot use 'lensing: map'; to lens the CMB "
            "of other skies, set that key in a variant of cmb"
        )
    if cmb.r and cmb.r not in ratios:
        raise error(
            f"'r' does not include the value of cmb.r, {cmb.r:g}; add it, or remove one key"
        )
    if not (skies or survey.own_maps):
        raise error("there is nothing to analyse; give 'maps', or add 'skies' to the suite")
    if any(ratios) and not skies:
        raise error("'r' applies only to simulated skies, and the suite has no 'skies'")
    if survey.own_maps and OBSERVED in map(str.lower, skies):
        raise error(f"the name {OBSERVED!r} is reserved for 'maps'; rename the sky of that name")
    if skies and survey.settings.follows_paper and not survey.is_uniform:
        raise survey.error("'likelihood: paper' needs the whole sky at uniform depth")
