"""Planning models: from a preset, or a user's entry, to the components that a band sees."""

from dataclasses import replace
from typing import NamedTuple

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.calibrations import CO_LINES, spt_calibration
from skyloom.emission.laws import band_mean, line_in_band
from skyloom.errors import InputError
from skyloom.planning.context import Context, planned_once
from skyloom.planning.skies.catalogues import sources_in_band
from skyloom.planning.skies.components import ingest_amplitude, plan_component
from skyloom.planning.skies.fields import is_released
from skyloom.planning.skies.lines import plan_line
from skyloom.planning.skies.resolution import Resolution
from skyloom.scripts.inputs.stored_sources import SourcesInBand
from skyloom.scripts.skies.stored_component import StoredComponent
from skyloom.settings.models import DatasetField

# Band centres. The models are meant for 1 to 1000 GHz; Haslam and the far infrared bound them.
LOWEST_GHZ = 0.4
HIGHEST_GHZ = 3000.0


class ModelInBand(NamedTuple):
    """The components or the point sources of a model, as one band sees them."""

    components: tuple[StoredComponent, ...]
    note: str = ""
    is_for_one_band: bool = False
    """Whether its components hold for this band alone, and so cannot share a basis with others."""
    sources: SourcesInBand | None = None


def model_in_band(
    context: Context, name: str, seed: int | None, resolution: Resolution, band: Bandpass
) -> ModelInBand:
    """Plan a model for a band. Lines and tabulated maps outside the band are left out."""
    resolution = _resolution(context, name, resolution)
    model = _as_defined(context, name, seed, resolution, band)
    preset = context.project.models[name].origin
    if preset is None:
        return model
    adjusted = tuple(context.conventions.adjust(preset, each, band) for each in model.components)
    has_new_law = [each.law for each in adjusted] != [each.law for each in model.components]
    model = model._replace(
        components=adjusted, is_for_one_band=model.is_for_one_band or has_new_law
    )
    for component in model.components:
        if component.law == "line":
            line_in_band(band, **component.fixed)  # refuses a band of no width on the line
    if not (model.note or LOWEST_GHZ <= band.centre <= HIGHEST_GHZ):
        note = (
            f"Warning: {name} is extrapolated outside its range of {LOWEST_GHZ:g} to "
            f"{HIGHEST_GHZ:g} GHz"
        )
        return model._replace(note=note)
    ignored = _ignored_keys(context, name)
    if ignored:
        keys = " and ".join(ignored)
        note = f"Warning: {name} uses PySM's released templates, so it ignores {keys}"
        return model._replace(note=note)
    return model


@planned_once
def redrawn_model(
    context: Context, name: str, seed: int | None, resolution: Resolution
) -> ModelInBand:
    """Plan another seed of a random model that `model_in_band` has already checked."""
    return ModelInBand(_components(context, name, seed, _resolution(context, name, resolution)))


def _resolution(context: Context, name: str, resolution: Resolution) -> Resolution:
    model = context.project.models[name]
    if model.preset.smoothing and not model.model_nside:
        # Each version is smoothed for outputs of its own Nside.
        is_averaged = context.conventions.averages_smoothed_maps
        given = resolution.output if is_averaged else resolution.given
        return resolution._replace(requested=given)
    return resolution.of_model(model.model_nside)


def _lmax(context: Context, name: str, resolution: Resolution) -> int | None:
    lmax = context.project.models[name].lmax
    return resolution.output if lmax == "nside" else lmax


def _as_defined(
    context: Context, name: str, seed: int | None, resolution: Resolution, band: Bandpass
) -> ModelInBand:
    model = context.project.models[name]
    if model.preset.lines:
        frequencies = [nu for nu in CO_LINES if band.weight_per_ghz(nu)]
        lines = tuple(_line(context, name, nu, resolution) for nu in frequencies)
        return ModelInBand(
            lines,
            "" if lines else f"{name} is zero in this channel, whose band contains no CO line",
        )
    if model.is_catalogue:
        return ModelInBand((), sources=sources_in_band(context, name, band))
    if model.components[0].maps:
        return _table_in(context, name, resolution, band)
    return ModelInBand(_components(context, name, seed if model.stochastic else None, resolution))


def _ignored_keys(context: Context, name: str) -> list[str]:
    """The keys that ask for small scales which a released template cannot have."""
    model = context.project.models[name]
    suite = context.project.suite
    source = model.components[0].amplitude if model.components else None
    if model.stochastic or not isinstance(source, DatasetField):
        return []
    if not is_released(context, source.field, None):
        return []
    asked: dict[str, object] = {"'splice'": suite.splice == "matched"}
    if source.field == "dust":
        asked["'parity_odd'"] = suite.parity_odd.is_asked
        asked["'filaments'"] = suite.dust.filaments
        asked["'decorrelation'"] = suite.dust.decorrelation
    return [key for key, value in asked.items() if value]


@planned_once
def _components(
    context: Context, name: str, seed: int | None, resolution: Resolution
) -> tuple[StoredComponent, ...]:
    model = context.project.models[name]
    planned = (plan_component(context, each, seed, resolution) for each in model.components)
    lmax = _lmax(context, name, resolution)
    return tuple(replace(each, lmax=lmax) for parts in planned for each in parts)


@planned_once
def _line(context: Context, name: str, frequency: float, resolution: Resolution) -> StoredComponent:
    model = context.project.models[name]
    assert model.preset.lines is not None
    line = plan_line(context, model.preset.lines, frequency, resolution)
    return replace(line, scale=model.scale * line.scale, lmax=_lmax(context, name, resolution))


def _table_in(context: Context, name: str, resolution: Resolution, band: Bandpass) -> ModelInBand:
    model = context.project.models[name]
    (table,) = model.components
    nodes = sorted([*(table.maps or ()), *model.preset.stand_ins])
    is_padded = context.conventions.uses_table_padding and not model.preset.stand_ins
    if model.preset.padding in nodes and not is_padded:
        nodes.remove(model.preset.padding)
    span = f"{name} is tabulated from {nodes[0]:g} to {nodes[-1]:g} GHz"
    if model.origin and not context.conventions.covers(nodes, band):
        note = f"Warning: {span}; with 'conventions: pysm' it is zero in this channel"
        return ModelInBand((), note, is_for_one_band=True)

    extrapolation = (
        table.extrapolation.model_dump(exclude_none=True) if table.extrapolation else None
    )
    lowest, highest = band.frequency[band.weights != 0][[0, -1]]
    note = ""
    if lowest < nodes[0] or highest > nodes[-1]:
        if extrapolation is None:
            raise InputError(
                f"{span}, but the band spans {lowest:g} to {highest:g} GHz; add maps, "
                "or give the model an 'extrapolation'"
            )
        rule = ", ".join(f"{key} {value}" for key, value in extrapolation.items())
        note = f"{span}; outside that range it is extrapolated with {rule}"

    components = []
    for nu in nodes:
        fixed = {"frequency": nu, "nodes": nodes, "extrapolation": extrapolation}
        if band_mean("tabulated", band, fixed):
            scale = table.scale * (spt_calibration(nu) if model.preset.spt_calibration else 1)
            node = _node(context, name, nu, resolution)
            components.append(replace(node, fixed=fixed, scale=scale))
    return ModelInBand(tuple(components), note)


@planned_once
def _node(context: Context, name: str, nu: float, resolution: Resolution) -> StoredComponent:
    preset = context.project.models[name].preset
    (table,) = preset.components
    assert table.maps is not None
    file = table.maps[preset.stand_ins.get(nu, nu)]
    amplitude = ingest_amplitude(context, table, "maps", [file], nu, resolution)
    smoothing = preset.smoothing.get(resolution.pick(file).nside or 0, 0)
    return StoredComponent(
        "tabulated",
        amplitude,
        alm=context.alm_of.get(amplitude),
        lmax=_lmax(context, name, resolution),
        smoothing=0 if table.is_own("maps") else smoothing,
    )
