"""Measure one sky as the Pan-Experiment Galactic Science Group (2025) do in their section 5."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.component import Component
from skyloom.emission.integration import Sky, band_map
from skyloom.emission.units import UK_CMB, Unit
from skyloom.smallscales.bands import ABOVE, BELOW, nside_for
from skyloom.smallscales.filaments import alignment, field_direction
from skyloom.smallscales.layers import CALIBRATION_ELL_RANGE, CALIBRATION_FREQUENCIES
from skyloom.smallscales.tables import SCALES
from skyloom.sphere.alm import band_correlation
from skyloom.sphere.analysis import analyse, band_limit
from skyloom.sphere.grid import Array, nside_of
from skyloom.sphere.masks import masked_alm
from skyloom.sphere.resample import resample
from skyloom.sphere.windows import gaussian_beam
from skyloom.validation import bicep, extragalactic, minkowski
from skyloom.validation.masks import PAIRS, d_ell, logarithmic_bins
from skyloom.validation.patches import patch_powers, without_large_scales
from skyloom.validation.published import BK_FREQUENCIES, DECORRELATION_FREQUENCIES, Family

PATCHES = "patches |b|>30"
AROUND_80 = slice(60, 100)  # the multipoles over which D_80 is the mean
TE_BANDS = {"low": (20, 50), "high": (120, 600)}
LEAST_BEAM = 0.1  # spectra end where the beam falls below this
Q_AND_U = slice(1, 3)  # of I, Q and U
SkyAt = Callable[[float], Array]
"""From a frequency in GHz to IQU in uK_CMB, of shape (3, pixels)."""


class Metric(NamedTuple):
    name: str
    region: str
    value: float


@dataclass
class Curves:
    """What the figures show. One that was not measured is empty. Powers are D_ell in uK_CMB^2."""

    ell: list[float] = field(default_factory=list)
    spectra: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """At `ell`: by region, and then by pair, such as TE."""
    patches_low: list[float] = field(default_factory=list)
    patches_high: list[float] = field(default_factory=list)
    """BB in each disc; NaN if the grid does not resolve it."""
    bicep_ell: list[float] = field(default_factory=list)
    bicep_bb: list[float] = field(default_factory=list)
    """Of dust at 353 GHz, or of synchrotron at 23."""
    decorrelation: list[float] = field(default_factory=list)
    """At each of `DECORRELATION_FREQUENCIES`."""
    excess: list[float] = field(default_factory=list)
    excess_error: list[float] = field(default_factory=list)
    """In MJy/sr, for each redshift bin."""
    minkowski: dict[str, dict[str, list[list[float]]]] = field(default_factory=dict)
    """By region, and then by kind of field; of shape (functionals, thresholds).

    The kind `analytic` is what the Gaussian field should give.
    """


def sky_at(components: Sequence[Component], nside: int, *, threads: int = 1) -> SkyAt:
    """Return a function that sums the components at a frequency and averages them to `nside`."""
    sky = Sky(components)

    def at(frequency: float) -> Array:
        band = Bandpass.top_hat(frequency)
        maps = band_map(sky, band, threads=threads)
        return resample(maps, nside, threads=threads) * band.conversion(UK_CMB)

    return at


@dataclass
class Measurements:
    """The measurements of one model or one observed map, which each method adds to.

    Maps are IQU in uK_CMB, of shape (3, pixels). `splits` are one map, or two with independent
    noise, and `fwhm` is their beam in radians. What the grid does not resolve is left out.
    """

    masks: Mapping[str, Array]
    """By region, each of shape (1, pixels) on any grid."""
    threads: int = 1
    metrics: list[Metric] = field(default_factory=list)
    curves: Curves = field(default_factory=Curves)

    def powers(self, splits: list[Array], family: Family, fwhm: float = 0) -> None:
        """Make the measurements that need only one frequency."""
        self.spectra(splits, fwhm)
        if family == "dust":
            self.patches(splits, fwhm)
            self.alignment(np.mean(splits, axis=0))

    def spectra(self, splits: list[Array], fwhm: float = 0) -> None:
        """Measure D_ell on each mask, with any beam divided out, and the ratio TE / sqrt(TT EE)."""
        beam, _, _ = gaussian_beam(fwhm, band_limit(nside_of(splits[0])))
        lmax = int(np.flatnonzero(beam > LEAST_BEAM)[-1])
        bins = logarithmic_bins(lmax)
        self.curves.ell = bins.centres.tolist()
        for region in self.masks:
            alm = [self._alm(maps, region, lmax) for maps in splits]
            power = d_ell(alm[0], alm[-1]) / beam[: lmax + 1] ** 2
            self.curves.spectra[region] = {
                name: bins.mean(power[pair]).tolist() for name, pair in PAIRS.items()
            }
            if lmax >= AROUND_80.stop:
                for name, pair in PAIRS.items():
                    self._add(f"d80_{name.lower()}", region, power[pair][AROUND_80].mean())
            for name, (low, high) in TE_BANDS.items():
                (tt, te), (_, ee) = power[:2, :2, low:high].sum(axis=-1)
                if lmax >= 2 * low and tt * ee > 0:
                    self._add(f"te_correlation_{name}", region, te / np.sqrt(tt * ee))

    def alignment(self, maps: Array) -> None:
        """Measure how dust's filaments align with its magnetic field, below and above ell_1."""
        ell_1 = SCALES["dust"].ell_1
        lmax = min(band_limit(nside_of(maps)), int(2.5 * ell_1))
        # The logarithm keeps the plane from ringing. Noise may leave pixels with no intensity.
        floor = 1e-3 * np.median(np.abs(maps[0]))
        if floor == 0:
            return
        intensity = np.maximum(maps[:1], floor)
        tensor = np.concatenate([np.log(intensity), (maps[1:] / intensity).clip(-1, 1)])
        alm = analyse(tensor, lmax, threads=self.threads).alm
        direction = field_direction(alm[1:], ell_1, nside_for(lmax))
        for name, span in (("below", BELOW), ("above", ABOVE)):
            if lmax >= span[1] * ell_1:
                cosine = alignment(alm[:1], span, ell_1, direction)
                for region in self.masks:
                    mean = np.average(cosine, weights=self._mask(region, direction))
                    self._add(f"alignment_{name}", region, mean)

    def patches(self, splits: list[Array], fwhm: float = 0) -> None:
        """Measure BB at low and at high ell in the small discs, and the ratio R of the two."""
        lmax = band_limit(nside_of(splits[0]))
        _, _, b_beam = gaussian_beam(fwhm, lmax)
        high_passed = [without_large_scales(maps, threads=self.threads) for maps in splits]
        low, high = patch_powers(high_passed, lmax, b_beam, threads=self.threads)
        self.curves.patches_low = low.tolist()
        self.curves.patches_high = high.tolist()
        self._add("patch_bb_low", PATCHES, np.median(low))
        self._add("patch_bb_high", PATCHES, np.median(high))
        if np.isfinite(high).all():
            leaking_low, leaking_high = patch_powers(splits, lmax, b_beam, threads=self.threads)
            self._add("patch_ratio", PATCHES, (low / high).mean())
            self._add("patch_ratio_scatter", PATCHES, (low / high).std())
            self._add("patch_ratio_leaking", PATCHES, (leaking_low / leaking_high).mean())

    def bicep_field(self, sky: SkyAt, patch: bicep.Field, family: Family) -> None:
        """Measure BB in the BICEP/Keck field: of dust over BK18's model, or of synchrotron."""
        if len(patch.bins.edges) < 3:
            return
        region = "BK reobserved" if patch.observe else "BK purified mask"
        if family == "dust":
            powers = {nu: patch.bandpowers(sky(nu)[Q_AND_U]) for nu in BK_FREQUENCIES}
            for nu in BK_FREQUENCIES:
                gain = bicep.bk18_dust(np.array(80), nu) / bicep.AMPLITUDE
                self._add(f"bk18_ratio_{nu}", region, (powers[nu] / patch.model / gain).mean())
            drawn = powers[353]
        else:
            drawn = patch.bandpowers(sky(23)[Q_AND_U])
            self._add("bk_bb_23_ell_72", region, drawn[1])  # the second bin
        self.curves.bicep_ell = (patch.bins.centres + 0.5).tolist()  # midway between the edges
        self.curves.bicep_bb = drawn.tolist()

    def decorrelation(self, sky: SkyAt) -> None:
        """Measure R = D(217 x nu) / sqrt(D(217 x 217) D(nu x nu)) of BB at each frequency nu.

        This is their Eq. 16, on which the two layers of dust are calibrated.
        """
        maps = sky(CALIBRATION_FREQUENCIES[0])
        _, lmax = CALIBRATION_ELL_RANGE
        if band_limit(nside_of(maps)) < lmax:
            return
        _, reference = self._alm(maps[Q_AND_U], "GAL070", lmax)
        for nu in DECORRELATION_FREQUENCIES:
            _, other = self._alm(sky(nu)[Q_AND_U], "GAL070", lmax)
            correlation = band_correlation(reference, other, CALIBRATION_ELL_RANGE)
            self.curves.decorrelation.append(correlation)
            self._add(f"decorrelation_217_{nu}", "GAL070", correlation)

    def extragalactic(self, sky: SkyAt, galaxies: Array) -> None:
        """Measure the excess at 857 GHz, in MJy/sr, at the galaxies of each redshift bin."""
        nu = extragalactic.FREQUENCY
        i, _, _ = sky(nu)
        intensity = i[None] * UK_CMB.in_rj(nu) / Unit("M", "Jy/sr").in_rj(nu)
        mask = self._mask("GAL070", intensity)
        excesses, errors = extragalactic.excess_at_galaxies(
            intensity, mask, galaxies, threads=self.threads
        )
        self.curves.excess = excesses.tolist()
        self.curves.excess_error = errors.tolist()
        lower_edges = extragalactic.REDSHIFT_EDGES[:-1]
        for redshift, excess, error in zip(lower_edges, excesses, errors, strict=True):
            name = f"excess_857_z{redshift:.2f}"
            self._add(name, "GAL070", excess)
            self._add(f"{name}_error", "GAL070", error)

    def non_gaussianity(self, maps: Array) -> None:
        """Measure |V - V_Gaussian| / |V_Gaussian| for each Minkowski functional V of Stokes Q."""
        nside = nside_of(maps)
        lmax = min(2 * nside, minkowski.LMAX)
        if lmax < 2 * minkowski.ELL_MIN:
            return
        _, q, _ = maps
        mask = self._mask("GAL080", maps)
        fields = minkowski.three_kinds(q[None], mask, nside, lmax)
        for kind, alm in zip(minkowski.KINDS, fields, strict=True):
            self._functionals(kind, "GAL080", *minkowski.on_sphere(alm, nside, mask > 0.99))
            self._functionals(kind, "flat patch", *minkowski.on_plane(*minkowski.flat_patch(alm)))

    def _functionals(self, kind: str, region: str, measured: Array, analytic: Array) -> None:
        self.curves.minkowski.setdefault(region, {})[kind] = measured.tolist()
        if kind == "Gaussian":
            self.curves.minkowski[region]["analytic"] = analytic.tolist()
        distances = np.linalg.norm(measured - analytic, axis=1)
        departures = distances / np.linalg.norm(analytic, axis=1)
        name = kind.lower().replace(" ", "_")
        for number, departure in enumerate(departures):
            self._add(f"minkowski_v{number}_{name}", region, departure)

    def _add(self, name: str, region: str, value: float) -> None:
        self.metrics.append(Metric(name, region, float(value)))

    def _mask(self, region: str, maps: Array) -> Array:
        (mask,) = resample(self.masks[region], nside_of(maps))
        return mask

    def _alm(self, maps: Array, region: str, lmax: int) -> Array:
        return masked_alm(maps, self._mask(region, maps), lmax, threads=self.threads)


def patch_correlations(model: Curves, reference: Curves, kind: str) -> Iterator[Metric]:
    """Compute Pearson's coefficient between the discs' bandpowers in a model and a reference."""
    bandpowers = {
        "low": (model.patches_low, reference.patches_low),
        "high": (model.patches_high, reference.patches_high),
    }
    for name, (ours, theirs) in bandpowers.items():
        if ours and theirs and np.isfinite([ours, theirs]).all():
            coefficient = np.corrcoef(ours, theirs)[0, 1]
            yield Metric(f"patch_correlation_{name}_{kind}", PATCHES, float(coefficient))
