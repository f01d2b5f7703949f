"""Catalogues of point sources, and their fluxes in a band."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from skyloom.sphere.grid import Array, chunks
from skyloom.sphere.points import Points

SOURCES_AT_ONCE = 1024


class FluxWeights(NamedTuple):
    """Weights that give the band-averaged flux of a source as sum(weights * S(frequency)).

    Attributes
    ----------
    frequency
        Frequencies in GHz, of shape (samples,).
    weights
        The weight of the flux density S, in Jy, at each frequency.
    """

    frequency: Array
    weights: Array


@dataclass(frozen=True)
class Sources:
    """Point sources, each with its own spectra of intensity and polarisation.

    The flux density in Jy at nu GHz is

        S = max(0, polynomial(ln nu)) nu^index

    Attributes
    ----------
    points
        The positions and polarisation angles, in Galactic coordinates.
    index
        The spectral index of each source, of shape (sources,).
    polynomials
        The coefficients for I and for P, highest power first, of shape (2, terms, sources).
    """

    points: Points
    index: Array
    polynomials: Array

    @classmethod
    def power_laws(
        cls, points: Points, frequency: float, flux: Array, index: Array, fraction: Array
    ) -> Self:
        """Make sources with S = flux (nu / frequency)^index.

        Parameters
        ----------
        points
            The positions and polarisation angles, in Galactic coordinates.
        frequency
            The reference frequency in GHz.
        flux, index, fraction
            The flux density in Jy, the spectral index and the polarisation fraction, each of shape
            (sources,).

        Returns
        -------
        sources
            The catalogue.
        """
        at_1_ghz = flux / frequency**index
        return cls(points, index, np.array([[at_1_ghz], [fraction * at_1_ghz]]))

    @classmethod
    def from_rows(cls, rows: Array) -> Self:
        """Unpack the array that `as_rows` makes."""
        points, index, polynomials = np.split(rows, [3, 4])
        terms = len(polynomials) // 2
        return cls(Points(*points), index[0], polynomials.reshape(2, terms, rows.shape[1]))

    def as_rows(self) -> Array:
        """Pack the catalogue into one array of shape (4 + 2 terms, sources)."""
        return np.vstack([*self.points, self.index, *self.polynomials])

    def __len__(self) -> int:
        return len(self.index)

    def flux_at(self, frequency: float) -> Array:
        """Return I and P in Jy at a frequency in GHz, of shape (2, sources)."""
        return self.in_band(FluxWeights(np.array([frequency]), np.ones(1)))

    def in_band(self, band: FluxWeights) -> Array:
        """Integrate the spectrum of every source over a band.

        Parameters
        ----------
        band
            The weights of the band.

        Returns
        -------
        flux
            I and P, of shape (2, sources), in Jy times the unit of the weights.
        """
        has_weight = np.abs(band.weights) > 1e-14 * np.abs(band.weights).max()
        log_nu = np.log(band.frequency[has_weight])
        powers = np.vander(log_nu, self.polynomials.shape[1])
        has_indices = self.index.any()
        fluxes = np.empty((2, len(self)))
        for part in chunks(len(self), SOURCES_AT_ONCE):
            spectra = np.maximum(powers @ self.polynomials[..., part], 0)
            if has_indices:
                spectra *= np.exp(np.outer(log_nu, self.index[part]))
            fluxes[:, part] = band.weights[has_weight] @ spectra
        return fluxes
