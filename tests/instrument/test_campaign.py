"""One CMB under many windows, against healpy in float64."""

import healpy as hp
import numpy as np
from helpers import random_alm, relative_rms
from hypothesis import given
from hypothesis import strategies as st

from skyloom.instrument.channel import Beam
from skyloom.instrument.shared_synthesis import TOLERANCE, SharedSynthesis, low_rank
from skyloom.sphere.synthesis import Patch


def windows_of(fwhms, lmax):
    return np.array([Beam(fwhm).window(lmax) for fwhm in fwhms])


def test_each_map_is_healpys_under_its_own_window():
    alm = random_alm(80, slope=-2)
    windows = windows_of(np.geomspace(64, 300, 12), 80) * np.geomspace(1, 1e4, 12)[:, None, None]
    windows[3, :, 50:] = 0
    windows[7] = 0
    shared = SharedSynthesis(windows, np.ones((3, 1)) * (np.arange(81) + 1.0) ** -2)
    maps = shared.combine(Patch(32).synthesise(shared.filtered(alm.astype(np.complex64))))
    for found, window in zip(maps, windows, strict=True):
        expected = hp.alm2map([hp.almxfl(*pair) for pair in zip(alm, window, strict=True)], 32)
        for ours, theirs in zip(found, expected, strict=True):
            assert relative_rms(ours, theirs) < 2e-6 if theirs.any() else not ours.any()


def test_like_beams_need_few_filters_and_equal_ones_one():
    variance = np.ones((1, 321)) / (1 + np.arange(321))
    assert len(low_rank(windows_of(np.linspace(16, 75, 12), 320)[:, :1], variance)[1]) <= 7
    assert len(low_rank(windows_of([30] * 5, 320)[:, :1], variance)[1]) == 1
    assert len(low_rank(windows_of([30, 40], 320)[:, :1], 0 * variance)[1]) == 0


@given(st.lists(st.floats(0, 600), min_size=1, max_size=20), st.floats(-3, 1))
def test_the_error_is_within_the_tolerance(fwhms, slope):
    windows = windows_of(fwhms, 100)[:, 1:]
    variance = np.ones((2, 1)) * (1.0 + np.arange(101)) ** slope
    lost = windows - np.tensordot(*low_rank(windows, variance), axes=1)
    errors = np.sqrt(
        (lost**2 * variance).sum(axis=(1, 2)) / (windows**2 * variance).sum(axis=(1, 2))
    )
    assert errors.max() <= TOLERANCE
