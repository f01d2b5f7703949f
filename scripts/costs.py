"""Formulae that the jobs' estimates of cost share.

They are fits to measurements, which `benchmarks/costs.py` checks. Times are CPU seconds.
"""

from skyloom.engine.costs import Cost
from skyloom.instrument.pixelisations import AlmGrid, CarGrid, Grid, HealpixGrid
from skyloom.smallscales.splice import template_lmax
from skyloom.sphere.alm import mode_count
from skyloom.sphere.analysis import (
    MAX_ITERATIONS,
    QUADRATURE_LIMIT,
    SPARSE_DEFECT_LIMIT,
    band_limit,
)
from skyloom.sphere.resample import CONTINUED_LIMIT
from skyloom.sphere.synthesis import mb_in_batch

MARGIN = 1.1  # on memory, since a job that has asked for too little is killed
KERNELS_MB = 205.0  # a process that has loaded numba
BATCHED_TIME = 0.5  # of a transform in a batch, relative to one on its own
BESIDE_MAP_MB = 0.013  # its header and its receipt
COPY = Cost(0.01, 60, 1, parallel=False)


def map_mb(nside: int, rows: float = 1) -> float:
    return rows * 48e-6 * nside**2


def alm_mb(lmax: int, rows: float = 1) -> float:
    return rows * 8e-6 * mode_count(lmax)


def series_mb(nside: int, lmax: int, rows: float = 1) -> float:
    """The memory for the Fourier series of every ring, in MB."""
    return rows * 32e-6 * nside * (lmax + 1)


def batch_mb(nside: int, lmax: int, rows: int, count: int, is_synthesis: bool) -> float:
    """The memory for transforming `count` maps together, with two blocks of Fourier series."""
    return count * (mb_in_batch(nside, lmax, rows, is_synthesis) + 4e-3 * rows * nside)


def transform_seconds(nside: int, lmax: int, rows: int) -> float:
    """A Fourier transform of each ring, and Legendre sums on as many rings as lmax needs."""
    return rows * (1.0e-7 * nside**2 + 0.55e-10 * lmax**2 * min(4 * nside, 2 * lmax))


def analysis_seconds(nside: int, lmax: int, rows: int) -> float:
    """One transform; then least squares iterates on a few rings or, for a high lmax, on all."""
    transform = transform_seconds(nside, lmax, rows)
    if lmax <= QUADRATURE_LIMIT * nside:
        return transform
    if lmax <= SPARSE_DEFECT_LIMIT * nside:
        return transform + 3e-7 * rows * lmax**2
    return (3 + 2 * MAX_ITERATIONS) * transform


def in_memory(
    nside: int, copies: float, saved: int, seconds: float = 0.0, base: float = 110
) -> Cost:
    """A job that holds about `copies` single maps at once, and saves `saved` of them."""
    seconds_in_all = 0.1 + 0.5e-7 * copies * nside**2 + seconds
    return Cost(seconds_in_all, base + map_mb(nside) * copies, map_mb(nside, saved), seconds > 0)


def regridding(source_nside: int, nside: int, rows: int, rotated: bool = False) -> Cost:
    """The cost of reading a map, and of changing its Nside or its frame."""
    pixels = rows * max(source_nside, nside) ** 2
    seconds = 0.05 + pixels * (3e-7 if source_nside == nside else 1e-6)
    memory = 85 + map_mb(source_nside, rows + 0.6)
    if source_nside != nside:
        memory += 40 + map_mb(nside, rows)
    if rotated:
        lmax = CONTINUED_LIMIT * source_nside
        seconds += continuation_seconds(source_nside, lmax, rows) + rotation_seconds(lmax, rows)
        memory += continuation_mb(source_nside, lmax, rows)
    return Cost(seconds, memory, map_mb(nside, rows), rotated or source_nside != nside)


def template(nside: int, rows: int) -> Cost:
    seconds = analysis_seconds(nside, template_lmax(nside), rows)
    return in_memory(nside, 5 + rows, rows, seconds)


def matched_splice(ell_1: int, template_nside: int) -> Cost:
    """The template is read whole; the fit and the trial skies are at an Nside of about ell_1."""
    seconds = 2 + 1.5 * (ell_1 / 100) ** 2 + 3e-6 * template_nside**2
    memory = 450 + map_mb(2 * ell_1, 30) + map_mb(template_nside, 6)
    return Cost(seconds, memory, 5 + 1e-4 * ell_1**2)


def painting_seconds(grid: HealpixGrid | CarGrid, count: int, radius: float) -> float:
    """For `count` sources whose profiles end at `radius`, in radians."""
    share = min(radius**2 / 4, 1)
    return count * (1e-6 + 2.3e-8 * share * grid.size)


def delta_alm_seconds(grid: HealpixGrid | CarGrid, lmax: int) -> float:
    """The time for the a_lm of point sources, with the synthesis that follows."""
    return 0.3 + transform_seconds(lmax // 2, lmax, 6) + 1e-6 * lmax**2 + 3e-8 * grid.size


def file_mb(grid: Grid, share: float = 1.0) -> float:
    """The size of a map's file, whose footprint is the fraction `share` of the sky."""
    if isinstance(grid, AlmGrid):
        return alm_mb(grid.lmax, 4.5) + 2 * BESIDE_MAP_MB
    if isinstance(grid, CarGrid):
        rows, columns = grid.shape
        size = 3e-6 * rows * columns * (8 if grid.dtype == "float64" else 4)
        return size * min(1, 1.3 * share) + BESIDE_MAP_MB
    # A partial map also lists its pixels.
    return map_mb(grid.nside, 3 if share == 1 else 4 * share) + BESIDE_MAP_MB


def continuation_seconds(nside: int, lmax: int, rows: int) -> float:
    analysis = analysis_seconds(nside, band_limit(nside), rows)
    return analysis + transform_seconds(2 * nside, lmax, rows) + 5e-7 * rows * nside**2


def continuation_mb(nside: int, lmax: int, rows: int) -> float:
    interpolated = map_mb(2 * nside, rows) + series_mb(2 * nside, lmax, min(rows, 2))
    return interpolated + alm_mb(lmax, 2.5 * rows)


def rotation_seconds(lmax: int, rows: int) -> float:
    return 1.25e-10 * max(rows, 2) * lmax**3


def analysis_mb(nside: int, lmax: int, rows: int) -> float:
    widest = min(rows, 2)
    first_pass = series_mb(nside, lmax, rows) + alm_mb(lmax, rows + 1)
    if lmax <= QUADRATURE_LIMIT * nside:
        return first_pass
    vectors = alm_mb(lmax, rows + 4.5 * widest)
    if lmax <= SPARSE_DEFECT_LIMIT * nside:
        couplings = 0.015 * lmax
        return max(first_pass, vectors) + couplings
    return max(first_pass, vectors + series_mb(nside, lmax, widest))
