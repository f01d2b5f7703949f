"""A map in skyloom's one convention, on the grid and in the frame asked for, from FITS files."""

from dataclasses import dataclass

import numpy as np

from skyloom.io.maps.ingest import Reading, read_map
from skyloom.scripts import Cost, File, Job, Spec, costs
from skyloom.sphere.resample import resample, resample_as_scalars
from skyloom.sphere.rotation import Frame, in_frame, rotated_pixels


@dataclass(frozen=True)
class MapSource:
    file: File
    reading: Reading


class Ingest(Spec):
    makes = ("map.npy",)
    sources: tuple[MapSource, ...]
    rows: int
    source_nside: int
    source_frame: Frame
    nside: int
    frame: Frame
    as_angle: bool
    """Whether the map is an angle, to be stored as the Q and U of a unit vector."""
    by_pixel: bool
    """Whether it is rotated by moving pixels, as a mask must be."""
    as_scalars: bool
    """Whether Q and U are resampled as PySM does it."""

    def cost(self) -> Cost:
        return costs.regridding(
            self.source_nside, self.nside, self.rows, self.source_frame != self.frame
        )

    def run(self, job: Job) -> None:
        files = [(source.file.path, source.reading) for source in self.sources]
        maps, _ = read_map(files, job.note)
        if self.as_scalars:
            maps = resample_as_scalars(maps, self.nside)
        if self.as_angle:
            maps = np.concatenate([np.cos(2 * maps), np.sin(2 * maps)])
        if self.by_pixel:
            maps = rotated_pixels(maps, self.source_frame, self.frame)
        elif self.source_frame != self.frame:
            maps = in_frame(maps, self.source_frame, self.frame, threads=job.threads)
        job.save("map", resample(maps, self.nside, threads=job.threads))
