"""The constraints on r and the mean spectra, as tables and as a section of the report."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from skyloom.instrument.channel import Beam
from skyloom.scripts import Cost, Job, Spec, StoredArray
from skyloom.scripts.bmode.cases import METHODS, Case
from skyloom.scripts.bmode.cleaning import Cleaning
from skyloom.scripts.bmode.stored_sky import StoredSky
from skyloom.scripts.provenance import write_results
from skyloom.separation.ilc.likelihood import LogNormal, Parts, papers_likelihood
from skyloom.separation.ilc.masking import coupling
from skyloom.separation.ilc.measurement import LEAST_SIGNAL_TO_NOISE, Bins, Measurement
from skyloom.separation.ilc.simulation import B
from skyloom.sphere.grid import Array

TEMPLATE_CHANNELS = 4  # two modes of foregrounds, the CMB, and one in which to see the residual
MOST_RESAMPLED = 30  # simulations, which give the Monte Carlo error to 13%
NOISE_DRAWS = 30  # against which the noise of an observed sky is tested
# Indices into the spectra of a simulation, which are its `Parts` and then the ILC bias.
NOISE = Parts._fields.index("noise")
TEMPLATE_NOISE = Parts._fields.index("template_noise")
LOST = len(Parts._fields)
CASE_COLUMNS = ("method", "sky", "fsky", "r_in")
FIT_COLUMNS = ("marginalised", "median", "sigma", "upper_68", "valid")


@dataclass(frozen=True)
class SimulationSet:
    """All the simulations of one design and one sky at one r."""

    design: str
    sky: str
    cleaning: Cleaning
    batches: tuple[StoredArray, ...]
    masks: StoredArray
    fsky: StoredArray
    ell: Array
    """The multipoles that are fitted."""

    def noise_faults(self) -> list[str]:
        """Test whether observed maps have the noise of their table."""
        from skyloom.separation.ilc.goodness import channel_covariance, noise_faults

        if not self.cleaning.sky.needs_noise_model:
            return []
        sky = self.cleaning.sky.open()
        mask = self.masks.load()[0]
        if sky.view.weight is not None:  # the coefficients have been masked already
            mask = np.ones_like(mask)
        # The foregrounds are faintest in the upper half of the multipoles.
        last = self.ell[-1]
        first = max(last // 2, self.ell[0])
        noises = (sky.draw_noise(self.cleaning.seed, f"check {n}") for n in range(NOISE_DRAWS))
        of_noise = [channel_covariance(noise, mask, first, last) for noise in noises]
        return noise_faults(channel_covariance(sky.mean, mask, first, last), of_noise)


class BModeConstraints(Spec):
    makes = ("r_constraints.csv", "r_bumps.csv", "bmode_spectra.csv", "section.json")
    sets: tuple[SimulationSet, ...]
    prior: LogNormal | None
    """The user's prior on the template's amplitude."""
    simulations: int
    masks: int

    def cost(self) -> Cost:
        cleaning = self.sets[-1].cleaning  # an observed sky comes last
        seconds_each = 1 + len(cleaning.methods) * self.masks * (1.5 + 0.05 * self.simulations)
        check = cleaning.sky.cost(simulations=3 if cleaning.sky.needs_noise_model else 0)
        seconds = 2 + len(self.sets) * seconds_each + check.cpu_seconds
        return Cost(seconds, max(350, check.memory_mb), 4, parallel=False)

    def run(self, job: Job) -> None:
        from skyloom.scripts.bmode.report_section import blocks, summary

        # The model has neither the birefringence nor the systematics of the simulations.
        model = self.sets[0].cleaning.sky.cmb
        lmax = max(each.cleaning.sky.lmax for each in self.sets)
        lensing = model.lensed.load()[B, B, : lmax + 1]
        tensors = model.unit_tensors.load()[B, B, : lmax + 1]
        cmb = np.array([lensing, tensors])

        cases = [case for each in self.sets for case in self._cases(each, cmb)]
        self._write_tables(job, cases)
        alarms = _alarms(cases)
        for alarm in alarms:
            job.warn(alarm)
        section = {
            "title": "From B modes to r",
            "alarms": alarms,
            "blocks": list(blocks(cases, tensors)),
            "terminal": [summary(cases)],
        }
        job.save_json("section", section)

    def _cases(self, simulations: SimulationSet, cmb: Array) -> Iterator[Case]:
        cleaning = simulations.cleaning
        sky = cleaning.sky
        ell = simulations.ell
        cmb = cmb[:, : sky.lmax + 1]
        r_in = None if sky.is_observed else cleaning.r
        noise_faults = simulations.noise_faults()
        beam = Beam(sky.fwhm).window(sky.lmax)[B]
        spectra = np.concatenate([batch.load()[..., ell] for batch in simulations.batches])
        masks = list(zip(simulations.masks.load(), simulations.fsky.load().tolist(), strict=True))
        for method, by_mask in zip(cleaning.methods, np.moveaxis(spectra, 0, 2), strict=True):
            for (mask, fsky), singles in zip(masks, by_mask, strict=True):
                means = Parts(*singles.mean(axis=0)[:LOST]).debiased()
                labels = simulations.design, simulations.sky, r_in, method, fsky
                case = Case(*labels, ell, means._asdict())
                if cleaning.template_noise:
                    case.fit(papers_likelihood(ell, fsky, means, cmb[:, ell]))
                else:
                    coupled = cmb @ coupling(mask, beam, is_pure=bool(sky.weight))[ell].T
                    self._fit_as_data(case, singles, coupled, sky)
                if sky.is_observed:
                    del case.spectra["foreground"]  # it is known only in a simulation
                    case.judge_observed(noise_faults)
                yield case

    def _fit_as_data(self, case: Case, singles: Array, cmb: Array, sky: StoredSky) -> None:
        """Fit the spectra `singles`, of shape (simulations, parts, multipoles)."""
        count = len(singles)
        mean = singles.mean(axis=0)
        bins = Bins(case.ell, case.fsky)
        draws = sky.splits - 1 if sky.splits > 1 else count

        def measured(spectra: Array) -> Measurement:
            return Measurement(bins, Parts(*spectra[:LOST]), spectra[LOST], draws, cmb, self.prior)

        measurement = measured(mean)
        if len(sky.noises) < TEMPLATE_CHANNELS:
            case.no_template = f"a template needs at least {TEMPLATE_CHANNELS} channels"
        elif (significance := measurement.template_signal_to_noise) < LEAST_SIGNAL_TO_NOISE:
            case.no_template = f"the template's signal-to-noise ratio is only {significance:.1f}"
        case.fit(measurement.likelihood())
        if case.r_in is None:
            return
        noise_free = measurement.noise_free_likelihood(case.r_in)
        for fit in chain(case.fits, *case.bumps.values()):
            fit.judge_simulated(noise_free, case.r_in, count)
        if count == 1:
            return

        # Without splits, the mean of all the simulations is the model of the noise.
        shared = [LOST] if sky.splits > 1 else [NOISE, TEMPLATE_NOISE, LOST]
        as_data = singles.copy()
        as_data[:, shared] = mean[shared]
        of_singles = [measured(each).likelihood() for each in as_data]
        # These scatter as the mean does. That includes its model of the noise, which has an error.
        resampled = mean + (singles[:MOST_RESAMPLED] - mean) / np.sqrt(count)
        of_means = [measured(each).likelihood() for each in resampled]
        for fit in case.fits:
            fit.add_coverage(of_singles, case.r_in)
            fit.add_monte_carlo_error(of_means)

    def _write_tables(self, job: Job, cases: list[Case]) -> None:
        fits = []
        bumps = []
        spectra = []
        for case in cases:
            labels = vars(case)
            fits += [labels | fit.row() for fit in case.fits]
            for bump, pair in case.bumps.items():
                bumps += [labels | fit.row() | {"multipoles": bump} for fit in pair]
            for index, ell in enumerate(case.ell.tolist()):
                powers = {part: cl[index] for part, cl in case.spectra.items()}
                spectra.append(labels | powers | {"ell": ell})
        of_simulations = "scatter", "coverage", "bias_r", "monte_carlo_error"
        for name, columns, rows in (
            ("r_constraints.csv", (*FIT_COLUMNS, *of_simulations), fits),
            ("r_bumps.csv", ("multipoles", *FIT_COLUMNS, "bias_r"), bumps),
            ("bmode_spectra.csv", ("ell", *Parts._fields), spectra),
        ):
            write_results(job, job.path(name), (*CASE_COLUMNS, *columns, "design"), rows)


def _alarms(cases: list[Case]) -> list[str]:
    """List the warnings that users must read before any value of r, the most serious first."""
    invalid = []
    plain = []
    for case in cases:
        name = f"{case.sky}, {METHODS[case.method]}, with {case.design}"
        # A plain fit is expected to be biased. That is an alarm only if there is no other.
        if faults := case.fits[-1].faults:
            r_in = "" if case.r_in is None else f" and an input r of {case.r_in:g}"
            invalid.append(f"The fit of r is NOT VALID for {name}{r_in}: {'; and '.join(faults)}")
        if case.no_template:
            plain.append(
                f"No template was fitted for {name}, because {case.no_template}. "
                "Any foreground residual therefore biases r"
            )
    return list(dict.fromkeys(invalid + plain))
