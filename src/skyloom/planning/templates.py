"""Planning the dataset's templates: its surveys, at the reference frequency and resolution."""

from math import hypot

from skyloom.engine.specs import Spec
from skyloom.errors import InputError
from skyloom.io.maps.ingest import Quantity
from skyloom.planning.context import Context, planned_once
from skyloom.planning.inputs.input_maps import ingest
from skyloom.scripts.stored_maps import StoredMap, map_of
from skyloom.scripts.templates.curvature_template import CurvatureTemplate
from skyloom.scripts.templates.dust_template import DustTemplate
from skyloom.scripts.templates.parameter_template import ParameterTemplate
from skyloom.scripts.templates.synchrotron_template import SynchrotronTemplate
from skyloom.settings.base import MapFile
from skyloom.settings.datasets import DustInputs, SynchrotronInputs
from skyloom.sky.templates import DUST_FREQUENCY, SYNCHROTRON_FREQUENCY
from skyloom.smallscales.tables import FieldName, amplitude_of, is_amplitude

QUANTITIES: dict[FieldName, tuple[Quantity, float | None]] = {
    "dust": ("brightness", DUST_FREQUENCY),
    "synchrotron": ("brightness", SYNCHROTRON_FREQUENCY),
    "dust_temperature": ("kelvin", None),
}


def ingest_field(
    context: Context, field: FieldName, file: MapFile, nside: int | None = None
) -> StoredMap:
    """Read one of the dataset's files in the unit and at the frequency of a field."""
    quantity, frequency = QUANTITIES.get(field, ("number", None))
    return ingest(context, [file], quantity, frequency, nside=nside)


def amplitude_inputs(context: Context, field: FieldName) -> DustInputs | SynchrotronInputs:
    """The dataset's section for dust or for synchrotron."""
    dataset = context.project.dataset
    inputs = dataset.dust if field == "dust" else dataset.synchrotron
    if inputs is None:
        raise InputError(f"the dataset {context.project.dataset_name} has no {field}")
    return inputs


def template_smoothing(context: Context, field: FieldName) -> float:
    """The FWHM by which a template is smoothed after it is read, in arcmin."""
    inputs = amplitude_inputs(context, field)
    return inputs.smoothing if isinstance(inputs, SynchrotronInputs) else 0.0


def template_beam(context: Context, field: FieldName) -> tuple[float, float]:
    """The FWHM of the beam in a template's I, and of that in its Q and U, in arcmin."""
    intensity, polarisation = amplitude_inputs(context, field).beam
    smoothing = template_smoothing(context, field)
    return hypot(intensity, smoothing), hypot(polarisation, smoothing)


@planned_once
def plan_template(context: Context, field: FieldName) -> StoredMap:
    """The map of a field, from the dataset's surveys."""
    inputs = amplitude_inputs(context, amplitude_of(field))
    spec: Spec
    if is_amplitude(field):
        spec = _amplitude_spec(context, field, inputs)
        source = spec.intensity
    elif field == "curvature":
        source = plan_template(context, "synchrotron")
        spec = CurvatureTemplate(source)
    elif isinstance(inputs, SynchrotronInputs):
        source = ingest_field(context, field, inputs.beta)
        spec = ParameterTemplate(source, inputs.beta_stretch)
    else:
        file = inputs.beta if field == "dust_beta" else inputs.temperature
        source = ingest_field(context, field, file)
        spec = ParameterTemplate(source, stretch=None)
    return map_of(context.graph.add(spec, field), source.nside, 3 if is_amplitude(field) else 1)


def _amplitude_spec(
    context: Context, field: FieldName, inputs: DustInputs | SynchrotronInputs
) -> DustTemplate | SynchrotronTemplate:
    """Read a survey's I, and on the same grid its Q and U and the parameters that scale I."""
    intensity = ingest(context, [inputs.intensity], "brightness", inputs.frequency)
    nside = intensity.nside
    polarisation = ingest(context, inputs.polarisation, *QUANTITIES[field], nside=nside)
    if intensity.rows != 1 or polarisation.rows != 2:
        raise InputError(f"the dataset's {field} needs one column of I, and two of Q and U")
    surveys = intensity, polarisation, inputs.frequency

    if isinstance(inputs, SynchrotronInputs):
        if not isinstance(inputs.index, MapFile):
            return SynchrotronTemplate(*surveys, inputs.index, inputs.smoothing)
        index = ingest_field(context, "synchrotron_beta", inputs.index, nside)
        return SynchrotronTemplate(*surveys, index, inputs.smoothing)
    if inputs.frequency == DUST_FREQUENCY:
        return DustTemplate(*surveys, None, None, inputs.uniform_resolution)
    beta = ingest_field(context, "dust_beta", inputs.beta, nside)
    temperature = ingest_field(context, "dust_temperature", inputs.temperature, nside)
    return DustTemplate(*surveys, beta, temperature, inputs.uniform_resolution)
