"""Bandpasses: the response of a detector as a function of frequency."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from skyloom.emission.units import UK_RJ, Unit, as_unit
from skyloom.errors import InputError
from skyloom.sphere.grid import Array

TOP_HAT_SAMPLES = 10
FREQUENCY_LIMITS = (0.01, 10_000.0)


class Quantity(Protocol):
    """An astropy Quantity. Naming astropy's own class would make every import slower."""

    @property
    def unit(self) -> Any: ...

    def to_value(self, unit: Any) -> Any: ...


def in_gigahertz(frequency: Any) -> Array:
    """Convert frequencies to an array in GHz. Numbers with no astropy unit are in GHz."""
    if isinstance(frequency, list | tuple):
        return np.array([in_gigahertz(each) for each in frequency])
    if getattr(frequency, "unit", None) is None:
        return np.asarray(frequency, float)
    if not frequency.unit.is_equivalent("GHz"):
        raise InputError(f"a frequency cannot be in '{frequency.unit}'; convert it to GHz")
    return np.asarray(frequency.to("GHz").value, float)


@dataclass(frozen=True, eq=False)
class Bandpass:
    """The response g(nu) of a detector to spectral radiance.

    The band average of a Rayleigh-Jeans brightness temperature T is

        <T> = int g(nu) nu^2 T(nu) dnu / int g(nu) nu^2 dnu

    Integrals use the trapezoidal rule on the given samples, including any that are zero or
    negative. A band of one sample is a delta function. Use `from_samples` or `top_hat` to make a
    band with its inputs checked.

    Attributes
    ----------
    frequency
        The frequencies of the samples in GHz, in ascending order, of shape (samples,).
    response
        g at each sample, with any normalisation.
    iras_frequency
        If this is set, a radiance is quoted at this frequency in GHz for a source of constant nu
        I_nu, as Planck's are. Otherwise it is quoted for a source of constant I_nu.

    Examples
    --------
    >>> print(f"{Bandpass.top_hat(150, 40).centre:.1f}")
    150.0
    >>> band = Bandpass.from_samples([130, 150, 170] * u.GHz, [0.5, 1, 0.5])
    """

    frequency: Array
    response: Array
    iras_frequency: float | None = None

    @classmethod
    def from_samples(
        cls, frequency: ArrayLike | Quantity, response: ArrayLike, rayleigh_jeans: bool = False
    ) -> Self:
        """Make a band from samples of its response, in any order.

        Parameters
        ----------
        frequency
            Frequencies of shape (samples,), in GHz or with an astropy unit.
        response
            The response at each frequency, with any normalisation.
        rayleigh_jeans
            Whether the response is to brightness temperature rather than to radiance. If so, it is
            divided by nu^2.

        Returns
        -------
        band
            The band, with its samples sorted and duplicates dropped.

        Raises
        ------
        InputError
            If the samples are not finite, conflict with one another, have no positive weight, or
            are centred outside 0.01 to 10,000 GHz.

        Examples
        --------
        >>> Bandpass.from_samples([170, 150, 130], [0.5, 1, 0.5]).frequency
        array([130., 150., 170.])
        """
        frequency = in_gigahertz(frequency)
        response = np.asarray(response, float)
        if frequency.ndim != 1 or frequency.shape != response.shape:
            raise InputError("a bandpass needs a list of frequencies, and one weight for each")
        if not (len(frequency) and np.isfinite(frequency).all() and np.isfinite(response).all()):
            raise InputError("the bandpass is empty, or holds values that are not finite")
        # Measured bands often start from a sample at zero frequency, which has no weight.
        keep = (frequency != 0) | (len(frequency) == 1)
        frequency, response = _ascending(frequency[keep], response[keep])
        if frequency[0] <= 0:
            raise InputError(f"the band reaches down to {frequency[0]:g} GHz; it must be above 0")
        band = cls(frequency, response / frequency**2 if rayleigh_jeans else response)
        if not band._weighted.sum() > 0:
            raise InputError("the integral of the bandpass is zero or negative")
        if not FREQUENCY_LIMITS[0] <= band.centre <= FREQUENCY_LIMITS[1]:
            raise InputError(
                f"the band is centred on {band.centre:g} GHz, outside {FREQUENCY_LIMITS[0]:g} to "
                f"{FREQUENCY_LIMITS[1]:g} GHz; frequencies without a unit are read as GHz"
            )
        return band

    @classmethod
    def top_hat(
        cls, centre: float | Quantity, width: float | Quantity = 0, rayleigh_jeans: bool = False
    ) -> Self:
        """Make a flat band of ten evenly spaced samples, which include both edges.

        Parameters
        ----------
        centre, width
            The centre and the full width, in GHz or with an astropy unit. A width of zero gives a
            delta function.
        rayleigh_jeans
            Whether the response is flat in brightness temperature rather than in radiance.

        Returns
        -------
        band
            The band.

        Examples
        --------
        >>> Bandpass.top_hat(150, 40).frequency[[0, -1]]
        array([130., 170.])
        """
        middle = in_gigahertz(centre)
        span = in_gigahertz(width)
        if middle.size != 1 or span.size != 1:
            raise InputError("a top-hat has one centre and one width; see Bandpass.from_samples")
        frequency = middle + span * np.linspace(-0.5, 0.5, TOP_HAT_SAMPLES if span else 1)
        return cls.from_samples(frequency, np.ones_like(frequency), rayleigh_jeans)

    @cached_property
    def _weighted(self) -> Array:
        if len(self.frequency) == 1:
            return self.response * self.frequency**2
        padded = np.pad(self.frequency, 1, mode="edge")
        return (padded[2:] - padded[:-2]) / 2 * self.response * self.frequency**2

    @cached_property
    def weights(self) -> Array:
        """The weight of each sample. The band average of a spectrum in uK_RJ is `T @ weights`."""
        return self._weighted / self._weighted.sum()

    @cached_property
    def centre(self) -> float:
        """The mean frequency in GHz, weighted by the absolute value of the response."""
        return float(np.average(self.frequency, weights=np.abs(self._weighted) / self.frequency**2))

    def shifted(self, gigahertz: float) -> "Bandpass":
        """Return the band shifted in frequency, without any samples that fall below zero."""
        if not gigahertz:
            return self
        if abs(gigahertz) > self.centre / 2:
            raise InputError(
                f"a band at {self.centre:.4g} GHz cannot be shifted by {gigahertz:g} GHz; the "
                "limit is half its centre frequency"
            )
        frequency = self.frequency + gigahertz
        return Bandpass(frequency[frequency > 0], self.response[frequency > 0], self.iras_frequency)

    def weight_per_ghz(self, nu: float) -> float:
        """Return the weight per GHz of a narrow line at `nu` GHz. It is zero outside the band."""
        density = self.response * self.frequency**2 / self._weighted.sum()
        return float(np.interp(nu, self.frequency, density, left=0, right=0))

    def conversion(self, target: Unit | str, source: Unit | str = UK_RJ) -> float:
        """Compute the factor that converts a band-averaged brightness from one unit to another.

        Each unit is defined by the band's response to its `reference_spectrum`.

        Parameters
        ----------
        target, source
            The units to convert to and from, as names such as "uK_CMB", "K_RJ" or "MJy/sr".

        Returns
        -------
        factor
            The number by which to multiply a map in `source`.

        Examples
        --------
        >>> print(f"{Bandpass.top_hat(150).conversion('uK_CMB', 'uK_RJ'):.2f}")
        1.73
        """
        return self._mean_in_rj(as_unit(source)) / self._mean_in_rj(as_unit(target))

    def reference_spectrum(self, unit: Unit) -> str:
        """Name the spectrum on which this band is calibrated when its maps are in `unit`."""
        if unit.kind == "Jy/sr":
            return "constant nu I_nu" if self.iras_frequency else "constant I_nu"
        return "CMB" if unit.kind == "K_CMB" else "constant T_RJ"

    def _mean_in_rj(self, unit: Unit) -> float:
        spectrum = unit.in_rj(self.frequency)
        if unit.kind == "Jy/sr" and self.iras_frequency:
            spectrum = spectrum * self.iras_frequency / self.frequency
        return float(spectrum @ self.weights)


def _ascending(frequency: Array, response: Array) -> tuple[Array, Array]:
    """Sort the samples, and drop those that are given twice.

    Two consecutive rows may have different weights at the same frequency. This is a step in the
    band, as at the edge of a top-hat, or where single precision has merged two of HFI's
    wavenumbers.
    """
    if (np.diff(frequency) > 0).all():
        return frequency, response
    _, rows = np.unique(np.c_[frequency, response], axis=0, return_index=True)
    rows = np.sort(rows) if frequency[:1] <= frequency[-1:] else np.sort(rows)[::-1]
    order = np.argsort(frequency[rows], kind="stable")
    frequency = frequency[rows[order]]
    repeated = frequency[1:][(np.diff(frequency) == 0) & (np.diff(order) != 1)]
    if repeated.size or (len(frequency) > 1 and not np.ptp(frequency)):
        at = repeated[0] if repeated.size else frequency[0]
        raise InputError(f"the bandpass has two different weights at {at:g} GHz")
    return frequency, response[rows[order]]
