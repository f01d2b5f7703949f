"""A mock Galaxy with a disc, radio loops, log-normal clouds and an ordered magnetic field.

It has roughly the brightness and polarisation of the real sky. It is meant for trying the workflow
without downloading data, and is not suitable for science.
"""

from functools import cached_property

import numpy as np

from skyloom.smallscales.local_filter import smoothed_locally
from skyloom.smallscales.surveys import white_level
from skyloom.sphere.gaussian import draw_alm, random_stream
from skyloom.sphere.grid import ARCMIN, Array, direction, directions, healpix, pixel_area
from skyloom.sphere.resample import filtered
from skyloom.sphere.synthesis import synthesise
from skyloom.sphere.windows import smoothing_window

SEED = 408
MAX_LMAX = 1536  # no template is analysed further
# Longitude, latitude and radius in degrees, and brightness: Loops I, II and III, roughly.
LOOPS = ((329, 17.5, 58, 130), (100, -32.5, 45, 35), (124, 15.5, 32, 40))
# GNILC's beams in arcmin, from the faintest sky to the brightest, and the percentiles between them.
BEAMS = (80, 60, 30, 20, 15, 10, 7, 5)
BEAM_PERCENTILES = (35, 50, 65, 75, 83, 90, 95)
DEPTH = 30  # uK_RJ arcmin in Q and U, which is about Planck's at 353 GHz


class MockGalaxy:
    """The mock Galaxy on a HEALPix grid.

    Every map has the shape (rows, pixels) and is in Galactic coordinates. Brightness is in uK_RJ
    unless a method says otherwise.

    Parameters
    ----------
    nside
        The HEALPix resolution.
    threads
        The number of threads to use.
    """

    def __init__(self, nside: int, *, threads: int = 1) -> None:
        self.nside = nside
        self.threads = threads
        theta, phi = healpix(nside).pix2ang(np.arange(12 * nside**2)).astype(np.float32).T
        self.latitude = np.pi / 2 - theta
        self.longitude = (phi + np.pi) % (2 * np.pi) - np.pi  # from -pi to pi

    def turbulence(self, name: str, slope: float, rows: int = 1) -> Array:
        """Draw a Gaussian field whose variance would be 1 if the grid resolved every scale.

        Parameters
        ----------
        name
            The name of the field's random stream.
        slope
            The slope of D_ell.
        rows
            1 for a scalar, or 2 for Q and U with twice as much power in E as in B.

        Returns
        -------
        maps
            Maps of shape (rows, pixels).
        """
        ell = np.arange(MAX_LMAX + 1.0)
        cl = np.where(ell >= 2, (ell + 4) ** (slope - 2), 0)
        cl /= (2 * ell + 1) @ cl / (4 * np.pi)
        fractions = [1.0] if rows == 1 else [4 / 3, 2 / 3]
        covariance = np.diag(fractions)[..., None] * cl
        alm = draw_alm(covariance, min(2 * self.nside, MAX_LMAX), SEED, name, threads=self.threads)
        return synthesise(alm, self.nside, threads=self.threads)

    def disc(self, height: float, spread: float) -> Array:
        """Make a map of a disc that peaks at 1 towards the Galactic centre.

            (0.15 + 0.85 exp(-l^2 / 2 spread^2)) sech(b / height)

        Parameters
        ----------
        height, spread
            The widths in latitude b and in longitude l, in degrees.

        Returns
        -------
        disc
            A map of shape (1, pixels).
        """
        height = float(np.radians(height))
        spread = float(np.radians(spread))
        along = 0.15 + 0.85 * np.exp(-0.5 * (self.longitude / spread) ** 2)
        return (along / np.cosh(np.minimum(np.abs(self.latitude) / height, 50)))[None]

    def polarisation(self, name: str, intensity: Array, fraction: float) -> Array:
        """Make polarisation that is perpendicular to a turbulent field along the local arm.

        Parameters
        ----------
        name
            The name of the component, which selects the random stream.
        intensity
            A map of shape (1, pixels).
        fraction
            The typical polarisation fraction. It is reduced in the Galactic plane.

        Returns
        -------
        polarisation
            Q and U, of shape (2, pixels), with P < I.
        """
        offset = self.longitude - np.float32(np.radians(70))
        # The ordered field's components on the sky.
        south = np.sin(self.latitude) * np.cos(offset)
        east = -np.sin(offset)
        ordered = np.array([east**2 - south**2, -2 * south * east])
        tensor = fraction * (0.7 * ordered + 0.45 * self.turbulence(f"{name} field", -0.5, rows=2))
        tensor *= 1 - 0.8 * self.disc(6, 70)
        return intensity * tensor / np.sqrt(1 + (tensor**2).sum(axis=0))

    @cached_property
    def clouds(self) -> Array:
        """The Gaussian field whose exponential gives the dust its structure."""
        return self.turbulence("clouds", -0.8)

    @cached_property
    def dust(self) -> Array:
        """I, Q and U of thermal dust at 353 GHz."""
        slab = 22 / np.hypot(np.sin(self.latitude), 0.08) ** 1.4
        intensity = (slab + 9000 * self.disc(1.5, 45)) * np.exp(0.55 * self.clouds)
        return np.concatenate([intensity, self.polarisation("dust", intensity, 0.11)])

    def observed_dust(self) -> tuple[Array, Array, Array]:
        """Observe the polarisation of dust as GNILC does, with noise and a varying beam.

        Returns
        -------
        polarisation
            Q and U, of shape (2, pixels).
        fwhm
            Their beam in arcmin, of shape (pixels,). It is widest where the dust is faint.
        variance
            The variance of their noise, of shape (pixels,).
        """
        brightness = filtered(np.log(self.dust[:1]), smoothing_window(np.radians(10)))[0]
        steps = np.searchsorted(np.percentile(brightness[::7], BEAM_PERCENTILES), brightness)
        fwhm = np.array(BEAMS, np.float32)[steps]
        white = (DEPTH * ARCMIN) ** 2
        noise = random_stream(SEED, "noise").standard_normal((2, len(fwhm)), np.float32)
        noisy = self.dust[1:] + float(np.sqrt(white / pixel_area(self.nside))) * noise
        variance = white / white_level(np.ones(1), fwhm * ARCMIN, self.nside)
        return smoothed_locally(noisy, fwhm * ARCMIN), fwhm, variance

    @cached_property
    def synchrotron(self) -> Array:
        """I, Q and U of synchrotron emission at 23 GHz."""
        smooth = 55 + 170 * self.disc(22, 60) + 1100 * self.disc(3, 40)
        vectors = directions(self.nside)
        for longitude, latitude, radius, brightness in LOOPS:
            centre = direction(*np.radians([longitude, latitude]))
            rim = np.degrees(np.arccos(np.clip(vectors @ centre, -1, 1))) - radius
            side = 0.5 + 0.5 * np.tanh(4 * self.latitude * np.sign(latitude))
            smooth += brightness * side * np.exp(-0.5 * (rim / 4) ** 2)
        intensity = smooth * np.exp(0.16 * self.turbulence("cosmic rays", -1.0))
        return np.concatenate([intensity, self.polarisation("synchrotron", intensity, 0.2)])

    def dust_beta(self, layer: str = "") -> Array:
        """Return the spectral index of dust. Each name of a `layer` has its own random field."""
        return 1.55 + 0.08 * self.turbulence(f"beta{layer}", -0.3)

    def dust_temperature(self, layer: str = "") -> Array:
        """Return the dust temperature in K, higher in the inner Galaxy and where beta is low."""
        own = 0.7 * self.turbulence(f"temperature{layer}", -0.5)
        return 19.5 + own - 9 * (self.dust_beta(layer) - 1.55) + 2.5 * self.disc(5, 30)

    def synchrotron_beta(self) -> Array:
        """Return the spectral index of synchrotron in uK_RJ, which is flatter in the plane."""
        return -3.02 + 0.05 * self.turbulence("index", -0.8) + 0.12 * self.disc(12, 80)

    def free_free(self) -> Array:
        """Return the intensity of free-free emission at 30 GHz."""
        return (5 + 9000 * self.disc(1.2, 40)) * np.exp(0.9 * self.turbulence("ionised", -0.7))

    def carbon_monoxide(self) -> Array:
        """Return the CO 1-0 line in K km/s, which is significant only in dense clouds."""
        intensity = self.dust[:1]
        return 0.012 * intensity**2 / (intensity + 1500)
