"""A survey of polarisation on part of the sky, as the matched splice reads it."""

from dataclasses import dataclass, replace

import numpy as np

from skyloom.errors import InputError
from skyloom.scripts import StoredMap
from skyloom.scripts.recipes.stored_survey import StoredSurvey, in_galactic
from skyloom.smallscales.surveys import EDGE_RAMP, Survey, coarse_nside, patch_weight, survey_of
from skyloom.sphere.grid import ARCMIN, Array, nside_of
from skyloom.sphere.resample import resample
from skyloom.sphere.rotation import in_frame


@dataclass(frozen=True)
class StoredPatch:
    file: str
    maps: StoredMap
    """Q and U, or I, Q and U, on the file's own grid and frame, with NaN for blank pixels."""
    survey: StoredSurvey

    def open(self, stokes: Array, fwhm: Array, intensity_fwhm: float, ell_1: int) -> Survey:
        """Read the patch, and fill the rest of the sky with the full-sky template.

        Parameters
        ----------
        stokes
            I, Q and U of the full-sky template, of shape (3, pixels).
        fwhm
            The beam of its Q and U in radians, of shape (pixels,).
        intensity_fwhm
            The beam of its I, in radians.
        ell_1
            The multipole at which the data end.
        """
        name = f"{self.survey.name} ({self.file})"
        nside = min(nside_of(stokes), self.maps.nside)
        stokes = resample(stokes, nside)
        (fwhm,) = resample(fwhm[None], nside)
        polarisation, is_observed = self._galactic(nside, stokes[1:])
        weight = patch_weight(is_observed, coarse_nside(ell_1))
        if weight.max() < 0.5:
            raise InputError(
                f"{name} covers too little of the sky: a patch must reach at least "
                f"{np.degrees(EDGE_RAMP.mean()):.0f} degrees inside its edge"
            )

        own_fwhm, white = self.survey.beam_and_noise(nside)
        for file, values in (
            (self.survey.resolution_file, own_fwhm),
            (self.survey.variance_file, white),
        ):
            is_blank = is_observed & np.isnan(values)
            # Along the edge, files on different grids need not agree.
            if (resample(is_blank[None].astype(np.float32), nside_of(weight)) * weight > 0.5).any():
                raise InputError(f"{name}: {file} is blank in places where Q and U are not")
            is_observed &= ~is_blank
        if (own_fwhm > fwhm * (1 + 1e-5))[is_observed].all():
            raise InputError(
                f"{name} is coarser than the full-sky template everywhere: its FWHM is at least "
                f"{own_fwhm[is_observed].min() / ARCMIN:.3g} arcmin, and the template's at most "
                f"{fwhm[is_observed].max() / ARCMIN:.3g}. Remove it, or correct 'resolution'"
            )

        filled = np.concatenate([stokes[:1], np.where(is_observed, polarisation, stokes[1:])])
        fwhm = np.where(is_observed, own_fwhm, fwhm)
        survey = survey_of(filled, intensity_fwhm, fwhm, np.where(is_observed, white, 0), ell_1)
        return replace(survey, weight=weight)

    def _galactic(self, nside: int, full_sky: Array) -> tuple[Array, Array]:
        """Return Q and U on a Galactic grid, and whether each pixel was observed."""
        maps = self.maps.load()[-2:]
        maps[:, ~maps.any(axis=0)] = np.nan  # many surveys leave unobserved pixels at zero
        maps = resample(maps, nside)
        is_observed = np.isfinite(maps.sum(axis=0))
        frame = self.maps.frame
        if frame != "galactic":
            # The rotation is harmonic, so the blanks are filled first to stop them from ringing.
            maps = np.where(is_observed, maps, in_frame(full_sky, "galactic", frame))
            maps = in_frame(maps, frame, "galactic")
        return maps, in_galactic(is_observed[None], frame)[0]
