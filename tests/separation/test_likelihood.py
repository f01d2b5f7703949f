from dataclasses import replace

import emcee
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from skyloom.separation.ilc.free_amplitude import profile
from skyloom.separation.ilc.goodness import misfit
from skyloom.separation.ilc.likelihood import Likelihood, LogNormal, Parts, posterior
from skyloom.separation.ilc.measurement import LEAST_SIGNAL_TO_NOISE, Bins, Measurement

ELL = np.arange(2, 151)
KNOWN = np.full(len(ELL), 5e-6)
TENSORS = 0.05 / ELL**3 + 6e-5 * np.exp(-(((ELL - 60) / 60) ** 2))
TEMPLATE = 4e-4 / ELL**2


def likelihood(r, amplitude, fsky=0.6, template=TEMPLATE):
    observed = KNOWN + r * TENSORS + amplitude * TEMPLATE
    return Likelihood(ELL, fsky * (2 * ELL + 1), observed, KNOWN, TENSORS, template[None])


@given(st.floats(0.02, 0.4), st.floats(0.2, 1))
def test_a_clear_detection_has_fishers_error(r, fsky):
    case = likelihood(r, 0, fsky)
    sigma = (fsky * (ELL + 0.5) @ (TENSORS / case.observed) ** 2) ** -0.5
    low, median, high, _ = posterior(case, False).constraint()
    # The posterior of a variance is skewed by about sigma / r, which is at most 0.15 here.
    assert median == pytest.approx(r, abs=0.15 * sigma)
    assert (high - low) / 2 == pytest.approx(sigma, rel=0.03)


def test_the_grid_agrees_with_emcee():
    case = likelihood(0.001, 1.3)

    def log_probability(points):
        model = KNOWN + points @ [TENSORS, TEMPLATE]
        with np.errstate(invalid="ignore"):
            terms = case.observed / model + np.log(model)
        return np.where((points >= 0).all(axis=1), -0.6 * terms @ (ELL + 0.5), -np.inf)

    sampler = emcee.EnsembleSampler(64, 2, log_probability, vectorize=True)
    sampler.random_state = np.random.RandomState(0).get_state()
    sampler.run_mcmc(np.random.default_rng(0).uniform(0.5, 1.5, (64, 2)) * [0.001, 1.3], 2500)
    r, levels = sampler.get_chain(discard=200, flat=True)[:, 0], [0.16, 0.5, 0.84, 0.68]
    # Some 4000 independent samples put a quantile within 0.025 sigma.
    found = posterior(case, True).constraint()
    assert found == pytest.approx(np.quantile(r, levels), abs=0.08 * r.std())


def test_the_template_removes_the_bias_whatever_its_scale():
    assert posterior(likelihood(0, 1.3), False).excludes_zero()
    limits = []
    for scale in (1e-6, 1, 1e6):
        found = posterior(likelihood(0, 1.3, template=scale * TEMPLATE), True)
        assert not found.excludes_zero()
        limits += [found.constraint().upper_68]
    assert limits == pytest.approx([limits[0]] * 3, rel=1e-3)


def test_a_template_may_be_negative_or_nothing():
    plain = posterior(likelihood(0.01, 0), False).constraint().median
    assert posterior(likelihood(0.01, 0, template=0 * TEMPLATE), True).constraint().median == plain
    noisy = likelihood(0.01, 0, template=TEMPLATE * (-1.0) ** ELL)
    assert posterior(noisy, True).constraint().median == pytest.approx(plain, rel=0.05)


def measured(random, r, draws=1, template=TEMPLATE / 3.5, level=1.0):
    """One sky, with a template under noise that is many times its size."""
    modes = 0.6 * (2 * ELL + 1)

    def drawn(cl, count=1):
        return cl * random.chisquare(count * modes) / (count * modes)

    noise, template_noise = 0.6 * KNOWN, 0.2 * KNOWN * 20 / (20 + ELL)
    parts = Parts(
        drawn(level * KNOWN + r * TENSORS + TEMPLATE),
        TEMPLATE,
        drawn(noise, draws),
        drawn(template + template_noise),
        drawn(template_noise, draws),
    )
    return Measurement(Bins(ELL, 0.6), parts, 0 * KNOWN, draws, np.array([0.4 * KNOWN, TENSORS]))


def free(r, amplitude, tilts):
    templates = TEMPLATE * ELL ** np.array(tilts)[:, None]
    return replace(likelihood(r, amplitude), templates=templates, is_bounded=False)


@pytest.mark.parametrize("amplitude", [-0.01, 0, 0.5, 4, 30])
@pytest.mark.parametrize("r", [0, 0.2])
def test_a_free_amplitude_gives_back_r_whatever_the_residual(r, amplitude):
    found = profile(free(r, amplitude, [-0.15, 0.15]))
    constraint = found.constraint()
    assert constraint.median == pytest.approx(r, abs=0.01 * constraint.sigma)
    assert found.residual == pytest.approx(amplitude * TEMPLATE, rel=0.01, abs=1e-3 * KNOWN[0])


def test_the_profiles_interval_ends_where_chi_squared_has_risen_by_one():
    case = replace(
        free(0.01, 2, [-0.2, 0.2]), observed=KNOWN + 0.01 * TENSORS + TEMPLATE * ELL**0.3
    )

    def least_chi_squared(r):
        def chi_squared(parameters):
            amplitude, tilt = parameters
            model = KNOWN + r * TENSORS + amplitude * TEMPLATE * (ELL / 20) ** tilt
            ratio = case.observed / np.maximum(model, 1e-12)
            return case.modes @ (ratio - np.log(ratio) - 1) + (tilt / 0.2) ** 2

        return minimize(chi_squared, [3, 0], method="Nelder-Mead").fun

    low, best, high = map(least_chi_squared, profile(case).constraint()[:3])
    assert [low - best, high - best] == pytest.approx([1, 1], abs=0.03)


def test_the_noise_free_bias_is_that_of_the_residual_alone():
    # The residual is as strong as the template here, so a prior about 3.5 subtracts too much.
    sky = measured(np.random.default_rng(3), 0.01, 100, template=TEMPLATE)
    noise_free = sky.noise_free_likelihood(0.01)
    residual = noise_free.observed - noise_free.known - 0.01 * noise_free.tensors
    assert residual == pytest.approx(sky.bins(TEMPLATE))
    fitted = profile(noise_free).constraint()
    assert fitted.median == pytest.approx(0.01, abs=0.5 * fitted.sigma)
    with_prior = posterior(replace(noise_free, prior=LogNormal(3.5, 0.1)), True, 41).constraint()
    assert with_prior.median < 0.01 - with_prior.sigma


@pytest.mark.parametrize(("r", "draws", "has_prior"), [(0, 100, 0), (0.01, 1, 0), (0.01, 1, 1)])
def test_single_skies_are_unbiased_and_their_intervals_hold_the_truth(r, draws, has_prior):
    random = np.random.default_rng(0)

    def constraint():
        sky = measured(random, r, draws).likelihood()
        if has_prior:
            return posterior(replace(sky, prior=LogNormal(3.5, 0.35)), True, 31).constraint()
        return profile(sky).constraint()

    low, median, high, _ = np.transpose([constraint() for _ in range(60)])
    assert median.mean() == pytest.approx(r, abs=0.5 * median.std())
    # 68%, give or take three binomial errors.
    assert 0.5 < np.mean((low < r) & (r < high)) < 0.86


def test_a_template_of_noise_alone_is_none():
    random = np.random.default_rng(1)
    found = [measured(random, 0, template=0).template_signal_to_noise for _ in range(20)]
    assert max(found) < LEAST_SIGNAL_TO_NOISE < measured(random, 0).template_signal_to_noise


def test_a_wrong_level_is_a_misfit_and_a_right_one_is_not():
    random = np.random.default_rng(2)

    def faults(level):
        sky = measured(random, 0.01, 100, level=level).likelihood()
        return misfit(sky, profile(sky).residual)

    assert not any(faults(1) for _ in range(3))
    (fault,) = faults(0.88)
    assert "the cleaned power is 0." in fault
