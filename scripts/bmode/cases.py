"""The fits of r for one design, sky, method and mask, and the tests of whether each is valid."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from skyloom.separation.ilc.likelihood import BUMPS, POINTS, Likelihood, Posterior, posterior
from skyloom.sphere.grid import Array

if TYPE_CHECKING:
    from skyloom.separation.ilc.free_amplitude import Profile

METHODS = {"nilc": "NILC", "mcnilc": "MC-NILC"}
FAINTEST_DRAWN = 1e-3  # relative to the posterior's peak
COARSE_POINTS = 41  # along each axis, for a posterior that is one among many
MOST_BIAS = 1.0  # in errors of one sky
MONTE_CARLO_SIGMAS = 3.0  # by which the mean of a few simulations may miss by chance
MOST_SHIFT = 2.0  # of an observed sky's plain r from its r with the template, in errors of that


class Fit:
    """A constraint on r, without the template or with its amplitude fitted."""

    def __init__(self, likelihood: Likelihood, marginalised: bool) -> None:
        self.likelihood = likelihood
        self.marginalised = marginalised
        self.found = self._solve(likelihood, POINTS)
        self.constraint = self.found.constraint()
        self.faults: list[str] = []
        """The reasons why it is not valid."""
        self.bias_r: float | None = None
        """The error in r that the foreground residual causes, with no scatter of CMB or noise."""
        self.monte_carlo_error: float | None = None
        """The error of the median that is due to the finite number of simulations."""
        self.scatter: float | None = None
        """The standard deviation of the medians of single simulations."""
        self.coverage: float | None = None
        """The fraction of single simulations whose central 68% interval holds the input."""

    @cached_property
    def drawn(self) -> Posterior:
        """The part of the distribution of r and A_f that a figure shows."""
        return self.found.cropped(FAINTEST_DRAWN)

    def judge_simulated(self, noise_free: Likelihood, r_in: float, simulations: int) -> None:
        """Record the bias, and a fault if it or the mean of the simulations misses the input."""
        sigma = self.constraint.sigma
        same_bins = noise_free.within(*self.likelihood.ell[[0, -1]])
        unbiased = r_in
        if not self.marginalised:
            # A posterior is skewed, so its median is above the input even with no foregrounds.
            clean = replace(same_bins, observed=same_bins.known + r_in * same_bins.tensors)
            unbiased = self._solve(clean).constraint().median
        self.bias_r = float(self._solve(same_bins).constraint().median - unbiased)
        # The mean also shows what the bias leaves out, such as systematics that act on the CMB.
        allowed = max(MOST_BIAS, MONTE_CARLO_SIGMAS / np.sqrt(simulations))
        if abs(self.constraint.median - r_in) > allowed * sigma:
            self.faults.append(f"the recovered value is {self.text()}")
        elif abs(self.bias_r) > MOST_BIAS * sigma:
            self.faults.append(
                f"the foreground residual biases r by {self.bias_r / sigma:.1f} sigma"
            )

    def judge_observed(self) -> None:
        """Record a fault if the best fit does not describe the cleaned spectrum."""
        from skyloom.separation.ilc.goodness import misfit

        if isinstance(self.found, Posterior):
            residual = self.found.best_amplitude * self.likelihood.templates.mean(axis=0)
        else:
            residual = self.found.residual
        self.faults += misfit(self.likelihood, residual)

    def add_coverage(self, singles: Sequence[Likelihood], r_in: float) -> None:
        """Fit each simulation alone, and record the `scatter` and the `coverage`."""
        found = [self._solve(each).constraint() for each in singles]
        self.scatter = float(np.std([each.median for each in found], ddof=1))
        self.coverage = float(np.mean([each.low < r_in < each.high for each in found]))

    def add_monte_carlo_error(self, means: Sequence[Likelihood]) -> None:
        """Record the scatter of r among spectra that scatter as the simulations' mean does."""
        medians = [self._solve(each).constraint().median for each in means]
        self.monte_carlo_error = float(np.std(medians, ddof=1))

    def rounded(self, value: float | None) -> str:
        """Write a value of r to the second digit of this fit's error."""
        decimals = max(1 - int(np.floor(np.log10(self.constraint.sigma))), 0)
        return "" if value is None else f"{value:z.{decimals}f}"

    def text(self) -> str:
        """Write r and its error."""
        return f"{self.rounded(self.constraint.median)} ± {self.rounded(self.constraint.sigma)}"

    def row(self) -> dict[str, Any]:
        """Return its cells of a table of results."""
        derived = {"sigma": self.constraint.sigma, "valid": not self.faults}
        return vars(self) | self.constraint._asdict() | derived

    def _solve(self, likelihood: Likelihood, points: int = COARSE_POINTS) -> "Posterior | Profile":
        from skyloom.separation.ilc.free_amplitude import profile  # scipy is slow to import

        # GNILC may find no foregrounds in a single simulation, whose template is then zero.
        if self.marginalised and likelihood.has_free_amplitude and likelihood.templates.any():
            return profile(likelihood)
        return posterior(likelihood, self.marginalised, points)


@dataclass
class Case:
    """One design's view of one sky at one r, cleaned by one method and seen through one mask."""

    design: str
    sky: str
    r_in: float | None
    """The input r, or None for an observed sky."""
    method: str
    fsky: float
    ell: Array
    spectra: dict[str, Array]
    """The mean C_ell of each part that is known, in uK_CMB^2, with the template de-biased."""
    no_template: str | None = None
    """The reason why it has no template."""
    fits: list[Fit] = field(default_factory=list)
    """The fit of all the multipoles without the template, and then any fit with it."""
    bumps: dict[str, list[Fit]] = field(default_factory=dict)
    """The same for each bump alone."""

    def fit(self, likelihood: Likelihood) -> None:
        """Fill in `fits` and `bumps`."""
        self.fits = self._fits(likelihood)
        for bump, multipoles in BUMPS.items():
            alone = likelihood.within(*multipoles)
            if len(alone.ell):
                self.bumps[bump] = self._fits(alone)

    def judge_observed(self, noise_faults: list[str]) -> None:
        """Test each fit of an observed sky, whose input is not known."""
        for fit in self.fits:
            fit.faults += noise_faults
            fit.judge_observed()
        # Maps that no model fits cannot be believed in either bump.
        of_maps = self.fits[-1].faults
        for fit in chain(*self.bumps.values()):
            fit.faults += of_maps
        for fits in (self.fits, *self.bumps.values()):
            plain = fits[0]
            best = fits[-1].constraint
            if abs(plain.constraint.median - best.median) > MOST_SHIFT * best.sigma:
                plain.faults.append("r changes significantly when the template is fitted")

    def _fits(self, likelihood: Likelihood) -> list[Fit]:
        # One bin cannot give both r and a free amplitude.
        is_degenerate = likelihood.has_free_amplitude and len(likelihood.ell) < 2
        choices = (False,) if self.no_template or is_degenerate else (False, True)
        return [Fit(likelihood, each) for each in choices]
