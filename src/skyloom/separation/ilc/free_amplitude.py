"""The maximum-likelihood r, with no prior or bound on the amplitude A_f of the template.

A flat prior on A_f would not do: where the template's shape is uncertain, the volume of that prior
moves the posterior of r. The maximum of the likelihood has no such shift.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from skyloom.separation.ilc.likelihood import Constraint, Likelihood, Posterior
from skyloom.sphere.grid import Array

# The columns of an array of parameters.
R = 0
AMPLITUDE = 1
TILT = 2
# The profile's distances from the best r, in Fisher errors. They reach far, for the long tails.
OFFSETS = np.sinh(0.15 * np.arange(-30, 31))
STEP_LENGTHS = np.r_[0, 0.5 ** np.arange(7)]  # the fractions of each step that are tried
MOST_STEPS = 50
CONVERGED = 1e-6  # in chi-squared
DRAWN_POINTS = 101
DRAWN_TILTS = np.linspace(-4, 4, 25)


class TiltedModel:
    """The model C_ell = known + r tensors + A_f template (ell / ell_0)^(tilt sigma).

    The template is the geometric mean of the likelihood's `templates`, and sigma is the standard
    deviation of their slopes. The tilt therefore has a Gaussian prior of unit width. Arrays of
    parameters have the shape (..., 3), and hold r, A_f and the tilt.
    """

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        x = np.log(likelihood.ell) - np.log(likelihood.ell).mean()
        log_templates = np.log(likelihood.templates)
        slopes = log_templates @ x / (x @ x)
        self.template = np.exp(log_templates.mean(axis=0))
        self.log_change_per_tilt = slopes.std() * x

    def shape(self, parameters: Array) -> Array:
        """Return the tilted template for A_f = 1, of shape (..., multipoles)."""
        return self.template * np.exp(parameters[..., TILT, None] * self.log_change_per_tilt)

    def residual(self, parameters: Array) -> Array:
        """Return the spectrum of the foreground residual, of shape (..., multipoles)."""
        return parameters[..., AMPLITUDE, None] * self.shape(parameters)

    def spectrum(self, parameters: Array) -> Array:
        """Return the whole model, of shape (..., multipoles)."""
        tensors = parameters[..., R, None] * self.likelihood.tensors
        return self.likelihood.known + tensors + self.residual(parameters)

    def chi_squared(self, parameters: Array) -> Array:
        """Return -2 ln L with the prior of the tilt, of shape (...)."""
        with np.errstate(all="ignore"):  # a step that is only tried may overflow
            log = self.likelihood.log_of(self.spectrum(parameters))
        return parameters[..., TILT] ** 2 - 2 * log

    def fisher_and_score(self, parameters: Array) -> tuple[Array, Array]:
        """Return the Fisher matrix and the gradient of ln L: (..., 3, 3) and (..., 3)."""
        likelihood = self.likelihood
        model = self.spectrum(parameters)
        by_r = np.broadcast_to(likelihood.tensors, model.shape)
        by_tilt = self.residual(parameters) * self.log_change_per_tilt
        derivatives = np.stack([by_r, self.shape(parameters), by_tilt], axis=-2)
        weighted = derivatives * (likelihood.modes / (2 * model**2))[..., None, :]
        fisher = weighted @ derivatives.swapaxes(-1, -2)
        score = (weighted * (likelihood.observed - model)[..., None, :]).sum(axis=-1)
        fisher[..., TILT, TILT] += 1
        score[..., TILT] -= parameters[..., TILT]
        return fisher, score

    def best_fits(self, r: Array, free: list[int]) -> Array:
        """Start from each value of `r`, and fit the `free` parameters and the tilt: (r, 3)."""
        likelihood = self.likelihood
        # This amplitude makes the model positive everywhere, whatever r is.
        excess = likelihood.observed - likelihood.known - np.outer(r, likelihood.tensors)
        amplitude = (excess / self.template).max(axis=1)
        start = np.column_stack([r, amplitude, np.zeros_like(r)])
        # The tilt is freed last, or it could turn the template into a copy of the tensors.
        return self.climb(self.climb(start, free), [*free, TILT])

    def climb(self, parameters: Array, free: list[int]) -> Array:
        """Fit the `free` columns of each row by Fisher scoring, with the best length of step."""
        rows = np.arange(len(parameters))
        for _ in range(MOST_STEPS):
            fisher, score = self.fisher_and_score(parameters)
            step = np.zeros_like(parameters)
            solved = np.linalg.solve(fisher[:, free][..., free], score[:, free, None])
            step[:, free] = solved[..., 0]
            tried = parameters + STEP_LENGTHS[:, None, None] * step
            chi_squared = self.chi_squared(tried)
            parameters = tried[chi_squared.argmin(axis=0), rows]
            if (chi_squared[0] - chi_squared.min(axis=0)).max() < CONVERGED:
                break
        return parameters


@dataclass(frozen=True)
class ProfileGrid(Posterior):
    """A likelihood on a grid, which is maximised over A_f where a posterior is integrated."""

    maximised: Array

    def marginal(self) -> Array:
        """Return the profile likelihood of r, with a peak of 1."""
        return self.maximised


@dataclass(frozen=True)
class Profile:
    """The likelihood of r, maximised at each r over A_f and the tilt."""

    model: TiltedModel
    best: Array
    """The best r, A_f and tilt."""
    parameters: Array
    """Rising values of r, each with its best A_f and tilt, of shape (points, 3)."""
    sigmas: Array
    """At each of those, the square root of the rise in chi-squared. It is negative below `best`."""

    @property
    def residual(self) -> Array:
        """The best-fitting spectrum of the foreground residual."""
        return self.model.residual(self.best)

    def constraint(self) -> Constraint:
        """Return the best r as the median, and the interval in which chi-squared rises by 1."""
        return Constraint.from_cumulative(self.parameters[:, R], ndtr(self.sigmas))

    def excludes_zero(self) -> bool:
        """Return whether r = 0 lies below the 68% interval."""
        return bool(self.constraint().low > 0)

    def cropped(self, level: float) -> ProfileGrid:
        """Evaluate the likelihood on a grid of r and A_f, about where it exceeds `level`."""
        reach = np.sqrt(-2 * np.log(level))
        r_ends = np.interp([-reach, reach], self.sigmas, self.parameters[:, R])
        amplitudes = np.interp(r_ends, self.parameters[:, R], self.parameters[:, AMPLITUDE])
        fisher, _ = self.model.fisher_and_score(self.best)
        margin = reach / np.sqrt(fisher[AMPLITUDE, AMPLITUDE])
        r = np.linspace(r_ends[0], r_ends[1], DRAWN_POINTS)
        amplitude = np.linspace(amplitudes.min() - margin, amplitudes.max() + margin, DRAWN_POINTS)
        grid = np.stack(np.meshgrid(r, amplitude, DRAWN_TILTS, indexing="ij"), axis=-1)
        chi_squared = np.array([self.model.chi_squared(row).min(axis=-1) for row in grid])
        density = np.exp((chi_squared.min() - chi_squared) / 2)
        sigmas = np.interp(r, self.parameters[:, R], self.sigmas)
        return ProfileGrid(r, amplitude, density, np.exp(-(sigmas**2) / 2))


def profile(likelihood: Likelihood) -> Profile:
    """Find the best r and its profile likelihood, with r and A_f free to take either sign.

    Parameters
    ----------
    likelihood
        A likelihood of two bins or more, whose templates are positive.
    """
    model = TiltedModel(likelihood)
    (best,) = model.best_fits(np.zeros(1), [R, AMPLITUDE])
    parameters = _scan(model, best)
    chi_squared = model.chi_squared(parameters)
    if chi_squared.min() < model.chi_squared(best) - CONVERGED:
        # With few modes the likelihood can have two peaks, and the fit has found the lower one.
        (best,) = model.climb(parameters[[chi_squared.argmin()]], [R, AMPLITUDE, TILT])
        parameters = _scan(model, best)
        chi_squared = model.chi_squared(parameters)

    distance = np.sqrt(np.maximum(chi_squared - model.chi_squared(best), 0))
    # An interval reaches to the outermost r that is within its distance, across any valley.
    below = np.minimum.accumulate(distance[OFFSETS < 0])
    above = np.minimum.accumulate(distance[OFFSETS > 0][::-1])[::-1]
    return Profile(model, best, parameters, np.r_[-below, 0, above])


def _scan(model: TiltedModel, best: Array) -> Array:
    """Fit A_f and the tilt at values of r on both sides of the best."""
    fisher, _ = model.fisher_and_score(best)
    error = np.sqrt(np.linalg.inv(fisher)[R, R])
    return model.best_fits(best[R] + error * OFFSETS, [AMPLITUDE])
