"""Planning what a law needs beyond its parameters, and the maps that are drawn from numbers."""

import ast
import re
from pathlib import Path
from typing import Any

from skyloom.emission.laws import LAWS, USERS_LAW, curve_draws
from skyloom.engine import specs
from skyloom.errors import InputError, unknown
from skyloom.io.tables.bandpasses import read_samples
from skyloom.planning.context import Context
from skyloom.planning.inputs.finder import is_here
from skyloom.planning.inputs.input_maps import ingest
from skyloom.scripts.stored_maps import StoredMap, map_of
from skyloom.scripts.templates.gaussian_amplitude import GaussianAmplitude
from skyloom.scripts.templates.grain_spectra import GrainSpectra
from skyloom.scripts.templates.starlight import DrawStarlight
from skyloom.settings.base import File
from skyloom.settings.models import ComponentSettings, GaussianField, Starlight
from skyloom.sphere.gaussian import random_stream

GRAIN_TABLES = ("sil_fe00_2.0.dat", "sil_fe05_2.0.dat", "car_1.0.dat")
COMMANDER_COLUMNS = (3, 5, 6, 8)  # the mean and the error of the temperature, and of the index


def plan_law(
    context: Context, settings: ComponentSettings, seed: int
) -> tuple[dict[str, Any], specs.File | None]:
    """Return the further fixed arguments of a component's law, and the file that it reads."""
    if settings.law_name == USERS_LAW:
        path, _, name = map(str.strip, settings.law.rpartition(":"))
        code = context.finder.find(File(file=path), own=True)
        _check_function(code.path, name, list(settings.parameters))
        return {"function": name}, code
    if LAWS[settings.law].is_random:
        random = random_stream(seed, f"{settings.law} at {settings.frequency:g} GHz")
        is_truncated = context.conventions.keeps_dust_positive
        draws = curve_draws(random, settings.frequency or 0, is_truncated)
        return {"draws": tuple(draws.tolist()), "is_truncated": is_truncated}, None
    if settings.grains:
        context.project.require_dataset("the law hensley_draine")
        tables = tuple(context.finder.find(File(file=f"pysm_2/{name}")) for name in GRAIN_TABLES)
        spec = GrainSpectra(tables, settings.grains.iron, settings.grains.polarised)
        return {}, context.graph.add(spec, "grains").array("grains")
    if settings.emissivity:
        is_own = settings.is_own("emissivity")
        file = context.finder.find(settings.emissivity, is_own)
        choice = tuple(settings.emissivity.columns or ())
        if is_own and is_here(file):
            samples = read_samples(file.path, choice)
            context.graph.remarks.read(file.name, samples.facts, samples.unused)
        return {"columns": choice} if choice else {}, file
    return {}, None


def plan_gaussian(
    context: Context, source: GaussianField, settings: ComponentSettings, nside: int, seed: int
) -> StoredMap:
    """Plan the Q and U of a Gaussian foreground."""
    if LAWS[settings.law_name].unit != "uK_RJ" or not settings.frequency:
        raise InputError(f"a Gaussian amplitude needs a law with a frequency, not {settings.law}")
    slopes = source.alpha_ee, source.alpha_bb
    spec = GaussianAmplitude((source.ee, source.bb), slopes, settings.frequency, nside, seed)
    return map_of(context.graph.add(spec, f"gaussian-n{nside}-seed{seed}"), nside, rows=2)


def plan_starlight(
    context: Context, source: Starlight, amplitude: StoredMap, seed: int
) -> StoredMap:
    """Plan a map of the intensity of starlight, on the grid of `amplitude`."""
    files = (source.commander.model_copy(update={"columns": [each]}) for each in COMMANDER_COLUMNS)
    commander = tuple(ingest(context, [file], "number") for file in files)
    nside = amplitude.nside
    spec = DrawStarlight(commander, nside, seed)
    step = context.graph.add(spec, f"starlight-n{nside}-seed{seed}")
    return map_of(step, nside)


def _check_function(path: Path, name: str, parameters: list[str]) -> None:
    """Find what mistakes can be seen without running the file, which may be someone else's."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}") from None
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    function = functions.get(name)
    if function is None:
        # It may also be imported or assigned.
        if not re.search(rf"\b{name}\b|import \*", ast.unparse(tree)):
            raise InputError(f"{path}: {unknown('function', name, functions)}")
        return
    arguments = function.args
    taken = [each.arg for each in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs)]
    strange = set(parameters) - set(taken[1:])
    if strange and not (arguments.kwarg or function.decorator_list):
        raise InputError(
            f"{path}: {name} must take an array of frequencies in GHz, and then the 'parameters' "
            f"as keyword arguments; it has no argument {min(strange)}"
        )
