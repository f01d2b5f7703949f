"""Needlets, and the ILC family, against sums written out in full."""

import healpy as hp
import numpy as np
import pytest
from helpers import random_alm, relative_rms
from hypothesis import given
from hypothesis import strategies as st

from skyloom.instrument.noise_maps import Noise
from skyloom.separation.ilc.gnilc import Modes, akaike_rank, gnilc, nuisance_covariance
from skyloom.separation.ilc.masking import masked_spectra
from skyloom.separation.ilc.mcnilc import Clusters, band_maps, clusters_by_ratio, partition
from skyloom.separation.ilc.needlets import (
    Band,
    CellWeights,
    combine,
    domain_fwhm,
    mexican_windows,
    needlet_bands,
    nilc,
)
from skyloom.separation.ilc.simulation import Nuisance
from skyloom.sphere.alm import auto_spectra, resized
from skyloom.sphere.cells import CellGrid, CellSmoothing
from skyloom.sphere.grid import ARCMIN

LMAX, NSIDE = 32, 16
SPECTRA = np.array([[8, 3, 1, 0.5, 0.3], [0.2, 0.4, 1, 3, 9]])


def fields(count, seed, slope=0.0):
    return np.concatenate([random_alm(LMAX, 2, slope, 100 * seed + n)[1:] for n in range(count)])


def test_windows_and_domains_are_those_of_broom():
    windows = mexican_windows([14, 17, 19], 150)
    assert windows[:, 30] == pytest.approx([0.8766, 0.4649, 0.1159, 0.0453], abs=5e-5)
    beam = hp.gauss_beam(np.radians(70.5 / 60), 150)
    for ends, bias, expected in (
        ([14, 17, 19], 0.001, [568, 366, 422, 623]),
        ([10, 14, 17], 0.1, [155, 61, 37, 35]),
    ):
        windows = mexican_windows(ends, 150)
        windows[0, 1] = 1  # BROOM counts the dipole, which B modes lack
        found = [domain_fwhm(each * beam, 15, bias) for each in windows]
        assert np.degrees(found) == pytest.approx(expected, abs=1)  # as they were rounded


@given(st.sets(st.integers(1, 40), max_size=4), st.integers(12, 40))
def test_any_bands_reconstruct_exactly(ends, lmax):
    alm = random_alm(lmax, 2)[1:]
    bands = needlet_bands(sorted(ends), np.ones(lmax + 1), 3, 0.1)
    unit = [CellWeights(band, np.ones((1, 1, 1))) for band in bands]
    assert relative_rms(combine(unit, alm), alm) < 1e-12


@pytest.mark.parametrize(("rows", "tolerance"), [(65, 2e-3), (20, 0.12)])
def test_local_covariance_is_the_smoothed_product(rows, tolerance):
    """With one pixel in a cell, only healpy's interpolation errs. A wider cell moves its products
    to its centre, by 9 / sqrt(12) degrees, which is 0.12 of the kernel's sigma."""
    fwhm, alm, grid = np.radians(50), fields(2, 1, -1), CellGrid(2 * LMAX, rows)
    product = np.prod([hp.alm2map(each, 64) for each in alm], axis=0)
    theta = grid.theta.reshape(rows, -1).mean(axis=1).repeat(2 * rows)
    phi = np.tile(np.arange(2 * rows) + 0.5 - 0.5 / grid.side, rows) * np.pi / rows
    expected = hp.get_interp_val(hp.smoothing(product, fwhm, lmax=64), theta, phi)
    found = CellSmoothing(grid, fwhm)(grid.products(grid.synthesise(resized(alm, 2 * LMAX))))
    assert relative_rms(found[:, 0, 1], expected) < tolerance


def test_nilc_keeps_the_cmb_and_nulls_rigid_foregrounds():
    cmb, galaxy, noise = fields(1, 1), 1e4 * SPECTRA.T @ fields(2, 2, -2), 0.1 * fields(5, 3)
    filters = nilc(needlet_bands([8, 11], np.ones(LMAX + 1), 5, 0.01), cmb + galaxy + noise)
    assert relative_rms(combine(filters, cmb.repeat(5, 0)), cmb) < 1e-9
    assert np.abs(combine(filters, galaxy)).std() < 1e-3 * np.abs(galaxy).std()
    assert relative_rms(combine(filters, cmb + galaxy + noise), cmb) < 0.3


@pytest.mark.parametrize(("extra", "deproject"), [(0, False), (1, True), (9, True)])
def test_gnilc_weights_are_the_papers_formula(extra, deproject):
    random = np.random.default_rng(0)
    nuisance = 0.5 + np.diag(random.uniform(1, 3, 5))
    root = np.linalg.cholesky(nuisance)
    samples = root @ random.normal(size=(5, 400)) + 20 * SPECTRA.T @ random.normal(size=(2, 400))
    covariance = np.cov(samples)
    values, vectors = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, covariance).T))
    assert akaike_rank(values[::-1]) == 2

    f = root @ vectors[:, ::-1][:, : min(2 + extra, 4)]
    g, inverse = np.c_[f, np.ones((5, int(deproject)))], np.linalg.inv(covariance)
    expected = f @ np.linalg.solve(g.T @ inverse @ g, g.T @ inverse)[: f.shape[1]]
    modes = Modes(covariance[None], nuisance)
    (found,) = modes.projection(akaike_rank(modes.eigenvalues) + extra, deproject)
    assert found == pytest.approx(expected, abs=1e-8)
    assert (np.abs(found.sum(axis=1)).max() < 1e-9) == deproject


def test_gnilc_finds_the_foregrounds_and_nothing_in_their_absence():
    flat = np.r_[0, 0, np.ones(LMAX - 1)]
    cmb = np.eye(3)[..., None] * flat
    channels = [Noise((1 / ARCMIN,) * 3, f"noise of {name}", None, ()) for name in "abcde"]
    nuisance = Nuisance(cmb, 0 * cmb, channels, np.tile(flat, (5, 1)))
    rest = nuisance.draw_cmb(0, "") + nuisance.draw_noise(0, "")
    bands = needlet_bands([9], np.ones(LMAX + 1), 5, 0.03)
    mean = bands[1].covariance(rest).mean(axis=0)
    # The band has some 900 modes.
    expected = nuisance_covariance(bands[1].window, flat, nuisance.noise)
    assert mean == pytest.approx(expected, rel=0.2)

    assert not combine(gnilc(bands, rest, flat, nuisance.noise), rest).any()
    galaxy = 30 * SPECTRA.T @ fields(2, 2)
    found = combine(gnilc(bands, galaxy + rest, flat, nuisance.noise), galaxy + rest)
    # Two modes of five keep their noise.
    assert relative_rms(found, galaxy) < 0.85 * relative_rms(galaxy + rest, galaxy)


def test_each_pixels_cluster_leaves_out_four_rings_of_neighbours():
    window, alm = np.ones(LMAX + 1), fields(3, 1)
    cluster = partition(hp.alm2map(fields(1, 2, -3)[0], NSIDE), np.ones(6))
    assert np.bincount(cluster).tolist() == [512] * 6
    found, maps = Clusters(window, [cluster]).ilc(alm).weights, band_maps(alm, window, NSIDE)
    for pixel in (0, 700, 1500, 3071):
        near = {pixel}
        for _ in range(4):
            near |= set(hp.get_all_neighbours(NSIDE, list(near)).ravel()) - {-1}
        others = np.setdiff1d(np.flatnonzero(cluster == cluster[pixel]), list(near))
        weights = np.linalg.solve(np.cov(maps[:, others]), np.ones(3))
        assert found[:, pixel] == pytest.approx(weights / weights.sum(), abs=1e-9)


@pytest.mark.parametrize("draws", [0, 3])
def test_clusters_follow_a_spectrum_that_changes_across_the_sky(draws):
    index = 1.5 + 0.2 * np.tanh(hp.alm2map(fields(1, 5, -3)[0], NSIDE) * 10)
    dust = 30 * hp.alm2map(fields(1, 6, -2)[0], NSIDE) * np.array([[1], [2], [4]]) ** index
    galaxy = np.array([hp.map2alm(each, lmax=LMAX) for each in dust])
    data, band = galaxy + 0.02 * fields(3, 7), Band(np.ones(LMAX + 1), 10)
    clusters = clusters_by_ratio(
        galaxy[[2, 0]], band.window, NSIDE, 8, draws, np.random.default_rng(0)
    )
    sizes = [np.bincount(each) for each in clusters.partitions]
    assert len({tuple(each) for each in sizes}) == max(draws, 1)
    assert np.min(sizes) >= 0.05 * 3072 / 8 - 1
    residual = auto_spectra(clusters.ilc(data)(galaxy))[0, 2:].sum()
    assert residual < 0.5 * auto_spectra(combine(nilc([band], data), galaxy))[0, 2:].sum()


def test_masked_spectra_are_anafasts_over_the_sky_fraction():
    alm, mask = fields(1, 1), np.abs(hp.pix2vec(NSIDE, np.arange(3072))[2]) > 0.4
    beam, sky = hp.gauss_beam(0.05, LMAX), hp.alm2map(alm[0], NSIDE)
    expected = hp.anafast((sky - sky[mask].mean()) * mask, lmax=LMAX, iter=0) / mask.mean()
    found = masked_spectra(alm, mask[None].astype(float), beam)[0, 0]
    assert found[2:] == pytest.approx((expected / beam**2)[2:], rel=1e-9)
