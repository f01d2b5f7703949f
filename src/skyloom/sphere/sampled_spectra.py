"""Power spectra from a sample of the orders m, at a small share of a whole transform's cost."""

from collections.abc import Callable

import numpy as np
from ducc0 import sht

from skyloom.sphere.grid import (
    Array,
    Pixels,
    Rings,
    blocks,
    in_threads,
    nside_of,
    rings,
    spin_parts,
)

# Every order up to this, and then steps of 4%: some fifty independent orders at any multipole.
DENSE, RATIO = 50, 1.04


def sampled_spectra(
    maps: Pixels,
    lmax: int,
    ring_weight: Array | None = None,
    prepare: Callable[[Rings, Array], Array] = lambda _, values: values,
    *,
    threads: int = 1,
) -> tuple[Array, Array]:
    """Pseudo-C_ell of each row, and how many real modes stand behind each multipole.

    The map is read once; `prepare` sees each block, and returns what is to be transformed.
    """
    nside = nside_of(maps)
    weight = np.ones(4 * nside - 1) if ring_weight is None else ring_weight
    sparse = DENSE * RATIO ** np.arange(np.log(max(lmax / DENSE, 1)) / np.log(RATIO))
    m = np.unique(np.r_[np.arange(min(DENSE, lmax + 1)), sparse].astype(np.uintp))
    series = np.zeros((maps.shape[0], len(weight), len(m)), np.complex64)

    def take_in(block: Rings) -> None:
        values = prepare(block, maps[:, block.pixels])
        if weight[block.index].any():
            factor = weight[block.index] * np.pi / (3 * nside**2)
            whole = sht.map2leg(map=values, mmax=int(m[-1]), ringfactor=factor, **block.layout)
            series[:, block.index] = whole[..., m]

    in_threads(take_in, blocks(nside), threads)
    power = np.zeros((len(series), len(m) * (lmax + 1)))
    seen = weight != 0
    for rows, spin in spin_parts(len(series)):
        alm = np.zeros_like(power[rows], np.complex64)
        sht.leg2alm(
            leg=series[rows][:, seen], alm=alm, lmax=lmax, spin=spin, mval=m,
            theta=rings(nside).theta[seen],
            mstart=np.arange(len(m), dtype=np.uintp) * np.uintp(lmax + 1), nthreads=threads,
        )  # fmt: skip
        power[rows] = np.abs(alm).astype(float) ** 2

    # Each order stands for those up to the next, as far as they exist at that multipole.
    first, ell = m.astype(int)[:, None], np.arange(lmax + 1)
    share = np.clip(ell + 1 - first, 0, np.diff(first, axis=0, append=lmax + 1))
    share = share * np.where(first, 2, 1) / (2 * ell + 1)
    mean_square = np.average(weight**2, weights=rings(nside).nphi)
    cl = (power.reshape(len(series), *share.shape) * share).sum(axis=1) / mean_square
    return cl, 2 / (share**2).sum(axis=0)
