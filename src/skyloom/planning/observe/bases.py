"""Band integrals, and the steps that compute them.

A band integral is the part of a sky that lies on one grid, seen through one band. Those that differ
only in their band are computed together, as a basis.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic_core import SchemaValidator, core_schema

from skyloom.emission.bandpass import Bandpass
from skyloom.engine.costs import Cost
from skyloom.engine.graph import Graph
from skyloom.engine.steps import Step
from skyloom.io.atomic import read_json
from skyloom.planning.context import Context, planned_once
from skyloom.planning.observe.experiments import PlannedChannel
from skyloom.planning.observe.windows import PlannedWindow
from skyloom.scripts.observe.basis import Basis
from skyloom.scripts.observe.stored_basis import BasisForm, StoredBasis
from skyloom.scripts.skies.stored_component import ComponentGrid, StoredComponent
from skyloom.sphere.analysis import band_limit
from skyloom.sphere.resample import CONTINUED_LIMIT

# Planning reads only the keys. The values are checked by the CRC in the basis's receipt.
_MIXING = SchemaValidator(core_schema.dict_schema())


@planned_once
def basis_form(
    context: Context, planned: PlannedChannel, window: PlannedWindow, grid: ComponentGrid
) -> BasisForm:
    """Decide how the components on one grid are stored for a channel, and up to which lmax."""
    experiment = planned.experiment
    nside = grid.nside
    is_continued = nside < planned.nside and not window.is_sharp
    if window.is_plain and grid == ComponentGrid(planned.nside, experiment.frame, None, 0):
        lmax = None
    elif is_continued:
        lmax = min(CONTINUED_LIMIT * nside, window.window.lmax)
    elif experiment.lmax and experiment.lmax < 3 * nside:
        lmax = experiment.lmax
    else:
        lmax = min(band_limit(nside), window.window.lmax)
    cut = grid.lmax if lmax and grid.lmax and grid.lmax < lmax else None
    form = BasisForm(nside, grid.frame, lmax, is_continued, experiment.frame, cut, grid.smoothing)
    context.graph.keys.remember(form)
    return form


class SkyPart:
    """The components of a sky that lie on one grid, and how their band integrals are stored.

    `sky` names the whole sky, and `labelled` pairs each component with its model. `only_band` is
    set if no other band fits.
    """

    def __init__(
        self,
        context: Context,
        sky: str,
        labelled: tuple[tuple[str, StoredComponent], ...],
        form: BasisForm,
        only_band: Bandpass | None,
    ) -> None:
        digest = context.graph.keys.digest
        self.sky = sky
        self.form = form
        self.models: dict[str, list[StoredComponent]] = {}
        for name, component in labelled:
            self.models.setdefault(name, []).append(component)
        self.label = "+".join(self.models)
        self.components = [component for _, component in labelled]
        self.in_all_bands = [each for each in self.components if not each.is_selective]
        self.components_digest = digest(self.components)
        self.digest = digest([context.graph.code(Basis), self.components, form])
        self.group = digest([sky, self.in_all_bands, form, only_band])
        """Shared by the parts whose integrals may be computed together."""


class PlannedIntegral(NamedTuple):
    """The integral of a part of a sky over one band."""

    key: str
    part: SkyPart
    band: Bandpass


plan_part = planned_once(SkyPart)


def stored_basis(step: Step) -> StoredBasis:
    return StoredBasis(step.array("members"), step.json("mixing"))


class Bases:
    """Assigns each band integral to a basis that is on disk, or else to a new one."""

    def __init__(self, graph: Graph, reuse: bool) -> None:
        self.graph = graph
        self.steps: dict[str, Step] = {}
        """By the key of each integral."""
        self.reused: set[Step] = set()
        self._on_disk: dict[str, list[str]] = {}
        """The folders that claim to hold each."""
        folder = graph.places.work / Basis.rule
        for path in sorted(folder.glob("*/mixing.json")) if reuse else ():
            for key in read_json(path, _MIXING) or ():
                self._on_disk.setdefault(key, []).append(path.parent.name)

    def provide(self, integrals: Iterable[PlannedIntegral], is_outdated: bool) -> None:
        """Find or plan a basis for each integral. One on disk is checked if a map needs it."""
        groups: dict[tuple[str, str | None], dict[str, PlannedIntegral]] = {}
        for integral in integrals:
            if integral.key in self.steps:
                continue
            names = self._on_disk.get(integral.key, ())
            name = next((each for each in names if not is_outdated or self._is_intact(each)), None)
            groups.setdefault((integral.part.group, name), {})[integral.key] = integral
        for (_, name), group in groups.items():
            keys = sorted(key for key in group if key not in self.steps)
            if keys:
                step = self._plan([group[key] for key in keys], name)
                self.steps |= dict.fromkeys(keys, step)

    def _plan(self, integrals: Sequence[PlannedIntegral], name: str | None) -> Step:
        graph = self.graph
        first = integrals[0]
        selective = {
            graph.keys.digest(component): component
            for part in dict.fromkeys(integral.part for integral in integrals)
            for component in part.components
            if component.is_selective
        }
        components = (*first.part.in_all_bands, *selective.values())
        form = first.part.form
        spec = Basis(components, {each.key: each.band for each in integrals}, form)
        if name is None:
            return graph.add(spec, f"{first.part.sky}-n{form.nside}")
        # It may hold other bands too, so its name is not the one that this spec would get.
        inputs = graph.keys.summarise(spec).files
        step = replace(self._bare_step(name), spec=spec, inputs=inputs)
        self.reused.add(graph.steps.setdefault(name, step))
        return graph.steps[name]

    def _is_intact(self, name: str) -> bool:
        return self.graph.is_intact(self._bare_step(name))

    def _bare_step(self, name: str) -> Step:
        """Enough of a basis on disk to find its files."""
        spec = Basis((), {}, BasisForm(0, "galactic", None, False, "galactic"))
        return Step(spec, name, name.rpartition("-")[2], Cost(), self.graph.places, {})
