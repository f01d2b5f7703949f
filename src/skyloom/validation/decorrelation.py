"""How a map at one frequency departs from a multiple of that at another: Eq. 16."""

import numpy as np

from skyloom.sphere.grid import Array
from skyloom.validation.masks import d_ell

ELL_RANGE, REFERENCE = (50, 160), 217.0
FREQUENCIES = (30, 44, 70, 100, 143, 280, 353, 545, 857, 1500, 3000)
PLANCK_LIMIT = 0.991  # 217 x 353 GHz, at 97.5% confidence (Planck Collaboration XI 2020)


def correlation(first: Array, second: Array) -> float:
    """Of BB over `ELL_RANGE`, weighted evenly in D_ell, from masked E and B coefficients."""
    pair = np.array([first[-1], second[-1]])
    power = d_ell(pair, pair)[..., ELL_RANGE[0] : ELL_RANGE[1] + 1].sum(axis=-1)
    return float(power[0, 1] / np.sqrt(power[0, 0] * power[1, 1]))
