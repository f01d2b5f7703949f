import healpy as hp
import numpy as np
import pytest
from helpers import random_alm, rms
from hypothesis import given
from hypothesis import strategies as st

from skyloom.sphere import grid
from skyloom.sphere.resample import fill_blanks, resample, resample_as_scalars
from skyloom.sphere.synthesis import synthesise


@pytest.mark.parametrize(("source", "target"), [(256, 64), (64, 256)])
def test_polarisation_is_right_at_the_poles(source, target):
    alm = random_alm(6)
    maps, expected = synthesise(alm, source), synthesise(alm, target)
    # Four pixels ring each pole, so there the error is of first order: ell x half a pixel.
    assert np.abs(resample(maps, target) - expected).max() < 6 * hp.nside2resol(64) / 2 * rms(
        expected
    )
    assert np.abs(hp.ud_grade(maps, target) - expected)[1:].max() > 0.1 * rms(expected)


@pytest.mark.parametrize("target", [4, 64])
def test_scalar_resampling_is_ud_grade(target):
    maps = np.random.default_rng(0).normal(size=(3, 12 * 16**2))
    np.testing.assert_allclose(
        resample_as_scalars(maps, target), hp.ud_grade(maps, target), atol=1e-14
    )


def test_interpolation_is_healpys_away_from_the_poles():
    maps = synthesise(random_alm(30, 1), 16)
    expected = hp.get_interp_val(maps[0], *hp.pix2ang(64, np.arange(12 * 64**2)))
    # What is left is the restored mean.
    np.testing.assert_allclose(resample(maps, 64)[0, 100:-100], expected[100:-100], rtol=1e-3)


@given(st.integers(0, 12 * 32**2 - 1), st.sampled_from([8, 64, 128]))
def test_one_bright_pixel_keeps_its_mean_and_makes_no_negative(pixel, target):
    maps = np.zeros((1, 12 * 32**2))
    maps[0, pixel] = 1
    found = resample(maps, target)
    assert found.min() >= 0
    assert found.mean() == pytest.approx(maps.mean(), rel=1e-12)


@pytest.mark.parametrize("target", [2, 8, 128])
def test_blocks_change_nothing(target, monkeypatch):
    maps = synthesise(random_alm(60), 32)
    whole = resample(maps, target)
    monkeypatch.setattr(grid, "BLOCK_PIXELS", 1)
    np.testing.assert_allclose(resample(maps, target, threads=2), whole, atol=1e-12)


def test_blanks_take_their_neighbours_values():
    truth = hp.pix2vec(32, np.arange(12 * 32**2))[2][None]
    blank = np.zeros(truth.shape[1], bool)
    blank[hp.query_disc(32, [0.6, 0, 0.8], 0.08)] = blank[7] = True
    maps = np.where(blank, np.nan, truth)
    fill_blanks(maps, blank)
    np.testing.assert_array_equal(maps[0, ~blank], truth[0, ~blank])
    assert np.abs(maps - truth).max() < 0.16  # the hole's diameter, as the gradient is below 1
