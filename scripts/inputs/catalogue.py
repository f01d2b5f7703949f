"""The sources of a model, from its catalogue; and the list of those above its flux cut."""

import numpy as np

from skyloom.io.tables.catalogues import CatalogueReading, read_catalogue
from skyloom.scripts import Cost, File, Job, Spec
from skyloom.scripts.provenance import write_results
from skyloom.sphere.grid import Array
from skyloom.sphere.points import Points

COLUMNS = ("l", "b", "ra", "dec", "flux")


class ReadCatalogue(Spec):
    makes = ("sources.npy", "left_out.csv")
    file: File
    count: int
    reading: CatalogueReading
    flux_cut: float | None
    """In Jy at the frequency of the fluxes."""

    def cost(self) -> Cost:
        """This is the time for a text file. FITS and HDF5 take a tenth of it."""
        return Cost(
            0.1 + 1e-5 * self.count, 120 + 1e-3 * self.count, 1.2e-4 * self.count, parallel=False
        )

    def run(self, job: Job) -> None:
        frequency = self.reading.frequency
        sources = read_catalogue(self.file.path, self.reading)
        flux, _ = sources.flux_at(frequency) if frequency else np.zeros((2, len(sources)))
        is_kept = flux <= (self.flux_cut or np.inf)
        job.save("sources", sources.as_rows()[:, is_kept])
        list_sources(job, Points(*np.array(sources.points)[:, ~is_kept]), flux[~is_kept])
        if not is_kept.all():
            job.note(
                f"{np.count_nonzero(~is_kept)} of {len(sources)} sources are above "
                f"{self.flux_cut:g} Jy at {frequency:g} GHz, and are left out; they are listed in "
                "the folder sources/"
            )


def list_sources(job: Job, galactic: Points, flux: Array) -> None:
    """The brightest first, as a catalogue that skyloom reads."""
    columns = []
    for points in (galactic, galactic.rotated("galactic", "equatorial")):
        columns += [np.degrees(points.longitude), 90 - np.degrees(points.colatitude)]
    rows = np.column_stack([*columns, flux])[np.argsort(-flux, kind="stable")].tolist()
    cells = (dict(zip(COLUMNS, row, strict=True)) for row in rows)
    write_results(job, job.path("left_out.csv"), COLUMNS, cells)
