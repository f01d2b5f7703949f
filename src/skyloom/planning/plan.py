"""The plan of a suite, and the planning of its maps and their sums."""

from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from itertools import chain, product
from typing import NamedTuple

from skyloom.engine.costs import Cost
from skyloom.engine.graph import Graph
from skyloom.engine.keys import Files
from skyloom.engine.ownership import delivered_names
from skyloom.engine.places import INPUTS
from skyloom.engine.specs import Stored
from skyloom.engine.steps import Step
from skyloom.errors import InputError
from skyloom.instrument.pixelisations import CarGrid
from skyloom.instrument.shared_synthesis import LEAST_SEEDS
from skyloom.io.downloads.cache import Download
from skyloom.planning.context import Context
from skyloom.planning.export import plan_exports
from skyloom.planning.observe.bases import Bases, SkyPart, stored_basis
from skyloom.planning.observe.channel_maps import Foregrounds, PlannedSeries
from skyloom.planning.observe.channel_noise import plan_footprint
from skyloom.planning.observe.experiments import PlannedChannel, plan_channels
from skyloom.planning.observe.headers import sky_cards
from skyloom.planning.observe.series import Series, series_of
from skyloom.planning.recipes import check_small_scales
from skyloom.planning.skies.checks import plan_checks
from skyloom.planning.skies.fields import REALISATION_CARDS
from skyloom.scripts.observe.channel_setup import Split
from skyloom.scripts.observe.stored_basis import StoredBasis
from skyloom.scripts.observe.sum_maps import SumMaps
from skyloom.scripts.provenance import map_cards
from skyloom.settings.effects import check_effects
from skyloom.settings.project import Project
from skyloom.settings.suite import Sum

MAX_MAPS = 1_000_000


class PlannedMap(NamedTuple):
    series: Series
    seed: int | None
    split: Split | None
    step: Step


class Plan:
    """All the steps of a suite, and which of them make its maps."""

    def __init__(self, context: Context, channels: list[PlannedChannel]) -> None:
        self.context = context
        self.project = context.project
        self.graph = context.graph
        self.channels = channels
        self.maps: list[PlannedMap] = []
        self.series: dict[Series, PlannedSeries] = {}
        """The series of each sky. Those of the sums are in `sums`."""
        self.sums: dict[Series, list[Series]] = {}
        """For each series of a sum, the series of the skies that it adds or subtracts."""

    @property
    def downloads(self) -> list[Download]:
        """The files that are missing. Keys are provisional until they have been fetched."""
        return list(self.context.finder.downloads.values())

    def unplanned_results(self) -> list[str]:
        """The results that an earlier run made, and that the suite no longer has."""
        kept = (f"{INPUTS}/",) if self.project.is_stored else ()
        names = set(delivered_names(self.project.places)) - self.graph.steps.keys()
        return sorted(name for name in names if not name.startswith(kept))

    def step_of(self, series: Series, seed: int | None, split: Split | None = None) -> Step:
        """The step that makes a map. A sky with no seeds or splits has one map for them all."""
        skies = self.project.terms(series.sky)
        is_fixed = series.is_fixed(self.project, *skies)
        has_splits = split is not None and len(series.splits(self.project, *skies)) > 1
        path = series.path(None if is_fixed else seed, split if has_splits else None)
        return self.graph.steps[path]


def plan_maps(project: Project, afresh: bool) -> Plan:
    """Plan everything except the studies, the manifest and the report."""
    context = Context(project)
    for name in project.suite.small_scales:
        check_small_scales(context, name)
    check_effects(project, context.graph.remarks)
    channels = []
    for experiment in project.suite.experiments:
        if "car" in experiment.pixelization and not find_spec("pixell"):
            raise InputError("CAR maps need pixell; install skyloom with its 'car' extra")
        channels += plan_channels(experiment, context)
    _check_size(project, channels)

    plan = Plan(context, channels)
    seeds = project.suite.seeds
    has_drawn_systematics = any(each.has_drawn_systematics for each in channels)
    is_random = project.is_stochastic(*project.skies) or has_drawn_systematics
    if len(seeds) > 1 and not is_random:
        context.graph.remarks.warn(
            "'seeds' has no effect: no sky has a random model, so each map is made only once"
        )
    _plan_channel_maps(plan, afresh)
    plan_exports(context)
    for total in project.suite.sums:
        _plan_sum(plan, total)
    return plan


def _plan_channel_maps(plan: Plan, afresh: bool) -> None:
    context = plan.context
    project = plan.project
    for sky in project.skies:
        for series in series_of(project, plan.channels, sky):
            plan.series[series] = PlannedSeries(context, series)
    shared = {series: (_cost(plan, each), each.facets()) for series, each in plan.series.items()}
    fixed = [series for series in plan.series if series.is_fixed(project, series.sky)]
    drawn = [series for series in plan.series if not series.is_fixed(project, series.sky)]

    # The steps go seed by seed, so that a batch holds the skies that share a seed's noise.
    steps_of: dict[Foregrounds, list[Step]] = {}
    for seed, series in chain(product([None], fixed), product(project.suite.seeds, drawn)):
        specs, foregrounds = plan.series[series].specs(seed)
        cost, facets = shared[series]
        facets = {**facets, "models or inputs": foregrounds.digest}
        for spec in specs:
            path = _free_path(plan.graph, series, seed, spec.split)
            step = plan.graph.add_result(spec, path, cost, facets, examine=False)
            plan.maps.append(PlannedMap(series, seed, spec.split, step))
            steps_of.setdefault(foregrounds, []).append(step)
    plan.graph.examine(each.step for each in plan.maps)
    order = {name: number for number, name in enumerate(project.skies)}
    plan.maps.sort(key=lambda each: order[each.series.sky])
    _plan_bases(context, steps_of, afresh)


def _cost(plan: Plan, planned: PlannedSeries) -> Cost:
    """The cost of each map of a series."""
    series = planned.series
    seeds = plan.project.seeds(series.sky)
    is_campaign = len(seeds) >= LEAST_SEEDS and not planned.redrawn
    footprint = plan_footprint(plan.context, series.planned, planned.setup.pixelisation.grid)
    (whole_map, *splits), _ = planned.specs(series.seeds(plan.project, series.sky)[0])
    maps = len(plan.series) * len(seeds) * (1 + len(splits))
    return whole_map.cost(footprint.share, len(plan.channels) * is_campaign, len(splits), maps)


def _plan_bases(context: Context, steps_of: dict[Foregrounds, list[Step]], afresh: bool) -> None:
    """Tell each map where its band integrals are, and which checks must pass before it."""
    graph = context.graph
    bases = Bases(graph, reuse=not afresh)
    # Maps that are out of date come first, so that their bases hold no band that nobody needs.
    outdated = [
        sky for sky, steps in steps_of.items() if afresh or any(map(graph.is_outdated, steps))
    ]
    bases.provide((integral for sky in outdated for integral in sky.planned), is_outdated=True)
    bases.provide((integral for sky in steps_of for integral in sky.planned), is_outdated=False)

    @cache  # The channels and seeds of a sky mostly share their bases.
    def link(
        *pairs: tuple[SkyPart, Step],
    ) -> tuple[tuple[StoredBasis, ...], Files, tuple[Stored, ...]]:
        """The bases of a map, their files, and the checks that the map itself must wait for."""
        after: tuple[Stored, ...] = ()
        for part, basis in pairs:
            checks = plan_checks(context, part.models)
            if basis in bases.reused:
                after += checks
            else:
                basis.after = tuple(dict.fromkeys(basis.after + checks))
        stored = tuple(stored_basis(basis) for _, basis in pairs)
        return stored, graph.keys.summarise(stored).files, after

    for foregrounds, steps in steps_of.items():
        stored, files, after = link(*((i.part, bases.steps[i.key]) for i in foregrounds.planned))
        for step in steps:
            # The spec is frozen for the sake of its key, which does not hold this field.
            object.__setattr__(step.spec, "bases", stored)
            step.inputs = step.inputs | files if step.inputs else files
            step.after = after


def _plan_sum(plan: Plan, total: Sum) -> None:
    project = plan.project
    skies = project.terms(total.name)
    signs = (*[1] * len(total.add), *[-1] * len(total.subtract))
    models = "".join(
        f"{'+' if sign > 0 else '-'}{model}"
        for sign, sky in zip(signs, skies, strict=True)
        for model in project.skies[sky]
    )
    is_mock = project.is_mock(*skies)
    first = len(plan.maps)
    for series in series_of(project, plan.channels, total.name):
        plan.sums[series] = [replace(series, sky=sky) for sky in skies]
        terms = [plan.series[each] for each in plan.sums[series]]
        shared = {"MOCK": (is_mock, "")}
        for term in terms:
            summed = term.setup.cards
            shared |= {key: summed[key] for key in REALISATION_CARDS if key in summed}
        pixelisations = [term.setup.pixelisation for term in terms]
        car = next((p for p in pixelisations if isinstance(p.grid, CarGrid) and p.hits), None)
        for seed, split in product(series.seeds(project, *skies), series.splits(project, *skies)):
            steps = [plan.step_of(term.series, seed, split) for term in terms]
            cards = sky_cards(total.name, models.removeprefix("+"), seed) | shared
            cards |= map_cards(seed, split, series.planned.systematics(seed))
            path = _free_path(plan.graph, series, seed, split)
            spec = SumMaps(tuple(step.result for step in steps), signs, cards, car)
            cost = spec.cost(pixelisations[0].grid.nside, steps[0].cost.disk_mb)
            step = plan.graph.add_result(spec, path, cost, examine=False)
            plan.maps.append(PlannedMap(series, seed, split, step))
    plan.graph.examine(each.step for each in plan.maps[first:])


def _check_size(project: Project, channels: list[PlannedChannel]) -> None:
    names = [*project.skies, *(total.name for total in project.suite.sums)]
    terms = {name: project.terms(name) for name in names}
    count = sum(
        len(series.seeds(project, *skies)) * len(series.splits(project, *skies))
        for name, skies in terms.items()
        for series in series_of(project, channels, name)
    )
    if count > MAX_MAPS:
        raise InputError(
            f"{project.path} asks for {count} maps, but the limit is {MAX_MAPS}; divide it into "
            "several suites"
        )


def _free_path(graph: Graph, series: Series, seed: int | None, split: Split | None) -> str:
    path = series.path(seed, split)
    if path in graph.steps:
        raise InputError(f"two maps would both be written to {path}; change 'file_name'")
    return path
