"""Spherical-harmonic analysis of HEALPix maps.

HEALPix has no exact quadrature rule, so analysis means solving G a = b. Here b is the adjoint
synthesis of the map, and the Gram operator G is a synthesis followed by its adjoint. G differs from
the identity on only a few rings (see `skyloom.sphere.defect`), so the map is transformed once, and
the iterations visit only those rings. Up to lmax = 1.5 Nside, ring weights remove all of the
difference except for aliasing near the poles.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import product

import numpy as np
from ducc0 import sht
from threadpoolctl import ThreadpoolController

from skyloom.sphere.alm import inner, lmax_of, mode_count
from skyloom.sphere.defect import Defect, DirectDefect, aliasing, as_real_field, ring_sum_error
from skyloom.sphere.grid import (
    Array,
    Pixels,
    Rings,
    blocks,
    chunks,
    in_threads,
    nside_of,
    pixel_area,
    rings,
    spin_parts,
)
from skyloom.sphere.synthesis import (
    adjoint_synthesis,
    is_batched,
    zonal_moments,
    zonal_profile,
)

# The highest multipole of each method, in units of Nside.
QUADRATURE_LIMIT = 1.5
LEAST_SQUARES_LIMIT = 2.5
SPARSE_DEFECT_LIMIT = 2.6
# The error of the conjugate gradients is concentrated at the poles, so its rms must be very small.
TOLERANCE = 1e-7
MAX_ITERATIONS = 12
UNCONVERGED = 1e-5  # a larger `solver_error` is worth a warning
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Analysis:
    """The harmonic coefficients of a map, and how well they describe it.

    Attributes
    ----------
    alm
        Coefficients of shape (rows, modes).
    method
        How they were found: "quadrature" or "least squares", or "given" if there was no map.
    residual
        The rms of the part of the map that the coefficients do not describe, as a fraction of the
        map's rms. It is zero for a band-limited map.
    solver_error
        |G a - b| / |b|, or the error of an approximation to G if that is larger.
    """

    alm: Array
    method: str
    residual: float
    solver_error: float


def band_limit(nside: int) -> int:
    """Return 2.5 Nside, the highest multipole that can be recovered reliably from a map."""
    return int(LEAST_SQUARES_LIMIT * nside)


def analyse(maps: Pixels, lmax: int, *, always_fit: bool = False, threads: int = 1) -> Analysis:
    """Compute the a_lm of a map, as healpy's `map2alm`.

    Up to lmax = 1.5 Nside this is a quadrature with ring weights. Above that it is a least-squares
    fit, which is reliable up to `band_limit`.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels). It is read once, in blocks, so it need not be in
        memory.
    lmax
        The highest multipole to compute.
    always_fit
        Whether to fit by least squares at any lmax. Healpy's iterations converge to that fit.
    threads
        The number of threads to use.

    Returns
    -------
    analysis
        T, EB or TEB coefficients, with the unit and the precision of the map, and their errors.
    """
    return analyse_batch(maps, 1, lmax, always_fit=always_fit, threads=threads)[0]


def analyse_batch(
    maps: Pixels,
    count: int,
    lmax: int,
    tolerance: float = 0,
    *,
    always_fit: bool = False,
    threads: int = 1,
) -> list[Analysis]:
    """Do as `analyse` for several maps at once. This is fastest if the maps are alike.

    Parameters
    ----------
    maps
        `count` maps of I, QU or IQU, one below another, of shape (count x rows, pixels).
    lmax
        The highest multipole to compute.
    tolerance
        The residual at which least squares may stop, relative to the part of each map at latitudes
        above 30 degrees. By default it converges as far as float32 allows.
    always_fit
        As in `analyse`.
    threads
        The number of threads to use.

    Returns
    -------
    analyses
        The coefficients of each map, with their errors.
    """
    nside = nside_of(maps)
    is_quadrature = lmax <= QUADRATURE_LIMIT * nside and not always_fit
    weights = _weights(nside, is_quadrature)
    squares = np.zeros((maps.shape[0], len(weights)))

    def read(block: Rings) -> Array:
        values = maps[:, block.pixels]
        starts = block.layout["ringstart"].astype(int)
        squares[:, block.index] = [np.add.reduceat(row**2, starts) for row in values]
        return values

    rows = maps.shape[0] // count
    complex_type = np.result_type(maps[:, :1].dtype, np.complex64)
    if complex_type == np.complex64 and is_batched(nside, lmax, count * rows):
        from skyloom.sphere.batched import BatchedTransform  # numba is slow to import

        alm = BatchedTransform(nside, lmax, count, rows, threads).adjoint(read, weights)
    else:
        alm = np.empty((count, rows, mode_count(lmax)), complex_type)
        _adjoint_by_ducc0(read, alm, nside, weights, threads)
    as_real_field(alm, lmax)

    # So far `alm` is b, which the solution now replaces.
    power = (squares * weights).reshape(count, rows, -1)
    is_polar = np.abs(np.cos(rings(nside).theta)) > 0.5
    alm_power = np.zeros(count)
    solver_error = np.zeros(count)
    for part, spin in spin_parts(rows):
        allowed = tolerance * np.sqrt(power[:, part, is_polar].sum(axis=(1, 2)))
        # The solver's matrix products are so thin that threads of BLAS would mostly spin.
        with _thread_pools().limit(limits=1):
            described, error = _solve(alm[:, part], nside, spin, is_quadrature, allowed, threads)
        alm_power += described
        solver_error = np.maximum(solver_error, error)

    method = "quadrature" if is_quadrature else "least squares"
    map_power = power.sum(axis=(1, 2))
    lost = (map_power - alm_power).clip(0) / np.where(map_power > 0, map_power, 1)
    return [
        Analysis(each, method, float(residual), float(error))
        for each, residual, error in zip(alm, np.sqrt(lost), solver_error, strict=True)
    ]


def pixel_sums(maps: Array, lmax: int, *, threads: int = 1) -> Array:
    """Estimate a_lm with equal pixel weights, as healpy's `map2alm` with `iter=0`.

        a_lm = (4 pi / pixels) sum_p f_p conj(Y_lm(p))

    This is faster than `analyse`. It is accurate enough for power spectra, and for fields that have
    only small scales.

    Parameters
    ----------
    maps
        I, QU or IQU, of shape (rows, pixels).
    lmax
        The highest multipole to compute.
    threads
        The number of threads to use.

    Returns
    -------
    alm
        Coefficients of shape (rows, modes).
    """
    alm = adjoint_synthesis(maps, rings(nside_of(maps)), lmax, threads=threads)
    alm *= 4 * np.pi / maps.shape[1]
    return alm


@cache
def ring_weights(nside: int) -> Array:
    """Compute quadrature weights that integrate zonal harmonics exactly up to degree 3 Nside.

    Of all such weights, these are the closest to the pixel area.

    Parameters
    ----------
    nside
        The HEALPix resolution.

    Returns
    -------
    weights
        The weight of one pixel on each ring, in steradians, of shape (4 nside - 1,).
    """
    grid = rings(nside)
    ring_area = grid.nphi * pixel_area(nside)

    def moments(profile: Array) -> Array:
        return zonal_moments(grid.theta, ring_area * profile, 3 * nside)

    # A map of ones should have a_00 = sqrt(4 pi), and no other moment.
    defect = -moments(np.ones(len(ring_area)))
    defect[0] += np.sqrt(4 * np.pi)
    correction, _ = _conjugate_gradients(
        gram=lambda x: moments(zonal_profile(x, grid.theta)),
        target=defect,
        dot=lambda a, b: (a * b).sum(),
        tolerance=TOLERANCE * float(np.linalg.norm(defect)),
    )
    return pixel_area(nside) * (1 + zonal_profile(correction, grid.theta))


def _weights(nside: int, is_quadrature: bool) -> Array:
    """Return the weight of a pixel on each ring. Least squares weights all pixels equally."""
    if is_quadrature:
        return ring_weights(nside)
    return np.full(4 * nside - 1, pixel_area(nside))


def _adjoint_by_ducc0(
    read: Callable[[Rings], Array], alm: Array, nside: int, weights: Array, threads: int
) -> None:
    """Fill `alm`, of shape (maps, rows, modes), with the weighted sums over the maps' pixels."""
    lmax = lmax_of(alm)
    theta = rings(nside).theta
    series = np.empty((*alm.shape[:2], len(theta), lmax + 1), alm.dtype)
    of_all_rows = series.reshape(-1, len(theta), lmax + 1)

    def transform_rings(block: Rings) -> None:
        options = {"mmax": lmax, "ringfactor": weights[block.index], **block.layout}
        sht.map2leg(map=read(block), leg=of_all_rows[:, block.index], **options)

    in_threads(transform_rings, blocks(nside), threads)
    for (rows, spin), index in product(spin_parts(alm.shape[1]), range(len(alm))):
        leg = series[index, rows]
        if lmax < spin or not leg.any():
            alm[index, rows] = 0
            continue
        sht.leg2alm(
            leg=leg, alm=alm[index, rows], lmax=lmax, spin=spin, theta=theta, nthreads=threads
        )


@lru_cache(maxsize=4)
def _defect(nside: int, lmax: int, is_quadrature: bool) -> tuple[Defect | DirectDefect, float]:
    """Return the operator G - 1, and a bound on its error."""
    weights = _weights(nside, is_quadrature)
    if lmax > SPARSE_DEFECT_LIMIT * nside:
        return DirectDefect(nside, lmax, weights), 0.0
    couplings = list(aliasing(nside, lmax, weights))
    if is_quadrature:
        return Defect(couplings, lmax), 0.0
    nodes, misfit = ring_sum_error(nside, lmax, weights)
    return Defect(couplings + nodes, lmax), misfit


def _solve(
    sums: Array, nside: int, spin: int, is_quadrature: bool, allowed: Array, threads: int
) -> tuple[Array, Array]:
    """Solve G a = b in place, for several fields b of shape (maps, rows, modes).

    The solution is linear in b, so the principal components of the fields are solved for instead.
    If the maps are alike, most components are faint, and need hardly any iterations to reach the
    residual that is `allowed` for each map. Return the product a.b and the relative error of each.
    """
    lmax = lmax_of(sums)
    dot = partial(inner, lmax=lmax)
    power = np.array([dot(each, each) for each in sums])
    # The shortest ring has four pixels, so orders below 2 never alias.
    if lmax < 2 or not power.any():
        return power, np.zeros(len(sums))
    defect, misfit = _defect(nside, lmax, is_quadrature)

    def gram(alm: Array) -> Array:
        image = defect(alm, spin, threads=threads)
        image += alm
        return image

    # In these units, the residual of every map must fall below 1.
    norms = np.sqrt(np.where(power > 0, power, power.max()))
    units = allowed.clip(TOLERANCE * norms, UNCONVERGED * norms)
    # The residual of a quadrature lies in a few polar pixels, so its rms must be smaller still.
    target = 1e-3 if is_quadrature else 1
    touched = sums[..., : defect.modes]
    components = _principal_components(touched, units)

    def excess_of(weights: Array) -> Array:
        return defect(_combined(weights / units, touched), spin, threads=threads)

    # Solving for the correction alone keeps rounding errors out of the other modes.
    corrections = np.zeros(touched.shape, touched.dtype)
    residuals = np.zeros(len(sums))
    for index, component in enumerate(components.T):
        excess = excess_of(component)
        is_slight = dot(excess, excess) < target**2
        corrections[index], residuals[index] = _conjugate_gradients(gram, excess, dot, target)
        # `excess` now holds the residual. G is close to 1, so adding it is one more step for free.
        corrections[index] += excess
        if is_slight and index < len(sums) - 2:
            # The fainter components may need no correction at all. Their sum shows whether they do.
            excess = excess_of(components[:, index + 1 :].sum(axis=1))
            if dot(excess, excess) < (target / 4) ** 2:
                break

    for index in np.flatnonzero(power).tolist():
        correction = _combined(components[index] * units[index], corrections)
        power[index] -= dot(correction, touched[index])
        touched[index] -= correction
    errors = np.sqrt(components**2 @ residuals**2) * units / norms
    return power, np.maximum(errors, misfit)


def _principal_components(fields: Array, units: Array) -> Array:
    """Return the orthogonal matrix whose columns decorrelate `fields / units`, brightest first."""
    products = np.zeros((len(fields), len(fields)))
    for part in chunks(fields.shape[-1], 2**14):
        numbers = fields[..., part].astype(complex).view(float).reshape(len(fields), -1)
        products += numbers @ numbers.T
    return np.linalg.eigh(products / np.outer(units, units)).eigenvectors[:, ::-1]


def _combined(weights: Array, fields: Array) -> Array:
    """Return the weighted sum of complex fields of shape (maps, rows, modes)."""
    numbers = fields.view(fields.real.dtype)
    return (weights.astype(numbers.dtype) @ numbers.swapaxes(0, 1)).view(fields.dtype)


def _conjugate_gradients(
    gram: Callable[[Array], Array],
    target: Array,
    dot: Callable[[Array, Array], float],
    tolerance: float,
) -> tuple[Array, float]:
    """Solve gram(x) = target, overwriting `target`. Return x and the norm of the residual."""
    solution = np.zeros_like(target)
    residual = target
    direction = target.copy()
    square = dot(residual, residual)
    for _ in range(MAX_ITERATIONS):
        if square <= tolerance**2:
            break
        image = gram(direction)
        step = float(square / dot(direction, image))
        image *= step
        residual -= image
        solution += np.multiply(direction, step, out=image)
        del image
        previous_square = square
        square = dot(residual, residual)
        direction *= float(square / previous_square)
        direction += residual
    return solution, float(np.sqrt(square))
