"""The settings that describe a model, in a preset or in a suite file."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, PrivateAttr, create_model, model_validator

from skyloom.emission.laws import CATALOGUE, LAWS, USERS_LAW
from skyloom.errors import unknown
from skyloom.io.numbers import (
    FLUX,
    FREQUENCY,
    PLAIN,
    TEMPERATURE,
    is_number,
    parse_number,
    with_point,
)
from skyloom.settings.base import (
    AnyCase,
    Arcmin,
    Degrees,
    Gigahertz,
    Many,
    MapConventions,
    MapFile,
    ModelLmax,
    ModelNside,
    Multipole,
    Name,
    Nside,
    Settings,
    TableFile,
    in_units,
    lower_keys,
)
from skyloom.smallscales.tables import FieldName

# A number with a short unit, as opposed to a file's name such as 353.fit.
LOOKS_NUMERIC = re.compile(r"\W?[\d.,]+([eE][-+]?\d+)?\s*(?!fit)\w{0,3}")


class DatasetField(Settings):
    """A map that the dataset builds, with small scales added."""

    field: FieldName
    """The name of the dataset's field."""


class GaussianField(Settings):
    """A Gaussian field of Q and U with D_ell = A (ell / 80)^alpha, which is drawn for each seed.

    Models that have the same `frequency` share their random numbers.
    """

    ee: float = Field(ge=0)
    """The amplitude of D_ell in EE at ell = 80, in uK_CMB^2 at the model's frequency."""
    bb: float = Field(ge=0)
    """The amplitude of D_ell in BB at ell = 80, in uK_CMB^2 at the model's frequency."""
    alpha_ee: float = Field(ge=-6, le=2)
    """The slope of D_ell in EE."""
    alpha_bb: float = Field(ge=-6, le=2)
    """The slope of D_ell in BB."""


class Starlight(Settings):
    """A map of the starlight intensity log U, which is drawn for each seed."""

    commander: MapFile
    """Commander's dust file, whose temperature, index and errors log U is drawn from."""


class Grains(Settings):
    """The composition of the grains in Hensley and Draine's dust model."""

    iron: float = Field(ge=0, le=1)
    """The fraction of the silicate grains that have inclusions of iron."""
    polarised: bool = False
    """Whether the amplitude is that of Q and U, which have their own spectrum."""


def _map_source(value: Any) -> Any:
    """Validate a source of a map as the kind that its keys show."""
    if isinstance(value, list):
        return [MapFile.model_validate(each) for each in value]
    for kind in (GaussianField, Starlight, DatasetField):
        if isinstance(value, dict) and lower_keys(value).keys() & kind.model_fields.keys():
            return kind.model_validate(value)
    return MapFile.model_validate(value) if isinstance(value, dict | str) else value


def number_or_map(unit: str) -> BeforeValidator:
    """Make a validator that accepts a number in `unit`, or any source of a map."""

    def parse(value: Any) -> Any:
        if isinstance(value, str) and LOOKS_NUMERIC.fullmatch(value):
            return parse_number(value, unit)
        return _map_source(value)

    return BeforeValidator(parse)


MODEL_KEYS = ("name", "model_nside", "lmax")
"""The keys that belong to a whole model, and not to one of its components."""
Amplitude = Annotated[
    MapFile | list[MapFile] | DatasetField | GaussianField, BeforeValidator(_map_source)
]
Positive = Annotated[float, Field(gt=0)]
ParameterValue = float | MapFile | DatasetField | Starlight
PARAMETER_TYPES: dict[str, Any] = {
    "": Annotated[ParameterValue, number_or_map(PLAIN)],
    "K": Annotated[Positive | MapFile | DatasetField, number_or_map(TEMPERATURE)],
    "GHz": Annotated[Positive | MapFile, number_or_map(FREQUENCY)],
}


class Extrapolation(Settings):
    """The law that extends a table of maps beyond its first and last frequencies."""

    law: Literal["power_law", "modified_blackbody"]
    """The name of the frequency law."""
    beta: float
    """The spectral index of the law."""
    temperature: Annotated[Positive, number_or_map(TEMPERATURE)] | None = None
    """The temperature of the modified blackbody, in K."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.temperature is None) != (self.law == "power_law"):
            raise ValueError("a modified_blackbody needs a temperature, and a power_law takes none")
        return self


class Polarisation(Settings):
    """Polarisation at a constant fraction of the intensity."""

    fraction: float = Field(ge=0, le=1)
    """The polarisation fraction, from 0 to 1."""
    direction: Many[MapFile]
    """The Q and U maps that give the polarisation angle."""


def _with_frequency(name: str, nu: float) -> str:
    """Fill in a file name. For 18.7 GHz, {frequency} is 0018.7 and {frequency:5} is 018.7."""
    return re.sub(r"{frequency(?::(\d))?}", lambda field: f"{nu:0{field[1] or 6}.1f}", name)


class _Component(MapConventions):
    """One amplitude with one frequency law."""

    law: str
    """The emission law, as the name of one of skyloom's or as `FILE.py:FUNCTION`."""
    amplitude: Amplitude | None = None
    """The amplitude at `frequency`: an I or IQU map, a list of the I, Q and U files, a file of
    a_lm, or a Gaussian field.
    """
    frequency: Gigahertz | None = None
    """The reference frequency of the amplitude or of the fluxes, in GHz."""
    pivot: Gigahertz | None = None
    """For `curved_power_law`, the frequency in GHz at which the index equals `beta`.

    By default it is `frequency`.
    """
    anchor: Gigahertz | None = None
    """For `curved_power_law`, a second frequency in GHz at which the curvature has no effect.

    By default it is `frequency`.
    """
    emissivity: TableFile | None = None
    """For `spinning_dust`, a table of the frequency in GHz and of an emissivity that peaks at 30
    GHz.
    """
    grains: Grains | None = None
    """For `hensley_draine`, the composition of the grains."""
    parameters: dict[str, Annotated[float | MapFile, number_or_map(PLAIN)]] = {}
    """The arguments of your own function, each as a number or a map. At most two may be maps."""
    polarisation: Polarisation | None = None
    """The polarisation to give to an amplitude that has only intensity."""
    maps: dict[Gigahertz, MapFile] | None = Field(None, min_length=2)
    """For `tabulated`, a map for each frequency in GHz. They are interpolated linearly in uK_RJ."""
    extrapolation: Extrapolation | None = None
    """The law that extends `maps` beyond their first and last frequencies.

    Without one, a band that reaches beyond them is refused.
    """
    file: TableFile | None = None
    """For `catalogue`, the table of point sources."""
    flux_cut: Annotated[Positive, in_units(FLUX)] | None = None
    """For `catalogue`, the flux density in Jy, at `frequency`, above which sources are left out.

    They are listed in `sources/MODEL_left_out.csv` among the results.
    """
    scale: float = 1.0
    """A dimensionless factor that multiplies the emission."""
    _own_keys: frozenset[str] = PrivateAttr(frozenset())

    @classmethod
    def expanded(cls, content: dict[str, Any]) -> dict[str, Any]:
        if "law" in content and ":" not in str(content["law"]):
            content["law"] = str(content["law"]).lower()
        if "frequencies" in content and "amplitude" in content:
            # Shorthand for `maps` whose names hold the frequency.
            pattern = MapFile.model_validate(content.pop("amplitude"))
            content["maps"] = {
                nu: pattern.model_copy(update={"file": _with_frequency(pattern.file, nu)})
                for nu in map(float, content.pop("frequencies"))
            }
        return content

    @model_validator(mode="after")
    def _check_law(self) -> Self:
        offered = [name for name, law in LAWS.items() if law.needs and name != USERS_LAW]
        if self.law not in offered and not re.fullmatch(r".+\.py:\s*\w+", self.law):
            raise ValueError(
                f"{unknown('law', self.law, offered)} (for your own law, write FILE.py:FUNCTION)"
            )
        reserved = sorted(self.parameters.keys() & {"nu", "frequency", "function"})
        if reserved:
            raise ValueError(f"a parameter cannot be called {reserved[0]}")
        law = LAWS[self.law_name]
        needed = {*law.needs, *law.parameters}
        allowed = {*needed, *law.allows, "law", "scale", *MODEL_KEYS, *MapConventions.model_fields}
        missing = sorted(needed - self.model_fields_set)
        if missing:
            raise ValueError(f"the law {self.law} needs {' and '.join(missing)}")
        if self.flux_cut and not self.frequency:
            raise ValueError("'flux_cut' needs the 'frequency' at which it applies")
        if self.law == CATALOGUE:
            allowed -= {"unit", "blank"}
        extra = sorted(self.model_fields_set - allowed)
        if extra:
            raise ValueError(f"the law {self.law} does not accept {' or '.join(extra)}")
        if sum(isinstance(value, Settings) for value in self.arguments.values()) > 2:
            raise ValueError("no more than two parameters of a law can be maps")
        return self

    def is_own(self, key: str) -> bool:
        """Tell whether the suite file sets this key, so that its files lie beside the suite."""
        return isinstance(self, UserModel) or key in self._own_keys

    def changed(self, changes: dict[str, Any], origin: str) -> "ComponentSettings":
        """Return a copy with the keys that a variant changes."""
        given = {key: getattr(self, key) for key in self.model_fields_set - set(MODEL_KEYS)}
        varied = ComponentSettings.parse(given | changes, origin)
        varied._own_keys = frozenset({*filter(self.is_own, given), *changes})
        return varied

    @property
    def law_name(self) -> str:
        """The key of the component's law in `LAWS`."""
        return USERS_LAW if ":" in self.law else self.law

    @property
    def arguments(self) -> dict[str, ParameterValue]:
        """The value of each of its law's parameters."""
        known = {name: getattr(self, name) for name in LAWS[self.law_name].parameters}
        return known | self.parameters

    @property
    def is_random(self) -> bool:
        """Whether the component differs for each seed, whichever model it belongs to."""
        sources = self.amplitude, *self.arguments.values()
        is_drawn = any(isinstance(each, GaussianField | Starlight) for each in sources)
        return is_drawn or LAWS[self.law_name].is_random


def _parameter_keys() -> dict[str, Any]:
    """Return a pydantic field for each parameter of any law."""
    first_uses: dict[str, tuple[str, str]] = {}
    for law_name, law in LAWS.items():
        for name, parameter in law.parameters.items():
            if name in (*_Component.model_fields, *MODEL_KEYS, "extends"):
                raise TypeError(
                    f"the law {law_name} has a parameter {name}, which is a model's key"
                )
            other, unit = first_uses.setdefault(name, (law_name, parameter.unit))
            if unit != parameter.unit:
                raise TypeError(f"the laws {other} and {law_name} give {name} different units")
    keys = {}
    for name, (_, unit) in first_uses.items():
        form = f"a number or a map in {unit}" if unit else "a dimensionless number or map"
        laws = [f"`{key}`" for key, law in LAWS.items() if name in law.parameters]
        description = f"For {' or '.join(laws)}, a parameter that is {form}."
        keys[name] = PARAMETER_TYPES[unit] | None, Field(None, description=description)
    return keys


if TYPE_CHECKING:
    ComponentSettings = _Component
else:
    ComponentSettings = create_model("ComponentSettings", __base__=_Component, **_parameter_keys())


class UserModel(ComponentSettings):
    """Your own model, which is one amplitude with one emission law.

    The keys `columns`, `unit`, `frame`, `convention` and `blank` describe its files.
    """

    name: Name
    """The name by which skies refer to the model."""
    model_nside: ModelNside | None = None
    """The Nside at which this model is integrated over each band, in place of the experiment's
    `model_nside`. With `release`, the model is brought to the Nside of the releases' rule even if
    it has only one resolution. `double` means twice the suite's `model_nside`.
    """
    lmax: ModelLmax | None = None
    """The multipole at which this model is cut sharply, or `nside` for the Nside of the output."""


def _number_or_table(value: Any) -> Any:
    if isinstance(value, str) and is_number(value):
        return parse_number(with_point(value), PLAIN)
    return TableFile.model_validate(value) if isinstance(value, str | dict) else value


class CmbSettings(Settings):
    """The spectra, lensing and birefringence of the CMB. A variant of `cmb` takes the same keys."""

    r: float = Field(0.0, ge=0, le=10)
    """The tensor-to-scalar ratio. The tensor modes are scale-invariant, and are not lensed."""
    a_lens: Annotated[
        Annotated[float, Field(ge=0, le=3)] | TableFile, BeforeValidator(_number_or_table)
    ] = 1.0
    """The factor on the power of the lensing potential, from 0 to 3.

    For delensing it may be a table with the columns `L` and `A_lens`.
    """
    birefringence: Annotated[Degrees, Field(ge=-90, le=90)] = 0.0
    """The angle beta, in degrees, by which the polarisation is rotated: Q + iU (COSMO) is
    multiplied by exp(2i beta).
    """
    spectra: TableFile | None = None
    """A file of spectra from CAMB, CLASS, Planck or healpy, which replaces the Planck 2018
    cosmology. It must reach the band limit of the maps.
    """
    lensing: AnyCase[Literal["spectra", "map"]] = "spectra"
    """Whether to draw a Gaussian sky from lensed spectra (`spectra`), or to deflect an unlensed sky
    for each seed (`map`).
    """


class Variant(Settings):
    """An entry of `models` that copies another model.

    It also takes `scale`, and any key of the copied model's law or of `cmb`.
    """

    model_config = ConfigDict(extra="allow")
    name: Name
    """The name by which skies refer to the variant."""
    extends: str
    """The name of the model that is copied."""
    model_nside: ModelNside | None = None
    """As for your own model. `noise`, `dipole` and catalogues do not take it."""
    lmax: ModelLmax | None = None
    """As for your own model. `noise`, `dipole` and catalogues do not take it."""


def model_entry(content: Any) -> Any:
    """Validate one entry of a suite's `models`, as a variant or as the user's own."""
    is_variant = isinstance(content, dict) and "extends" in lower_keys(content)
    return (Variant if is_variant else UserModel).model_validate(content)


class LineFiles(Settings):
    """PySM's CO files, which are in K_CMB as measured in Planck's bands."""

    intensity: MapFile
    clouds: MapFile | None = None
    angle: MapFile | None = None
    depolarisation: MapFile | None = None
    dust_direction: list[MapFile] = []


class Preset(Settings):
    """One of the models in config/models.yaml."""

    description: str
    components: list[ComponentSettings] = []
    lines: LineFiles | None = None
    generated: Literal["cmb", "dipole", "noise"] | None = None
    stochastic: bool = False
    cmb: CmbSettings | None = None
    lmax: Multipole | None = None
    spt_calibration: bool = False
    """Whether tabulated maps are rescaled to the CIB power that SPT measured."""
    padding: Gigahertz | None = None
    """The frequency in GHz of an extrapolated map that only PySM's conventions use."""
    stand_ins: dict[Gigahertz, Gigahertz] = {}
    """An alternative to `padding`, which maps a frequency in GHz to that of the file to use."""
    smoothing: dict[Nside, Arcmin] = {}
    """The FWHM in arcmin of the Gaussian beam that the maps already have, for each Nside."""
    cite: Many[str] = []
    """The keys in config/references.bib of the papers to cite."""


class Presets(Settings):
    """The contents of config/models.yaml."""

    sets: dict[str, list[str]]
    models: dict[str, Preset]
    files: dict[str, Any] = {}
    """This key only holds YAML anchors, and is not read."""
