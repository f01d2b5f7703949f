import healpy as hp
import numpy as np
import pytest
from helpers import random_alm, relative_rms, rms

from skyloom.sphere import grid
from skyloom.sphere.alm import apply_window, resized, spectra
from skyloom.sphere.analysis import UNCONVERGED, analyse
from skyloom.sphere.rotation import rotate
from skyloom.sphere.synthesis import synthesise


def test_synthesis_and_spectra_are_healpys():
    alm = random_alm(80)
    assert relative_rms(synthesise(alm, 32), hp.alm2map(alm, 32)) < 1e-11
    found = spectra(alm)
    tt, ee, bb, te, eb, tb = hp.alm2cl(alm)
    np.testing.assert_allclose(found, [[tt, te, tb], [te, ee, eb], [tb, eb, bb]], atol=1e-12)


def test_resizing_and_windows_are_healpys():
    alm, window = random_alm(20), np.linspace(1, 2, 21)
    for lmax in (7, 31):
        np.testing.assert_array_equal(resized(alm, lmax), hp.resize_alm(alm, 20, 20, lmax, lmax))
    np.testing.assert_allclose(apply_window(alm.copy(), window)[1], hp.almxfl(alm[1], window))


@pytest.mark.parametrize(
    ("nside", "lmax", "method"),
    [
        (2, 3, "quadrature"),
        (8, 12, "quadrature"),
        (64, 96, "quadrature"),
        (256, 384, "quadrature"),
        (32, 64, "least squares"),
        (32, 80, "least squares"),
    ],
)
def test_analysis_inverts_synthesis_of_white_coefficients(nside, lmax, method):
    # White is the worst case. The solver stops at 1e-7, and needs no downloaded weights.
    alm = random_alm(lmax)
    found = analyse(synthesise(alm, nside), lmax)
    assert found.method == method
    assert relative_rms(found.alm, alm) < 3e-7
    assert found.solver_error < UNCONVERGED


def test_float32_analysis_keeps_float32_accuracy_even_at_the_poles():
    alm = random_alm(160, slope=-2.5)
    maps = synthesise(alm, 128)
    found = analyse(maps.astype(np.float32), 160).alm
    assert found.dtype == np.complex64
    assert np.abs(synthesise(found, 128) - maps).max() < 3e-6 * rms(maps)


def test_analysis_near_three_nside_is_flagged():
    alm = random_alm(95)
    found = analyse(synthesise(alm, 32), 95)
    assert relative_rms(found.alm, alm) > 0.01
    assert found.solver_error > UNCONVERGED


@pytest.mark.parametrize("lmax", [40, 80])
def test_the_residual_is_what_the_coefficients_miss(lmax):
    maps = np.zeros((1, 12 * 32**2))
    maps[0, 5000] = 1
    found = analyse(maps, lmax)
    # Parseval's theorem under a quadrature that is good to 1e-3 on so sharp a map.
    assert found.residual == pytest.approx(relative_rms(synthesise(found.alm, 32), maps), rel=1e-3)


def test_blocks_and_threads_change_nothing(monkeypatch):
    maps = synthesise(random_alm(100), 32)
    whole = [analyse(maps, lmax).alm for lmax in (48, 70)]
    monkeypatch.setattr(grid, "BLOCK_PIXELS", 1000)
    for lmax, expected in zip((48, 70), whole, strict=True):
        assert relative_rms(analyse(maps, lmax, threads=2).alm, expected) < 1e-12


@pytest.mark.parametrize(("target", "code"), [("equatorial", "GC"), ("ecliptic", "GE")])
def test_rotation_is_healpys(target, code):
    # Definitions of the frames differ by 0.02 arcsec, which is 1e-7 of a radian.
    alm = random_alm(64)
    expected = hp.Rotator(coord=list(code)).rotate_alm(alm)
    assert relative_rms(rotate(alm.copy(), "galactic", target), expected) < 64 * 2e-7


def test_rotation_returns_and_does_not_depend_on_threads():
    alm = random_alm(128)
    one, two = (rotate(alm.copy(), "galactic", "equatorial", threads=n) for n in (1, 2))
    assert relative_rms(one, two) < 1e-10
    assert relative_rms(rotate(two, "equatorial", "galactic"), alm) < 1e-10
