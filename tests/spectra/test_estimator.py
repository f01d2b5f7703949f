"""The estimator of masked spectra, against pymaster, analytic cases and simulations."""

import subprocess
from pathlib import Path

import healpy as hp
import numpy as np
import pytest
from helpers import random_alm, relative_rms
from hypothesis import given
from hypothesis import strategies as st

from skyloom.instrument.coverage import on_healpix
from skyloom.instrument.filters import Filter
from skyloom.scripts.cmb.cmb_spectra import shipped_covariance
from skyloom.spectra.bins import Bins
from skyloom.spectra.coupling import binned_coupling
from skyloom.spectra.covariance import distinct_pairs, knox, positive_power
from skyloom.spectra.master import Estimator
from skyloom.spectra.noise_bias import NoiseCoupling
from skyloom.spectra.pseudo import MaskedAnalysis, binned_spectra, mean_cross_spectra, pure_factors
from skyloom.spectra.transfer import kept_fraction, ring_weight
from skyloom.spectra.weights import default_mask, weights_and_power
from skyloom.sphere.alm import apply_window, mode_count, multipoles
from skyloom.sphere.gaussian import white_alm
from skyloom.sphere.grid import rings
from skyloom.sphere.synthesis import adjoint_spin, synthesise


def disc(nside, radius, latitude=-40):
    """Hits that fall towards the edge of a disc."""
    cosine = hp.ang2vec(20, latitude, lonlat=True) @ hp.pix2vec(nside, np.arange(12 * nside**2))
    edge = np.cos(np.radians(radius))
    return np.where(cosine > edge, 0.1 + (cosine - edge) / (1 - edge), 0)


def box(nside):
    """Even hits, with corners, in a field of the size of BICEP's."""
    longitude, latitude = hp.pix2ang(nside, np.arange(12 * nside**2), lonlat=True)
    return 1.0 * (np.abs(longitude - 180) < 50) * (np.abs(latitude + 57) < 13)


@pytest.mark.parametrize("is_pure", [False, True])
def test_a_map_rotated_from_e_into_b_is_analysed_along_with_the_map(is_pure):
    weights, _ = weights_and_power(default_mask(disc(16, 70), "galactic"), is_pure)
    analysis = MaskedAnalysis(weights, "EB", 30)
    q, u = stokes = np.random.default_rng(0).standard_normal((2, 3072), np.float32)
    found = analysis.polarisation(stokes[:, analysis.band.pixels], with_rotated=True)
    expected = np.array([analysis(stokes), analysis(np.array([-u, q]))])
    np.testing.assert_allclose(found, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(("nside", "lmax", "latitude"), [(16, 47, 80), (512, 60, -90)])
def test_pure_b_is_the_sum_of_three_transforms(nside, lmax, latitude):
    """Both masks cover a pole. The second has many blocks, whose rings are interpolated."""
    weights, _ = weights_and_power(default_mask(disc(nside, 75, latitude), "galactic"), True)
    stokes = np.random.default_rng(0).standard_normal((2, 12 * nside**2), np.float32)
    w, p, q, s, t = weights.astype(float) * hp.nside2pixarea(nside)
    q_map, u_map = stokes
    fields = w * stokes, [p * q_map + q * u_map, p * u_map - q * q_map], [s * u_map - t * q_map]
    (e, b), (_, curl), (scalar,) = (
        adjoint_spin(np.array(field), spin, rings(nside), lmax)
        for field, spin in zip(fields, (2, 1, 0), strict=True)
    )
    pure = (pure_factors(lmax)[:, multipoles(lmax)] * [b, curl, scalar]).sum(axis=0)
    found = MaskedAnalysis(weights, "EB", lmax)(stokes)
    assert relative_rms(found, np.array([e, pure])) < 1e-7
    np.testing.assert_array_equal(MaskedAnalysis(weights, "EB", lmax, threads=2)(stokes), found)


def test_the_poles_leak_no_e_behind_a_wide_beam():
    """The beam is that of SO at 27 GHz, and the mask covers both poles."""
    nside, lmax = 128, 279
    bins = Bins.regular(270, lmax, 10)
    beam = hp.gauss_beam(np.radians(91 / 60), 320)
    lensed = shipped_covariance("lensed")[..., :321] * beam**2
    alm = apply_window(white_alm(320, 0, "poles")[:1], np.sqrt(lensed[1, 1]))
    mask = default_mask(np.ones(12 * nside**2), "galactic")
    analysis = MaskedAnalysis(weights_and_power(mask, True)[0], "EB", lmax)
    found = analysis(synthesise(np.concatenate([alm, 0 * alm]), nside))
    leaked = binned_spectra(found[None], bins)[0, 1, 0, 1] / np.mean(mask**2)
    assert leaked < 0.02 * (bins.averaging(320) @ lensed[2, 2])


@given(st.integers(2, 60), st.integers(0, 200), st.integers(1, 40), st.integers(0, 90))
def test_bins_cover_their_range_and_guards_enclose_them(lmin, extent, width, room):
    bins = Bins.regular(lmin, lmin + extent, width)
    assert (bins.edges[0], bins.lmax) == (lmin, lmin + extent)
    assert (np.diff(bins.edges)[:-1] == width).all()
    guarded = bins.guarded(2, bins.lmax + room)
    assert guarded.edges[0] >= 2
    assert guarded.lmax <= bins.lmax + room
    assert (np.diff(guarded.edges) > 0).all()
    np.testing.assert_array_equal(guarded.centres[bins.within(guarded)], bins.centres)


def test_bandpowers_are_plain_means_of_d_ell():
    bins = Bins.regular(5, 40, 7)
    alm = np.array([random_alm(40, 2, seed=seed) for seed in range(3)])
    ell = np.arange(41)
    d_ell = ell * (ell + 1) / (2 * np.pi) * hp.alm2cl(alm[0, 1], alm[2, 0])
    expected = [d_ell[5:12].mean(), d_ell[33:].mean()]
    np.testing.assert_allclose(binned_spectra(alm, bins)[0, 1, 2, 0, [0, -1]], expected)
    between = binned_spectra(alm, bins)[:, 0, :, 1].sum(axis=-1)
    found = mean_cross_spectra(alm[:, None], bins)[0, 0, 0, 1].sum()
    assert found == pytest.approx(between[~np.eye(3, dtype=bool)].mean())


def test_bandpowers_and_windows_are_pymasters(folder, pymaster_python):
    nside = 32
    lmax = 80
    mask = default_mask(disc(nside, 70), "galactic").astype(np.float32)
    beams = np.array([hp.gauss_beam(np.radians(fwhm), lmax) for fwhm in (1.5, 2.5)])
    sky = apply_window(random_alm(80, 3, -1) * [[30], [5], [1]], np.arange(81) > 1)
    sky[1:] += 0.1 * sky[:2]
    maps = [hp.alm2map(apply_window(sky.copy(), beam), nside) for beam in beams]
    maps = np.where(mask > 0, maps, 0).astype(np.float32)
    bins = Bins.regular(12, 61, 10)
    guarded = bins.guarded(2, lmax)
    wide = {"mask": mask.astype(float), "maps": maps.astype(float)}
    np.savez("given.npz", **wide, edges=guarded.edges, beams=beams)
    script = Path(__file__).with_name("pymaster_bandpowers.py")
    subprocess.run([pymaster_python, script], check=True)
    theirs = np.load("out.npz")

    wanted = bins.within(guarded)
    rows = {"T": slice(0, 1), "P": slice(1, 3)}
    for kind in ("plain", "pure"):
        weights, power = weights_and_power(mask, kind == "pure")
        coupling = binned_coupling(power, guarded, "TEB", kind == "pure", lmax)
        estimator = Estimator(coupling, guarded, bins, beams[:, None].repeat(3, axis=1))
        analysis = MaskedAnalysis(weights, "TEB", guarded.lmax)
        alm = np.array([analysis(np.where(mask > 0, each, np.nan)) for each in maps])
        found = estimator.decouple(binned_spectra(alm, guarded))[0, :, 1]
        windows = estimator.bandpower_windows(0, 1)
        autos = np.abs(np.einsum("xxb->xb", found))
        scale = np.sqrt(autos[:, None] * autos)
        for spins in ("TT", "TP", "PP"):
            x, y = rows[spins[0]], rows[spins[1]]
            expected = theirs[f"{kind} {spins}"][:, wanted].reshape(found[x, y].shape)
            assert np.abs((found[x, y] - expected) / scale[x, y]).max() < 1e-6
            ours = windows[x, y, :, x, y]
            expected = theirs[f"{kind} {spins} windows"][:, wanted].reshape(ours.shape)
            assert np.abs(ours - expected).max() < 1e-6 * expected.max()


def leaked_fraction(hits, frame="equatorial"):
    """The BB of a sky of pure E, with noise-free blanks, over that of lensing; from 30 to 129."""
    nside = hp.get_nside(hits)
    lmax = 5 * nside // 2
    covariance = shipped_covariance("lensed")[..., : lmax + 1]
    beam = hp.gauss_beam(np.radians(0.5), lmax)
    weights, power = weights_and_power(default_mask(hits, frame), True)
    bins = Bins.regular(30, 129, 10)
    guarded = bins.guarded(2, lmax)
    coupling = binned_coupling(power, guarded, "EB", True, lmax)
    estimator = Estimator(coupling, guarded, bins, np.tile(beam, (1, 2, 1)))
    analysis = MaskedAnalysis(weights, "EB", guarded.lmax)
    leaked = 0
    for seed in range(3):
        alm = white_alm(lmax, seed, "E") * np.array([[0], [1], [0]], np.float32)
        maps = synthesise(apply_window(alm, np.sqrt(covariance[1, 1]) * beam), nside)
        alm = analysis(np.where(hits > 0, maps, np.nan))
        leaked += estimator.decouple(binned_spectra(alm[None], guarded))[0, 1, 0, 1] / 3
    return np.abs(leaked) / (bins.averaging(lmax) @ covariance[2, 2])


@pytest.mark.parametrize(
    "hits",
    [disc(128, 25), disc(64, 50, 80), disc(128, 20, 90), box(128), np.ones(12 * 64**2)],
    ids=len,
)
def test_little_e_leaks_under_the_default_mask(hits):
    print(leaked_fraction(hits).max())
    assert leaked_fraction(hits).max() < 0.01


@pytest.mark.parametrize("nside", [64, 128, 256])
def test_little_e_leaks_on_the_hit_map_of_so(real_data, nside):
    hits = hp.read_map(real_data / "hits/total_hits_SA_classical.fits.gz").clip(0)
    (hits,) = on_healpix(hits[None], "equatorial", "equatorial", nside)
    print(leaked_fraction(hits).max())
    assert leaked_fraction(hits).max() < 0.01


def test_the_bias_of_even_noise_is_that_of_a_signal():
    weights, power = weights_and_power(default_mask(disc(32, 60), "galactic"), True)
    bins = Bins.regular(10, 59, 10)
    red = np.array([[3], [1], [2]]) * np.r_[0, 0, np.arange(2, 61) ** -2.0]
    found = NoiseCoupling(weights, weights, bins, "TEB", 60).bias(np.zeros(3), red)
    expected = np.einsum("xxbyyl,yl->xb", binned_coupling(power, bins, "TEB", True, 60), red)
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_the_bias_of_uneven_noise_is_the_mean_of_simulations():
    nside, lmax, count = 16, 40, 1500
    random = np.random.default_rng(0)
    hits = disc(nside, 80) * random.uniform(0.2, 1, 12 * nside**2)
    gain = np.where(hits > 0, np.maximum(hits, 1e-9) ** -0.5, 0).astype(np.float32)
    weights, _ = weights_and_power(default_mask(hits, "galactic"), True)
    bins = Bins.regular(4, 33, 6)
    red = np.array([[300], [400], [100]]) * np.r_[0, 0, np.arange(2, lmax + 1) ** -2.0]
    analysis = MaskedAnalysis(weights, "TEB", bins.lmax)
    found = []
    for seed in range(count):
        maps = synthesise(apply_window(white_alm(lmax, seed, "red"), np.sqrt(red)), nside)
        maps += random.standard_normal(maps.shape) / np.sqrt(hp.nside2pixarea(nside))
        found.append(np.einsum("axaxb->xb", binned_spectra(analysis(gain * maps)[None], bins)))
    scaled = weights * gain
    expected = NoiseCoupling(scaled, scaled, bins, "TEB", lmax).bias(np.ones(3), red)
    error = np.std(found, axis=0) / count**0.5
    assert (error < 0.02 * expected).all()
    assert (np.abs(np.mean(found, axis=0) - expected) < 4 * error).all()


def test_the_kept_fraction_is_that_of_the_harmonics():
    """Sum |Y_lm|^2 over the kept orders, under the mask."""
    mask = default_mask(disc(32, 40), "galactic")
    ell, m_min = 40, 12
    power = 0
    for m in range(m_min, ell + 1):
        for phase in (1, 1j):
            alm = np.zeros(mode_count(ell), complex)
            alm[hp.Alm.getidx(ell, ell, m)] = phase / 2**0.5
            power += np.average(hp.alm2map(alm, 32) ** 2, weights=mask**2)
    expected = power * 4 * np.pi / (2 * ell + 1)
    assert kept_fraction(ring_weight(mask), m_min, ell)[ell] == pytest.approx(expected, abs=0.005)


def test_a_cut_in_m_is_the_same_on_rings_and_on_coefficients():
    cut = Filter(np.ones(1), 5)
    alm = random_alm(20)
    maps = hp.alm2map(alm, 32)
    theta, _ = hp.pix2ang(32, np.arange(maps.shape[1]))
    cut.cut_rings(maps, np.unique(theta, return_counts=True)[1])
    # A ring of fewer than 2 m pixels aliases the order m, so those at the poles are left out.
    resolved = np.sin(theta) > 0.3
    expected = hp.alm2map(cut.cut_orders(alm), 32)
    np.testing.assert_allclose(maps[:, resolved], expected[:, resolved], atol=1e-9)


def test_knoxs_formula_is_the_covariance_of_a_gaussian_field():
    random = np.random.default_rng(1)
    mixing = random.standard_normal((4, 4))
    samples = random.standard_normal((20000, 9, 4)) @ mixing.T
    spectra = np.einsum("smi,smj->sij", samples, samples).reshape(-1, 2, 2, 2, 2) / 9
    pairs = distinct_pairs([1, 0], [0, 1])
    assert len(pairs) == 10
    (found,) = knox((mixing @ mixing.T).reshape(2, 2, 2, 2, 1), pairs, np.array([9]))
    expected = np.cov([spectra[:, *pair] for pair in pairs])
    sigma = np.sqrt(np.diag(expected))
    assert np.abs((found - expected) / np.outer(sigma, sigma)).max() < 0.05


def test_negative_bandpowers_give_no_negative_variance():
    valid = [[800, 0.8, 0], [0.8, 1e-2, 0], [0, 0, 3e-4]]
    ringing = [[800, 0.8, 0], [0.8, 2e-4, 0], [0, 0, -9e-4]]
    power = np.stack([valid, ringing], axis=-1).reshape(1, 3, 1, 3, 2)
    found = positive_power(power)
    assert np.array_equal(found[..., 0], power[..., 0])
    assert np.diag(found[0, :, 0, :, 1]) == pytest.approx([800, 1.4e-3, 9e-4], rel=1e-4)
    blocks = knox(found, distinct_pairs([0], [0, 1, 2]), np.array([20, 20]))
    np.linalg.cholesky(blocks)
