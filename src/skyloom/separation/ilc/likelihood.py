"""The posterior of r, alone or with the amplitude A_f of a template of the foreground residual.

Equation numbers refer to the paper that `pipeline` cites. Spectra are C_ell in uK_CMB^2.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from skyloom.sphere.grid import Array

BUMPS = {"reionisation": (2, 10), "recombination": (11, np.inf)}  # first and last ell
R_MAX = 1.0
POINTS = 161  # along each axis of the posterior's grid
MARGIN = 0.075  # the fraction of the points that is kept on each side when the grid is refined
SCORING_ROUNDS = 10
SIGMAS = 10  # the half-width of the first grid, in standard deviations, if r is unbounded
PRIOR_SIGMAS = 4  # the same for ln A_f, in standard deviations of its prior
NEGLIGIBLE = 16.0  # the grid is refined to the region where ln L is within this of its peak
Ends = tuple[float, float]


class Parts(NamedTuple):
    """The outputs of an ILC's weights for each input, as a_lm or as spectra."""

    cleaned: Array
    """The cleaned data, which are the CMB plus the residual foregrounds and noise."""
    foreground: Array
    noise: Array
    template: Array
    """The residual of GNILC's foregrounds, which stands in for the unknown true residual."""
    template_noise: Array
    """The noise in the template."""

    def debiased(self) -> "Parts":
        """Subtract the spectrum of the template's noise from that of the template (Eq. 3.7)."""
        return self._replace(template=self.template - self.template_noise)


class LogNormal(NamedTuple):
    """A log-normal prior, with the standard deviation `log_sigma` in the natural logarithm."""

    median: float
    log_sigma: float

    @property
    def ends(self) -> Array:
        return self.median * np.exp(self.log_sigma * np.array([-PRIOR_SIGMAS, PRIOR_SIGMAS]))

    def log(self, value: Array) -> Array:
        """Return the logarithm of the density, up to a constant."""
        return -0.5 * (np.log(value / self.median) / self.log_sigma) ** 2 - np.log(value)


@dataclass(frozen=True)
class Likelihood:
    """The likelihood of r and A_f. Spectra are given at `ell`, which may be the centres of bins."""

    ell: Array
    modes: Array
    """The number of independent modes, which is f_sky (2 ell + 1) for a single multipole."""
    observed: Array
    known: Array
    """The sum of the lensing and the noise."""
    tensors: Array
    """The tensor spectrum for r = 1."""
    templates: Array
    """Equally probable spectra of the template, of shape (templates, multipoles)."""
    is_bounded: bool = True
    """Whether r and A_f have the paper's priors, which are flat from 0."""
    prior: LogNormal | None = None
    """The prior of A_f, if the parameters are not bounded and the user gives one."""

    @property
    def has_free_amplitude(self) -> bool:
        """Whether A_f has neither a bound nor a prior, so that `free_amplitude` must fit it."""
        return not (self.is_bounded or self.prior)

    def within(self, first: float, last: float) -> "Likelihood":
        """Restrict the likelihood to the multipoles from `first` to `last`."""
        kept = (first <= self.ell) & (self.ell <= last)
        arrays = {name: each for name, each in vars(self).items() if isinstance(each, np.ndarray)}
        spectra: dict[str, Any] = {name: each[..., kept] for name, each in arrays.items()}
        return replace(self, **spectra)

    def log(self, r: float, amplitude: Array) -> Array:
        """Evaluate the log likelihood (Eqs. 2.6 and 3.8), up to a constant.

            ln L = -sum_ell modes (x - ln x - 1) / 2
            x = observed / (known + r tensors + A_f template)

        L is summed over the templates. It is zero where a negative template makes the model
        negative.

        Parameters
        ----------
        r
            The tensor-to-scalar ratio.
        amplitude
            Values of A_f, of any shape.

        Returns
        -------
        Array
            ln L, with the shape of `amplitude`.
        """
        model = self.known + r * self.tensors + amplitude[..., None, None] * self.templates
        return np.logaddexp.reduce(self.log_of(model), axis=-1)

    def log_of(self, model: Array) -> Array:
        """Evaluate ln L for model spectra of shape (..., multipoles), and return shape (...)."""
        ratio = self.observed / np.where(model > 0, model, np.nan)
        value = -(ratio - np.log(ratio) - 1) @ self.modes / 2
        return np.where(np.isnan(value), -np.inf, value)

    def fitted(self, shapes: Array) -> tuple[Array, Array]:
        """Fit observed = known + sum_i a_i shapes_i, without bounds, by Fisher scoring.

        Parameters
        ----------
        shapes
            The spectra to fit, of shape (shapes, multipoles).

        Returns
        -------
        amplitudes, errors
            The best a_i and their standard deviations, each of shape (shapes,).
        """
        model = np.maximum(self.known, self.observed)
        for _ in range(SCORING_ROUNDS):
            weighted = shapes * self.modes / (2 * model**2)
            covariance = np.linalg.inv(weighted @ shapes.T)
            best = covariance @ weighted @ (self.observed - self.known)
            model = (model + np.maximum(self.known + best @ shapes, 0.3 * self.known)) / 2
        return best, np.sqrt(np.diag(covariance))


class Constraint(NamedTuple):
    """The 16%, 50% and 84% quantiles of r, and its upper limit."""

    low: float
    median: float
    high: float
    upper_68: float
    """The 68% upper limit if r cannot be negative."""

    @classmethod
    def from_cumulative(cls, r: Array, mass: Array) -> "Constraint":
        """Summarise a distribution that has the fraction `mass` below each value of `r`."""
        negative = np.interp(0, r, mass)
        low, median, high, upper = np.interp([0.16, 0.5, 0.84, 0.68 + 0.32 * negative], mass, r)
        return cls(low, median, high, max(upper, 0))

    @property
    def sigma(self) -> float:
        return (self.high - self.low) / 2


@dataclass(frozen=True)
class Posterior:
    """The joint posterior on a grid. Without a template, the only amplitude is 0."""

    r: Array
    amplitude: Array
    density: Array
    """Of shape (r, amplitude), with a peak of 1."""

    @property
    def best_amplitude(self) -> float:
        """A_f at the peak."""
        return float(self.amplitude[self.density.max(axis=0).argmax()])

    def marginal(self) -> Array:
        """Return the marginal posterior of r, with a peak of 1."""
        marginal = np.trapezoid(self.density) if len(self.amplitude) > 1 else self.density[:, 0]
        return marginal / marginal.max()

    def constraint(self) -> Constraint:
        """Summarise the marginal posterior of r."""
        marginal = self.marginal()
        mass = np.r_[0, np.cumsum(marginal[1:] + marginal[:-1])]
        return Constraint.from_cumulative(self.r, mass / mass[-1])

    def cropped(self, level: float) -> "Posterior":
        """Return the smallest part of the grid that holds every density above `level`."""
        row, column = np.nonzero(self.density > level)
        rows = slice(row.min(), row.max() + 1)
        columns = slice(column.min(), column.max() + 1)
        return Posterior(self.r[rows], self.amplitude[columns], self.density[rows, columns])

    def excludes_zero(self) -> bool:
        """Return whether r = 0 lies below the 68% region of highest density."""
        marginal = self.marginal()
        at_zero = np.interp(0, self.r, marginal)
        is_outside = marginal[marginal > at_zero].sum() > 0.68 * marginal.sum()
        return bool(is_outside and self.r[marginal.argmax()] > 0)


def papers_likelihood(ell: Array, fsky: float, spectra: Parts, cmb: Array) -> Likelihood:
    """Build the likelihood of Eq. 3.8, which takes the mean template as exact.

    Parameters
    ----------
    ell
        The multipoles that are fitted.
    fsky
        The fraction of the sky that the mask keeps.
    spectra
        The mean spectra of the simulations at `ell`, with the template de-biased.
    cmb
        The lensing spectrum and the tensor spectrum for r = 1, of shape (2, multipoles).
    """
    lensing, tensors = cmb
    templates = spectra.template[None]
    modes = fsky * (2 * ell + 1)
    return Likelihood(ell, modes, spectra.cleaned, lensing + spectra.noise, tensors, templates)


def posterior(likelihood: Likelihood, marginalise: bool, points: int = POINTS) -> Posterior:
    """Evaluate the posterior on a grid, which is refined until neither axis would halve.

    Parameters
    ----------
    likelihood
        The likelihood. To be marginalised, it must be bounded or have a prior.
    marginalise
        Whether A_f is free. Otherwise it is held at 0.
    points
        The number of points along each axis.
    """
    marginalise = marginalise and bool(likelihood.templates.any())
    r_ends, amplitude_ends = _first_ends(likelihood, marginalise)
    r = np.linspace(*r_ends, points)
    amplitude = np.linspace(*amplitude_ends, points if marginalise else 1)
    while True:
        log = np.array([likelihood.log(value, amplitude) for value in r])
        if marginalise and likelihood.prior:
            log += likelihood.prior.log(amplitude)
        rows, columns = np.nonzero(log > log.max() - NEGLIGIBLE)
        closer_r = _around(r, rows)
        closer_amplitude = _around(amplitude, columns)
        if np.ptp(closer_r) >= np.ptp(r) / 2 and np.ptp(closer_amplitude) >= np.ptp(amplitude) / 2:
            return Posterior(r, amplitude, np.exp(log - log.max()))
        r = closer_r
        amplitude = closer_amplitude


def _first_ends(likelihood: Likelihood, marginalise: bool) -> tuple[Ends, Ends]:
    """Return the ranges of r and of A_f for the first grid."""
    template = np.abs(likelihood.templates).mean(axis=0)
    if likelihood.is_bounded:
        fraction = np.average(template / likelihood.observed, weights=likelihood.modes)
        # At the start, the template alone may be a hundred times the data.
        return (0, R_MAX), (0, 100 / fraction if marginalise else 0)
    least, most = likelihood.prior.ends if marginalise and likelihood.prior else (0, 0)
    ends = []
    for amplitude, side in ((most, -1), (least, 1)):
        with_residual = replace(likelihood, known=likelihood.known + amplitude * template)
        (r,), (sigma,) = with_residual.fitted(likelihood.tensors[None])
        ends.append(r + side * SIGMAS * sigma)
    return (ends[0], ends[1]), (least, most)


def _around(axis: Array, indices: Array) -> Array:
    """Make a finer axis that spans these indices of the old one, with a margin."""
    margin = round(MARGIN * len(axis))
    first, last = np.clip([indices.min() - margin, indices.max() + margin], 0, len(axis) - 1)
    return np.linspace(axis[first], axis[last], len(axis))
