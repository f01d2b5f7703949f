"""The choices and results of the Pan-Experiment Galactic Science Group (2025), section 5."""

from typing import Literal

Family = Literal["dust", "synchrotron"]


FREQUENCIES: dict[Family, float] = {"dust": 353.0, "synchrotron": 30.0}
"""The frequency at which each family's spectra are compared, in GHz."""

UNIFORM_SPECTRA: dict[Family, tuple[str, dict[str, float]]] = {
    "dust": ("modified_blackbody", {"frequency": 353, "beta": 1.48, "temperature": 19.6}),
    "synchrotron": ("power_law", {"frequency": 23, "beta": -3.1}),
}
"""The law and parameters that scale a template to that frequency."""

BK_FREQUENCIES = (85, 150, 220, 270, 353)
# BB in the BICEP/Keck field over BK18's dust model, at each of those frequencies.
_TABLE_6 = {
    "d1": (2.42, 2.63, 2.81, 2.94, 3.13),
    "d9": (2.17, 2.12, 2.08, 2.06, 2.03),
    "d10": (0.96, 1.30, 1.59, 1.77, 2.03),
    "d12": (2.76, 2.27, 2.08, 2.02, 1.96),
}
PLANCK_PATCH_RATIO = 1.83  # of low-ell to high-ell BB, for Planck's power law
DECORRELATION_FREQUENCIES = (30, 44, 70, 100, 143, 280, 353, 545, 857, 1500, 3000)  # with 217 GHz
PLANCK_DECORRELATION = 0.991  # its 97.5% limit on 217 x 353 GHz (Planck Collaboration XI 2020)

PUBLISHED: dict[str, dict[str, float]] = {
    "decorrelation_217_353": {"d1": 0.9993, "d9": 1, "d10": 0.9979, "d12": 0.9930},
    "patch_ratio": {"d1": 2.03, "d9": 2.35, "d10": 2.35, "d12": 2.26, "observed dust": 1.85},
    "patch_ratio_scatter": {
        "d1": 0.72,
        "d9": 0.77,
        "d10": 0.77,
        "d12": 0.91,
        "observed dust": 0.93,
    },
    "patch_correlation_low_observed": {"d1": 0.887, "d9": 0.998},
    **{
        f"bk18_ratio_{nu}": {model: ratios[column] for model, ratios in _TABLE_6.items()}
        for column, nu in enumerate(BK_FREQUENCIES)
    },
}
"""The published values, by metric and then by model."""
