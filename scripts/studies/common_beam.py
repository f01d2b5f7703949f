"""Channel maps brought to one beam, to the Galactic frame and to uK_CMB."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from skyloom.errors import InputError
from skyloom.instrument.channel import Beam
from skyloom.instrument.common_beam import Rebeaming
from skyloom.instrument.coverage import on_healpix
from skyloom.io.maps.healpix_files import read_columns, read_header
from skyloom.scripts import Cost, Job, Spec, Stored, StoredArray, StoredMap, costs
from skyloom.separation.ilc.masking import margin
from skyloom.sphere.analysis import band_limit
from skyloom.sphere.grid import Array, stokes_rows
from skyloom.sphere.rotation import Frame, rotate, rotated_map
from skyloom.sphere.windows import Taper


@dataclass(frozen=True)
class BeamedMap:
    """A map, and the window function that it was made with."""

    map: StoredMap | Stored
    """A map that was read from a user's file, or one of the suite's channel maps."""
    nside: int
    frame: Frame
    beam: Beam
    taper: Taper | None = None
    has_pixel_window: bool = False
    lmax: int | None = None
    """The multipole at which the map was cut sharply, if it was."""
    gain: float = 1.0
    """The factor from a channel map's unit to uK_CMB."""
    file_name: str | None = None
    """The user's file, if its blank pixels were read as zero and must still be checked."""

    @property
    def pixel_nside(self) -> int | None:
        return self.nside if self.has_pixel_window else None

    def load(self) -> Array:
        """Read the map in uK_CMB, as an array of shape (Stokes parameters, pixels)."""
        if isinstance(self.map, StoredMap):
            return self.map.load()
        path = self.map.path
        return self.gain * np.nan_to_num(read_columns(path, read_header(path), [0, 1, 2]))


class CommonBeam(Spec):
    makes = ("channels.npy",)
    """Galactic values in uK_CMB, of shape (channels, 3, values). They are T, E and B if `lmax` is
    given, and I, Q and U if `nside` is."""
    maps: Sequence[BeamedMap]
    fwhm: float
    """The common beam, in arcmin."""
    taper: Taper | None = None
    """The taper that the common beam ends in."""
    lmax: int | None = None
    nside: int | None = None
    distance: StoredArray | None = None
    """The distance from each Galactic pixel to the unobserved sky, in radians. That sky is set
    to zero."""
    via: int | None = None
    """The Nside at which the smoothed maps are sampled, before they are averaged down to `nside`.
    That average smooths a finer grid more. By default each map keeps its own."""

    def cost(self) -> Cost:
        count = len(self.maps)
        finest = max(each.nside for each in self.maps)
        seconds = count * costs.analysis_seconds(finest, self.lmax or band_limit(finest), 3)
        kept_mb = costs.map_mb(self.nside or self.lmax or 0, 6 * count)
        return costs.in_memory(finest, 30, 0, seconds, 130 + kept_mb)

    def run(self, job: Job) -> None:
        channels = []
        for channel in self.maps:
            values = self._rebeamed(channel, job.threads)
            padded = np.zeros((3, values.shape[1]), values.dtype)
            padded[stokes_rows(len(values))] = values
            channels.append(padded)
        job.save("channels", np.array(channels))

    def _rebeamed(self, channel: BeamedMap, threads: int) -> Array:
        maps = self._observed_part(channel)
        change = Rebeaming(channel.beam, self.fwhm, channel.pixel_nside, channel.taper, self.taper)
        if self.lmax:
            alm = change.alm(maps, self.lmax, threads=threads)
            return rotate(alm, channel.frame, "galactic", threads=threads)
        if channel.frame != "galactic":
            maps = rotated_map(maps, channel.frame, "galactic", threads=threads)
        return change.maps(maps, self.nside or channel.nside, via=self.via, threads=threads)

    def _observed_part(self, channel: BeamedMap) -> Array:
        """Read a map, set the unobserved sky to zero, and refuse blank pixels in the rest."""
        maps = channel.load()
        needed = np.ones(maps.shape[1], bool)
        if self.distance:
            galactic = self.distance.load()[None].astype(np.float32)
            (distance,) = on_healpix(galactic, "galactic", channel.frame, channel.nside)
            maps = maps * (distance > 0)
            needed = distance > margin(self.fwhm) + 2 * np.pi / (3 * channel.nside)
        if channel.file_name and (blank := np.count_nonzero(needed & ~maps[-2:].any(axis=0))):
            raise InputError(
                f"{channel.file_name} has {blank} pixels that are blank or zero on the observed "
                "sky; give the experiment its 'footprint' or 'hits', or set 'blank: fill' for the "
                "map"
            )
        return maps
