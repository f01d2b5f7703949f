"""The CMB and the solar dipole, as harmonic coefficients in uK_CMB."""

import numpy as np

from skyloom.emission.units import LIGHT_SPEED
from skyloom.sphere.analysis import analyse
from skyloom.sphere.gaussian import draw_alm
from skyloom.sphere.grid import Array, direction, directions

# Planck Collaboration VI (2020), with a scale-invariant tensor spectrum.
COSMOLOGY = {
    "H0": 67.36, "ombh2": 0.02237, "omch2": 0.1200, "tau": 0.0544, "mnu": 0.06,
    "As": 1e-10 * np.exp(3.044), "ns": 0.9649, "nt": 0.0, "ntrun": 0.0,
}  # fmt: skip
SPECTRA_LMAX = 8000  # the CMB has nothing left above it

# As in the public releases (Planck Collaboration I 2020).
SOLAR_SPEED = 369.815e3
SOLAR_APEX = np.radians([264.021, 48.253])
MONOPOLE = 2.72548e6


def cmb_spectra(lmax: int) -> Array:
    """The covariance of T, E and B: first of the lensed scalar modes, then of tensors at r = 1."""
    import camb  # slow to import

    parameters = camb.set_params(
        **COSMOLOGY, r=1.0, WantTensors=True, lmax=lmax + 500, lens_potential_accuracy=2,
        max_l_tensor=1500, max_eta_k_tensor=3000.0,
    )  # fmt: skip
    results = camb.get_results(parameters)
    options = {"lmax": lmax, "CMB_unit": "muK", "raw_cl": True}
    covariance = np.zeros((2, 3, 3, lmax + 1))
    found = results.get_lensed_scalar_cls(**options), results.get_tensor_cls(**options)
    for matrix, (tt, ee, bb, te) in zip(covariance, (each.T for each in found), strict=True):
        matrix[0, 0], matrix[1, 1], matrix[2, 2], matrix[0, 1], matrix[1, 0] = tt, ee, bb, te, te
    return covariance


def gaussian_cmb(spectra: Array, r: float, lmax: int, seed: int, *, threads: int = 1) -> Array:
    """Scalars and tensors have their own streams, so a change of r leaves the rest of the sky."""
    alm = draw_alm(spectra[0], lmax, seed, "scalar CMB", threads=threads)
    if r:
        alm += draw_alm(r * spectra[1], lmax, seed, "tensor CMB", threads=threads)
    return alm


def solar_dipole() -> Array:
    """The Doppler shift of the monopole. Each multipole is a thousandth of the one before."""
    beta = SOLAR_SPEED / LIGHT_SPEED
    cosine = directions(16) @ direction(*SOLAR_APEX)
    shift = MONOPOLE * (np.sqrt(1 - beta**2) / (1 - beta * cosine) - 1)
    return analyse(shift[None], 4).alm.astype(np.complex64)
