"""A known dust sky, observed as GNILC observes the real one, and regrown by the matched splice.

The sky and its observation are made with healpy, so that they share no code with the splice.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import healpy as hp
import numpy as np
import yaml
from helpers import run_here, write_suite

from skyloom.emission.laws import modified_blackbody
from skyloom.smallscales.realisation import Realiser
from skyloom.sphere.masks import cosine_ramp
from skyloom.sphere.resample import resample
from skyloom.sphere.windows import pixel_window
from skyloom.suite import make_plan, open_project
from skyloom.validation.bicep import Field
from skyloom.validation.masks import faintest_dust, tapered

ARCMIN = np.radians(1 / 60)
PLANCK_DEPTH = 438 * 0.0774  # uK_CMB arcmin at 353 GHz, in uK_RJ
BEAMS = (80, 60, 30, 20, 15, 10, 7, 5)
BEAM_PERCENTILES = (35, 50, 62, 72, 82, 90, 95)
SLOPES = np.array([[-0.8], [-0.42], [-0.54]])
D_100 = np.array([[0.035], [6e-4], [3e-4]])  # of i, E and B; about those of the real dust
TE = 0.35
RANDOM_FROM = 12
PYSM2_FWHM = np.radians(2.6)


@dataclass
class KnownSky:
    """Gaussian small scales in the log tensor, on the large scales of another sky.

    With `shrink`, every angle is that many times larger, for a quick test on a coarse grid.
    """

    large: np.ndarray
    """I, Q and U at any Nside."""
    seed: int
    kappa: float = 0.0
    patchiness: float = 0.0
    """The rms of the logarithm of the polarised amplitude, which varies over about 25 degrees."""
    shrink: int = 1
    follows_galaxy: bool = False
    """Whether kappa acts on all the structure below 20 degrees, and not only on the random part."""

    @property
    def nside(self):
        return 256 // self.shrink

    @property
    def lmax(self):
        return 5 * self.nside // 2

    def gaussian(self, cl, stream):
        lmax = np.shape(cl)[-1] - 1
        random = np.random.default_rng([self.seed, stream])
        alm = random.standard_normal((hp.Alm.getsize(lmax), 2)) @ [1, 1j] / 2**0.5
        alm[: lmax + 1] = 2**0.5 * alm[: lmax + 1].real
        return hp.almxfl(alm, np.sqrt(cl))

    @cached_property
    def truth(self):
        ell = np.maximum(np.arange(self.lmax + 1), 1)
        cl = D_100 * (ell * self.shrink / 100) ** SLOPES * 2 * np.pi / (ell * (ell + 1))
        cl *= ell >= RANDOM_FROM / self.shrink**0.5
        t, e, b = (self.gaussian(each, row) for row, each in enumerate(cl))
        e = TE * hp.almxfl(t, np.sqrt(cl[1] / (cl[0] + 1e-99))) + np.sqrt(1 - TE**2) * e
        small = hp.alm2map([t, e, b], self.nside)
        patches = hp.alm2map(self.gaussian(hp.gauss_beam(np.radians(25), 30) ** 2, 3), self.nside)
        small[1:] *= np.exp(self.patchiness * patches / patches.std())

        tensor = [np.log(self.large[0]), *(self.large[1:] / self.large[0])]
        alm = hp.smoothalm(hp.map2alm(tensor, 40, iter=1), np.radians(10))
        i, *polarisation = hp.alm2map(alm, self.nside)
        detail = small[0]
        if self.follows_galaxy:
            detail = i + detail - hp.smoothing(i + detail, np.radians(20), lmax=60, iter=1)
        polarisation = (polarisation + small[1:]) * np.exp(self.kappa * detail)
        xi = np.hypot(*polarisation)
        return np.exp(i + small[0]) * np.array([np.cosh(xi), *(polarisation * np.sinh(xi) / xi)])

    @cached_property
    def alm(self):
        return hp.map2alm(self.truth, self.lmax, iter=1)

    @cached_property
    def rank(self):
        """The fraction of the sky that is fainter than each pixel, after smoothing."""
        smooth = hp.smoothing(np.log(self.truth[0]), np.radians(5), lmax=100, iter=0)
        return smooth.argsort().argsort() / len(smooth)

    def observed(self, fwhm, depth, stream):
        """Return Q, U and their variance, for a map of FWHM in arcmin and a depth in uK arcmin."""
        white = np.full(self.lmax + 1, (depth * ARCMIN) ** 2)
        noisy = self.alm[1:] + [self.gaussian(white, stream + row) for row in (0, 1)]
        maps = np.zeros((3, len(fwhm)))
        for width in np.unique(fwhm):
            window = self._window(width)
            alm = [hp.almxfl(each, window) for each in noisy]
            inside = fwhm == width
            maps[:2, inside] = np.array(hp.alm2map_spin(alm, self.nside, 2, self.lmax))[:, inside]
            # The noise beyond the band limit adds to the variance of a pixel.
            sigma = width * ARCMIN / np.sqrt(8 * np.log(2))
            variance = white[0] / (4 * np.pi * sigma**2 + hp.nside2pixarea(self.nside))
            maps[2, inside] = variance
        return maps

    def _window(self, fwhm):
        return hp.gauss_beam(fwhm * ARCMIN, self.lmax) * pixel_window(self.nside, self.lmax)[0]

    def write_patch(self, inside, fwhm=9, depth=PLANCK_DEPTH / 8, name="patch.fits"):
        """Write a survey of the pixels `inside`, and return its entry for a dataset."""
        fwhm *= self.shrink
        maps = self.observed(np.full(len(inside), fwhm), depth * self.shrink, 20)
        maps[:, ~inside] = hp.UNSEEN
        units = ["uK_RJ", "uK_RJ", "uK_RJ^2"]
        hp.write_map(
            name,
            maps,
            column_names=["Q", "U", "VARIANCE"],
            column_units=units,
            dtype=np.float32,
            overwrite=True,
        )
        return {
            "polarisation": f"{name}[Q, U]",
            "resolution": fwhm,
            "variance": f"{name}[VARIANCE]",
        }

    def write_dataset(self, name="known", depth=PLANCK_DEPTH, **more):
        """Write the observed sky and a dataset that describes it, and return the dataset's path."""
        beam = 21.8 * self.shrink
        fwhm = self.shrink * np.take(BEAMS, np.searchsorted(BEAM_PERCENTILES, 100 * self.rank))
        intensity = hp.alm2map(hp.almxfl(self.alm[0], self._window(beam)), self.nside)
        hp.write_map(
            f"{name}.fits",
            [intensity, *self.observed(fwhm, depth * self.shrink, 10), fwhm],
            column_names=["I", "Q", "U", "VARIANCE", "FWHM"],
            column_units=["uK_RJ"] * 3 + ["uK_RJ^2", "arcmin"],
            dtype=np.float32,
            overwrite=True,
        )
        dust = {
            "intensity": f"{name}.fits[I]",
            "polarisation": {"file": f"{name}.fits", "columns": ["Q", "U"]},
            "beam": [beam, 0],
            "resolution": f"{name}.fits[FWHM]",
            "variance": f"{name}.fits[VARIANCE]",
            "beta": "unused.fits",
            "temperature": "unused.fits",
        }
        Path(f"{name}.yaml").write_text(yaml.safe_dump({"dust": dust | more}))
        return f"{name}.yaml"

    def as_in_pysm2(self):
        """Return I, Q and U at Nside 64, with Q and U smoothed and refilled with a random field.

        The field has the power that the smoothing removed, and follows the large scales of I.
        """
        envelope = np.exp(hp.smoothing(np.log(self.truth[0]), np.radians(10), lmax=60, iter=0))
        beam = hp.gauss_beam(PYSM2_FWHM, 160)
        lost = hp.anafast(self.truth / envelope, lmax=160, iter=0)[:3] * (1 - beam**2)
        random = hp.alm2map(
            [self.gaussian(cl, 30 + row) for row, cl in enumerate(lost)], self.nside
        )
        smooth = hp.alm2map(hp.smoothalm(self.alm, PYSM2_FWHM, inplace=False), self.nside)
        return hp.ud_grade(np.array([self.truth[0], *(smooth + envelope * random)[1:]]), 64)


def write_pysm2_dataset(maps):
    """Write the result of `as_in_pysm2` as a dataset, and return the dataset's path."""
    hp.write_map("smoothed.fits", maps, column_units="uK_RJ", dtype=np.float32, overwrite=True)
    dust = {
        "intensity": {"file": "smoothed.fits", "columns": 0},
        "polarisation": {"file": "smoothed.fits", "columns": [1, 2]},
        "resolution": f"{np.degrees(PYSM2_FWHM):g} deg",
        "synthetic_small_scales": True,
        "beta": "unused.fits",
        "temperature": "unused.fits",
    }
    Path("smoothed.yaml").write_text(yaml.safe_dump({"dust": dust}))
    return "smoothed.yaml"


def dust_recipe(**settings):
    """Run the jobs that make the recipe of d9, or of another model with one field."""
    # At this Nside the maps of the Galactic plane are not averaged down.
    suite = write_suite(**{"skies": "d9", "export": "d9", "model_nside": 256} | settings)
    graph = make_plan(open_project(suite)).graph
    (step,) = (each for each in graph.steps.values() if each.rule == "realise")
    run_here(graph, [each for each in graph.pending([step]) if each is not step])
    return step.spec.recipe.open()


def realised(recipe, nside, seed=0):
    return Realiser(recipe, nside, 5 * nside // 2).maps([seed])[0]


def real_dust(folder):
    """Return I, Q and U at 353 GHz from PySM 2's templates in a copy of PySM's host."""
    t, q, u, beta, temperature = (
        hp.read_map(Path(folder) / f"pysm_2/dust_{name}.fits")
        for name in ("t_new", "q_new", "u_new", "beta", "temp")
    )
    return np.array([t * modified_blackbody(353, 545, beta, temperature), q, u], np.float32)


def apodised(keep, nside, degrees=5):
    """Apodise a boolean mask, and bring it to an Nside."""
    return resample(tapered(keep, np.radians(degrees))[None], nside)[0]


def standard_masks(dust, nside):
    """GAL020 and GAL060, cut from the dust, and the BICEP/Keck field."""
    masks = {f"GAL0{n}": apodised(faintest_dust(dust[:1], n), nside) for n in (20, 60)}
    return masks | {"BICEP": Field(nside).windows[0]}


def band_powers(first, second, mask, low, high):
    """Return the masked TT, EE, BB and TE of two skies, as sums of D_ell from `low` to `high`."""
    alm = [
        hp.map2alm((each - [[np.average(each[0], weights=mask)], [0], [0]]) * mask, high, iter=0)
        for each in ((first,) if first is second else (first, second))
    ]
    ell = np.arange(low, high + 1)
    return hp.alm2cl(alm[0], alm[-1])[:4, low:] @ (ell * (ell + 1))


def b_correlation(first, second, mask, low, high):
    """Return the correlation coefficient of the B modes of two skies under a mask."""
    pairs = (first, second), (first, first), (second, second)
    cross, *autos = (band_powers(*pair, mask, low, high)[2] for pair in pairs)
    return cross / np.sqrt(np.prod(autos))


def southern_depth(nside):
    """The distance inside the sky south of declination -15, in degrees."""
    pole = hp.ang2vec(302.93, -27.13, lonlat=True)
    return np.degrees(np.arcsin(pole @ hp.pix2vec(nside, np.arange(12 * nside**2)))) - 15


def patch_masks(depth, faint):
    """Return masks inside a patch, on its edge and outside it.

    `depth` is the distance inside its edge in degrees, and `faint` masks the Galaxy.
    """
    return {
        "inside": faint * cosine_ramp((depth - 8) / 5),
        "edge": faint * cosine_ramp((8 - np.abs(depth - 4)) / 5),
        "outside": faint * cosine_ramp(-depth / 5),
    }
