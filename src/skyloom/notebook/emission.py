"""A sky through a band, with no noise."""

from collections.abc import Iterator, Sequence

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.integration import Sky, band_map
from skyloom.emission.laws import band_mean
from skyloom.engine.specs import StoredArray
from skyloom.notebook.builder import Builder
from skyloom.planning.cmb import plan_cmb, plan_dipole, stored_scalars
from skyloom.planning.context import Context
from skyloom.planning.skies.models import ModelInBand, model_in_band
from skyloom.planning.skies.resolution import Resolution
from skyloom.scripts.skies.stored_component import ComponentGrid, StoredComponent
from skyloom.sky.cmb_model import Cmb
from skyloom.sphere.alm import apply_window, resized
from skyloom.sphere.analysis import analyse, band_limit
from skyloom.sphere.grid import ARCMIN, Array, healpix, nside_of, pixel_area
from skyloom.sphere.resample import filtered, resample
from skyloom.sphere.rotation import Frame, in_frame, rotate
from skyloom.sphere.synthesis import synthesise
from skyloom.sphere.windows import gaussian_beam, gaussian_reach

KEPT_SKIES = 8


class Emission:
    """Integrates the models of a `Sky` over bands, and keeps what later calls can reuse."""

    def __init__(self, builder: Builder, seed: int, resolution: Resolution) -> None:
        self.builder = builder
        self.seed = seed
        self.resolution = resolution
        self._skies: dict[str, Sky] = {}
        self._cmb: tuple[object, Array] = None, np.zeros(0)
        """The model and the Nside of the last map of the CMB, and that map."""

    def models(
        self, names: Sequence[str], band: Bandpass, threads: int | None = None
    ) -> list[ModelInBand]:
        """Build those of the named models that have maps or a catalogue."""
        given = [name for name in names if not self.builder.project.models[name].generated]

        def plan(context: Context) -> list[ModelInBand]:
            return [
                model_in_band(context, name, self.seed, self.resolution, band) for name in given
            ]

        return self.builder.built(plan, threads)

    def components(self, names: Sequence[str], band: Bandpass) -> list[StoredComponent]:
        return [each for model in self.models(names, band) for each in model.components]

    def in_band(
        self, names: Sequence[str], band: Bandpass, nside: int | None, threads: int | None
    ) -> Array:
        """Galactic I, Q and U in uK_RJ, by default at the Nside of the finest component."""
        threads = threads or self.builder.threads
        models = self.models(names, band, threads)
        components = [each for model in models for each in model.components]
        finest = max((each.amplitude.nside for each in components), default=self.resolution.output)
        nside = nside or finest
        total = np.zeros((3, 12 * nside**2), np.float32)
        for maps in self._band_maps(components, band, threads):
            if nside_of(maps) != nside:
                maps = resample(maps, nside, threads=threads)
            total[: len(maps)] += maps
        for sources in (model.sources for model in models if model.sources):
            points, flux = sources.load("galactic")
            pixels = healpix(nside).ang2pix(points.places)
            for row, values in zip(total, points.stokes(flux) / pixel_area(nside), strict=True):
                np.add.at(row, pixels, values.astype(np.float32))
        for name in names:
            kind = self.builder.project.models[name].generated
            if kind == "cmb":
                maps = self._cmb_map(name, nside, threads)
            elif kind == "dipole":
                dipole = plan_dipole(self.builder.context, name, band, "galactic")
                maps = synthesise(dipole.load(), nside, threads=threads)
            else:
                continue
            total[: len(maps)] += np.float32(band_mean("cmb", band, {})) * maps
        return total

    def _cmb_map(self, name: str, nside: int, threads: int) -> Array:
        lmax = band_limit(nside)
        cmb = self.builder.built(lambda context: plan_cmb(context, name, lmax, "galactic"), threads)
        if self._cmb[0] != (cmb, nside):
            self._cmb = (cmb, nside), cmb_map(self.builder, name, self.seed, nside, lmax, threads)
        return self._cmb[1]

    def _band_maps(
        self, components: Sequence[StoredComponent], band: Bandpass, threads: int
    ) -> Iterator[Array]:
        """Yield the band integral of the components on each grid."""
        grids: dict[ComponentGrid, list[StoredComponent]] = {}
        for each in components:
            grids.setdefault(each.grid, []).append(each)
        for (nside, frame, lmax, _), on_grid in grids.items():
            maps = band_map(self._opened(on_grid), band, threads=threads)
            if frame != "galactic":
                maps = in_frame(maps, frame, "galactic", threads=threads)
            if lmax and lmax < band_limit(nside):
                alm = analyse(maps, band_limit(nside), threads=threads).alm
                maps = synthesise(resized(alm, lmax), nside, threads=threads)
            yield maps

    def _opened(self, components: list[StoredComponent]) -> Sky:
        """Open some components, and keep them, since finding their ranges reads every map."""
        key = self.builder.context.graph.keys.digest(components)
        if key not in self._skies:
            if len(self._skies) == KEPT_SKIES:
                del self._skies[next(iter(self._skies))]
            self._skies[key] = Sky([each.open() for each in components])
        return self._skies[key]


def cmb_map(
    builder: Builder, name: str, seed: int, nside: int, lmax: int, threads: int | None = None
) -> Array:
    """Draw the Galactic IQU of a model of the CMB up to `lmax`, in uK_CMB."""

    def plan(context: Context) -> tuple[Cmb, StoredArray | None]:
        cmb = plan_cmb(context, name, lmax, "galactic")
        return cmb, stored_scalars(context, cmb, seed)

    threads = threads or builder.threads
    cmb, stored = builder.built(plan, threads)
    return synthesise(cmb.draw(seed, stored, threads), nside, threads=threads)


def smoothed_and_rotated(maps: Array, fwhm: float, frame: Frame, threads: int) -> Array:
    """Smooth Galactic IQU with a Gaussian beam, of FWHM in arcmin, and rotate it to a frame."""
    lmax = band_limit(nside_of(maps))
    if fwhm and gaussian_reach(fwhm * ARCMIN) <= lmax:
        # Nothing is left past the band limit, so one pair of transforms does both.
        alm = analyse(maps, lmax, threads=threads).alm
        apply_window(alm, gaussian_beam(fwhm * ARCMIN, lmax))
        alm = rotate(alm, "galactic", frame, threads=threads)
        return synthesise(alm, nside_of(maps), threads=threads)
    if fwhm:
        maps = filtered(maps, gaussian_beam(fwhm * ARCMIN, lmax + 1), threads=threads)
    return maps if frame == "galactic" else in_frame(maps, "galactic", frame, threads=threads)
