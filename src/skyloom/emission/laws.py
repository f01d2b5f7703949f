"""Emission laws: the brightness in uK_RJ, as a function of frequency, of a unit amplitude.

A law is a function together with an entry in `LAWS`, which describes it to the rest of skyloom. The
function broadcasts over the frequencies `nu` and over its parameters. Most laws are normalised to 1
at the reference frequency nu_0 of the amplitude map, which is the argument `frequency`. All
frequencies are in GHz. Equation numbers are those of the Pan-Experiment Galactic Science Group
(2025).
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import lru_cache
from inspect import signature
from typing import Any, Literal

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.units import KELVIN_PER_GHZ, LIGHT_SPEED, T_CMB, rj_per_cmb
from skyloom.errors import InputError
from skyloom.sphere.grid import Array, chunks

Value = Array | float
EMISSIVITY_PEAK = 30.0  # GHz, of the tabulated spinning dust spectrum
CORRELATION_LENGTH = 5.0  # of PySM's d6, in ln nu
DRAWS = 16  # the number of terms in a random curve
POSITIVE_GHZ = np.geomspace(10, 3000, 200)  # where a truncated random curve must be above zero
GRAIN_LOG_U = np.linspace(-3, 5, 81)
# Below this the grains' tables give way to a power law, as in PySM.
LOWEST_GRAIN_GHZ = 10.0
LOW_GRAIN_INDEX = 1.54
USERS_LAW = "function"
CATALOGUE = "catalogue"  # the law of point sources, each of which has its own spectrum


@dataclass(frozen=True)
class Parameter:
    """A parameter that a model may give as a number or as a map. At most two can be maps.

    Attributes
    ----------
    limits
        A range much wider than any measurement. A value outside it is reported.
    unit
        The unit of the parameter. A parameter that has a unit must be positive.
    pysm_key
        Its name in a PySM configuration.
    """

    limits: tuple[float, float]
    unit: Literal["", "K", "GHz"] = ""
    pysm_key: str = ""


@dataclass(frozen=True)
class Law:
    """An emission law, and what the settings, the validation and the export need to know of it.

    Attributes
    ----------
    spectrum
        The function that gives the brightness in uK_RJ of a unit amplitude.
    parameters
        The arguments of `spectrum` other than `nu` and `frequency`. Each becomes a key of a model.
    unit
        The unit of the amplitude. `spectrum` takes a `frequency` unless this is uK_CMB or y.
    needs
        The keys that a model must have in addition to the parameters. It is empty for a law that
        only skyloom itself may use.
    allows
        The keys that a model may also have.
    is_signed
        Whether the spectrum can be negative.
    is_random
        Whether `spectrum` takes `draws`, which are random numbers that depend on the seed.
    family
        The foreground whose validation metrics apply to it.
    pysm_class
        The pysm3 class that it is exported as.
    """

    spectrum: Callable[..., Array]
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    unit: Literal["uK_RJ", "uK_CMB", "y", "K km/s"] = "uK_RJ"
    needs: tuple[str, ...] = ("amplitude", "frequency")
    allows: tuple[str, ...] = ()
    is_signed: bool = False
    is_random: bool = False
    family: Literal["dust", "synchrotron"] | None = None
    pysm_class: str | None = None

    def parameter(self, name: str) -> Parameter:
        """Look up a parameter. One that is not listed, as in a user's law, has no limits."""
        return self.parameters.get(name, Parameter((-np.inf, np.inf)))

    def __post_init__(self) -> None:
        unknown = self.parameters.keys() - signature(self.spectrum).parameters.keys()
        if unknown:
            raise TypeError(f"{self.spectrum.__name__} takes no argument {min(unknown)}")


def modified_blackbody(nu: Array, frequency: float, beta: Value, temperature: Value) -> Array:
    """Evaluate a modified blackbody, the law of thermal dust (Eq. 1).

        f = (nu / nu_0)^(beta + 1) (exp(x_0) - 1) / (exp(x) - 1),  x = h nu / k T

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    beta
        The spectral index of the opacity.
    temperature
        T, in K.

    Returns
    -------
    f
        The brightness temperature relative to that at nu_0, in the shape that the arguments
        broadcast to.
    """
    x = KELVIN_PER_GHZ * nu / temperature
    x0 = KELVIN_PER_GHZ * frequency / temperature
    return np.exp((beta + 1) * np.log(nu / frequency) + x0 - x) * np.expm1(-x0) / np.expm1(-x)


def power_law(nu: Array, frequency: float, beta: Value) -> Array:
    """Evaluate f = (nu / nu_0)^beta, the law of synchrotron and free-free emission.

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    beta
        The spectral index of the brightness temperature, which is 2 less than that of the flux
        density.

    Returns
    -------
    f
        The brightness temperature relative to that at nu_0.
    """
    return np.exp(beta * np.log(nu / frequency))  # This is twice as fast as NumPy's power.


def curved_power_law(
    nu: Array, frequency: float, beta: Value, curvature: Value, pivot: float, anchor: float = 0
) -> Array:
    """Evaluate a power law whose index runs with frequency (Eq. 2).

        f = (nu / nu_0)^beta exp(c ln(nu / pivot) ln(nu / anchor))

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    beta
        The spectral index of the brightness temperature.
    curvature
        c.
    pivot, anchor
        The two frequencies, in GHz, at which the curvature has no effect. An anchor of 0 stands for
        nu_0.

    Returns
    -------
    f
        The brightness temperature of a unit amplitude.
    """
    bend = curvature * np.log(nu / pivot) * np.log(nu / (anchor or frequency))
    return power_law(nu, frequency, beta) * np.exp(bend)


def steepening_power_law(
    nu: Array, frequency: float, beta: Value, steepening: Value, knee: float, pivot: float
) -> Array:
    """Evaluate a power law whose index runs with frequency only above a knee.

        f = (nu / nu_0)^(beta + steepening ln(nu / pivot))  for nu > knee

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    beta
        The spectral index of the brightness temperature below the knee.
    steepening
        The change in the index for each e-fold of frequency.
    knee, pivot
        Frequencies in GHz.

    Returns
    -------
    f
        The brightness temperature relative to that at nu_0.
    """
    return power_law(nu, frequency, beta + steepening * np.log(nu / pivot) * (nu > knee))


def cut_off_power_law(nu: Array, frequency: float, beta: Value, turnover: float) -> Array:
    """Evaluate a modified blackbody with k T = h `turnover`, which mimics spinning dust.

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    beta
        The index, as in `modified_blackbody`.
    turnover
        The scale of the exponential cut-off, in GHz.

    Returns
    -------
    f
        The brightness temperature relative to that at nu_0.
    """
    return modified_blackbody(nu, frequency, beta, KELVIN_PER_GHZ * turnover)


def spinning_dust(nu: Array, frequency: float, peak: Value, emissivity: Array) -> Array:
    """Evaluate a tabulated emissivity j, shifted in log frequency to a given peak.

        f = (nu_0 / nu)^2 j(s nu) / j(s nu_0),  s = 30 GHz / peak

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    peak
        The peak frequency in GHz.
    emissivity
        Frequencies in GHz and j, of shape (2, samples). j is zero outside the table.

    Returns
    -------
    f
        The brightness temperature relative to that at nu_0, or zero where j(s nu_0) is zero.
    """

    def shifted(at: Value) -> Array:
        return np.interp(at * EMISSIVITY_PEAK / peak, emissivity[0], emissivity[1], left=0, right=0)

    reference = shifted(frequency)
    return (frequency / nu) ** 2 * shifted(nu) / np.where(reference > 0, reference, np.inf)


def decorrelated_blackbody(
    nu: Array,
    frequency: float,
    beta: Value,
    temperature: Value,
    draws: Sequence[float],
    is_truncated: bool = False,
) -> Array:
    """Evaluate a modified blackbody times a `random_curve` that the whole sky shares.

    Parameters
    ----------
    nu, frequency, beta, temperature
        As in `modified_blackbody`.
    draws
        The random numbers from `curve_draws`.
    is_truncated
        Whether to replace negative values of the curve with zero.

    Returns
    -------
    f
        The brightness temperature relative to that at nu_0.
    """
    curve = random_curve(nu, frequency, draws)
    curve = np.maximum(curve, 0) if is_truncated else curve
    return modified_blackbody(nu, frequency, beta, temperature) * curve


def random_curve(nu: Array, frequency: float, draws: Sequence[float] | Array) -> Array:
    """Evaluate a Gaussian process in ln nu, conditioned to be 1 at nu_0.

        g = exp(-x^2 / 2) (1 + sum_k z_k x^k / sqrt(k!)),  x = ln(nu / nu_0) / 5

    Before the conditioning, its correlation between two frequencies is exp(-(x_1 - x_2)^2 / 2).

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    draws
        Standard normal numbers z_k, for k = 1, 2, and so on.

    Returns
    -------
    g
        The curve, with the shape of `nu`.
    """
    x = np.log(nu / frequency) / CORRELATION_LENGTH
    factorials = np.cumprod(np.arange(1.0, len(draws) + 1))
    series = np.polynomial.polynomial.polyval(x, [1, *(draws / np.sqrt(factorials))])
    return np.exp(-(x**2) / 2) * series


def curve_draws(random: np.random.Generator, frequency: float, is_truncated: bool) -> Array:
    """Draw the random numbers of a `random_curve`.

    Parameters
    ----------
    random
        The generator.
    frequency
        nu_0, in GHz.
    is_truncated
        Whether to draw again until the curve is positive from 10 to 3000 GHz.

    Returns
    -------
    draws
        Standard normal numbers of shape (`DRAWS`,).
    """
    while True:
        draws = random.standard_normal(DRAWS)
        if not is_truncated or random_curve(POSITIVE_GHZ, frequency, draws).min() > 0:
            return draws


def hensley_draine(nu: Array, frequency: float, log_u: Value, grains: Array) -> Array:
    """Evaluate the spectrum of grains that are heated by starlight (Hensley and Draine 2017).

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    log_u
        log10 of the intensity U of the starlight.
    grains
        A row of wavelengths in microns, followed by a row of I_nu for each value in `GRAIN_LOG_U`.

    Returns
    -------
    f
        The brightness temperature relative to that at nu_0.
    """
    spline = _grain_spline(np.asarray(grains, float).tobytes())

    def brightness(at: Value) -> Array:
        tabulated = np.maximum(at, LOWEST_GRAIN_GHZ)
        radiance = spline.ev(*np.broadcast_arrays(log_u, 1e-3 * LIGHT_SPEED / tabulated))
        return radiance / tabulated**2 * (at / tabulated) ** LOW_GRAIN_INDEX

    return brightness(nu) / brightness(frequency)


@lru_cache(maxsize=4)
def _grain_spline(table: bytes) -> Any:
    """Fit a spline to a table of grains. It is kept, since the fit is slower than a small map."""
    from scipy.interpolate import RectBivariateSpline  # slow to import

    grains = np.frombuffer(table).reshape(1 + len(GRAIN_LOG_U), -1)
    return RectBivariateSpline(GRAIN_LOG_U, grains[0], grains[1:])


def users_law(nu: Array, frequency: float, function: Callable[..., Array], **own: Value) -> Array:
    """Evaluate a function that the user has written, normalised to 1 at nu_0.

    Parameters
    ----------
    nu, frequency
        The frequencies to evaluate, and nu_0, in GHz.
    function
        `function(nu, **own)` gives the brightness in K_RJ, up to a constant factor.
    **own
        The parameters of that function.

    Returns
    -------
    f
        The brightness temperature relative to that at nu_0.

    Raises
    ------
    InputError
        If the function is zero at nu_0.
    """
    shape = np.broadcast_shapes(np.shape(nu), *map(np.shape, own.values()))

    def brightness(at: Array) -> Array:
        # It gets copies, since it may well change its arguments in place.
        return function(copy(at), **{name: copy(value) for name, value in own.items()})

    reference = brightness(np.array([frequency]))
    if not np.all(reference):
        raise InputError(f"your law is zero at the reference frequency of {frequency:g} GHz")
    return np.broadcast_to(brightness(nu) / reference, shape)


def thermal_sz(nu: Array, temperature: float = T_CMB) -> Array:
    """Evaluate the non-relativistic thermal Sunyaev-Zeldovich effect.

        Delta T_CMB = y T (x coth(x / 2) - 4),  x = h nu / k T

    Parameters
    ----------
    nu
        Frequencies in GHz.
    temperature
        T, the temperature of the CMB, in K.

    Returns
    -------
    f
        The brightness in uK_RJ for a Compton parameter y of 1.
    """
    x = KELVIN_PER_GHZ * nu / temperature
    return 1e6 * temperature * (x / np.tanh(x / 2) - 4) * rj_per_cmb(nu)


def tabulated(
    nu: Array, frequency: float, nodes: Sequence[float], extrapolation: Mapping[str, Any] | None
) -> Array:
    """Evaluate the weight of one map in a linear interpolation between maps.

    Parameters
    ----------
    nu
        Frequencies in GHz.
    frequency
        The frequency of this map, which is one of the nodes.
    nodes
        The frequencies of all the maps, in ascending order.
    extrapolation
        The name ("law") and the parameters of the law that the first and last maps follow outside
        the nodes. If it is None, there is no emission there.

    Returns
    -------
    weight
        The weight, with the shape of `nu`.
    """
    weight = np.interp(nu, nodes, np.equal(nodes, frequency))
    outside = (nu < nodes[0]) | (nu > nodes[-1])
    if extrapolation is None:
        return np.where(outside, 0, weight)
    parameters = {name: value for name, value in extrapolation.items() if name != "law"}
    beyond = LAWS[extrapolation["law"]].spectrum(nu, frequency, **parameters)
    return weight * np.where(outside, beyond, 1)


def line(nu: Array, frequency: float) -> Array:
    """Return zero, the continuum of a spectral line. `line_in_band` integrates the line itself."""
    return np.zeros_like(nu)


_BLACKBODY = {
    "beta": Parameter((0.3, 3.5), pysm_key="map_mbb_index"),
    "temperature": Parameter((5, 80), "K", pysm_key="map_mbb_temperature"),
}
_SYNCHROTRON_INDEX = Parameter((-5, 1), pysm_key="map_pl_index")
_CMB = Law(
    rj_per_cmb, unit="uK_CMB", needs=("amplitude",), allows=("frequency",), pysm_class="CMBMap"
)
# Keep this a literal with literal keys: `skyloom.engine.fingerprint` reads each entry separately.
LAWS = {
    "modified_blackbody": Law(
        modified_blackbody, _BLACKBODY, family="dust", pysm_class="ModifiedBlackBody"
    ),
    "decorrelated_blackbody": Law(
        decorrelated_blackbody, _BLACKBODY, is_signed=True, is_random=True, family="dust"
    ),
    "hensley_draine": Law(
        hensley_draine,
        {"log_u": Parameter((-3, 5))},
        needs=("amplitude", "frequency", "grains"),
        family="dust",
    ),
    "power_law": Law(
        power_law, {"beta": _SYNCHROTRON_INDEX}, family="synchrotron", pysm_class="PowerLaw"
    ),
    "curved_power_law": Law(
        curved_power_law,
        {
            "beta": _SYNCHROTRON_INDEX,
            "curvature": Parameter((-0.5, 0.5), pysm_key="spectral_curvature"),
        },
        allows=("pivot", "anchor"),
        family="synchrotron",
        pysm_class="CurvedPowerLaw",
    ),
    "spinning_dust": Law(
        spinning_dust,
        {"peak": Parameter((5, 100), "GHz", pysm_key="freq_peak")},
        needs=("amplitude", "frequency", "emissivity"),
        allows=("polarisation",),
        pysm_class="SpDust",
    ),
    "cmb": _CMB,
    "kinetic_sz": _CMB,
    "thermal_sz": Law(thermal_sz, unit="y", needs=("amplitude",), is_signed=True),
    "tabulated": Law(tabulated, needs=("maps",), allows=("extrapolation",)),
    "catalogue": Law(power_law, needs=("file",), allows=("frequency", "flux_cut")),
    "function": Law(users_law, allows=("parameters",), is_signed=True),
    "line": Law(line, unit="K km/s", needs=()),
    "steepening_power_law": Law(steepening_power_law, needs=()),
    "cut_off_power_law": Law(cut_off_power_law, needs=()),
}


def line_in_band(band: Bandpass, frequency: float) -> float:
    """Compute the band average of an infinitely narrow spectral line.

    Parameters
    ----------
    band
        The bandpass.
    frequency
        The frequency of the line in GHz.

    Returns
    -------
    brightness
        The band average in uK_RJ, for an integrated intensity of 1 uK_RJ km/s.

    Raises
    ------
    InputError
        If the band is a delta function at the frequency of the line.
    """
    if len(band.frequency) == 1 and band.frequency[0] == frequency:
        raise InputError(
            "the channel has zero bandwidth and lies exactly on the spectral line at "
            f"{frequency:g} GHz; give the channel a bandwidth"
        )
    return frequency / (LIGHT_SPEED / 1e3) * band.weight_per_ghz(frequency)


def band_mean(
    law: str,
    band: Bandpass,
    fixed: Mapping[str, Any],
    varying: Mapping[str, Array] | None = None,
) -> Array:
    """Average a law over a band by direct integration.

    Parameters
    ----------
    law
        The name of an entry in `LAWS`.
    band
        The bandpass.
    fixed
        Arguments of the law that are passed on unchanged.
    varying
        Arguments that are arrays, which must broadcast together.

    Returns
    -------
    mean
        The band average in uK_RJ of a unit amplitude, in float64, with the shape that `varying`
        broadcasts to.
    """
    if law == "line":
        return np.array(line_in_band(band, **fixed))
    columns = {name: np.asarray(value, float)[..., None] for name, value in (varying or {}).items()}
    nu = band.frequency[band.weights != 0]
    weights = band.weights[band.weights != 0]
    spectrum = LAWS[law].spectrum
    # A few samples at a time, so that memory does not grow with their number.
    means = (spectrum(nu[part], **fixed, **columns) @ weights[part] for part in chunks(len(nu), 16))
    return sum(means, np.zeros(()))
