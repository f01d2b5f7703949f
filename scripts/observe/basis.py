"""Compute a sky's basis maps, and the weights that combine them into each band's map."""

from collections.abc import Sequence

import numpy as np

from skyloom.emission.band_basis import choose_basis
from skyloom.emission.bandpass import Bandpass
from skyloom.emission.integration import BandMap, Sky, band_coefficients
from skyloom.emission.laws import band_mean
from skyloom.scripts import Cost, Job, Spec, costs
from skyloom.scripts.observe.stored_basis import BasisForm, Mixing
from skyloom.scripts.skies.stored_component import StoredComponent
from skyloom.sphere.alm import mode_count, resized
from skyloom.sphere.grid import Array, chunks
from skyloom.sphere.rotation import rotate
from skyloom.sphere.synthesis import batch_size, is_batched

Accuracy = tuple[str, float, float]
"""A basis map's method, residual and solver error."""


class Basis(Spec):
    makes = ("members.npy", "mixing.json")
    components: tuple[StoredComponent, ...]
    bands: dict[str, Bandpass]
    """By the key of the band integral that each gives."""
    form: BasisForm

    def cost(self) -> Cost:
        form = self.form
        nside, lmax = form.nside, form.lmax
        rows = 3 if any(each.amplitude.rows > 1 for each in self.components) else 1
        varying = sum(bool(each.varying) for each in self.components)
        # A law whose parameters vary needs about 7 basis maps, and any number of them about 16.
        count = min(len(self.components) - varying + min(7 * varying, 16), len(self.bands))
        seconds = (0.4e-7 * rows + 1.0e-7 * varying) * nside**2
        memory = costs.KERNELS_MB if varying else 75.0
        if lmax is None:
            return Cost(
                0.8 + count * seconds, costs.MARGIN * memory, count * costs.map_mb(nside, rows)
            )
        together = min(count, _at_once(form, lmax, rows))
        if form.is_continued:
            seconds += costs.continuation_seconds(nside, lmax, rows)
            memory += costs.continuation_mb(nside, lmax, rows)
        elif is_batched(nside, lmax, together * rows):
            seconds += costs.BATCHED_TIME * costs.analysis_seconds(nside, lmax, rows)
            memory = costs.KERNELS_MB + costs.batch_mb(nside, lmax, rows, together, False)
        else:
            seconds += costs.analysis_seconds(nside, lmax, rows)
            memory += together * costs.analysis_mb(nside, lmax, rows)
        if form.source_frame != form.frame:
            seconds += costs.rotation_seconds(lmax, rows)
        return Cost(0.8 + count * seconds, costs.MARGIN * memory, count * costs.alm_mb(lmax, rows))

    def run(self, job: Job) -> None:
        sky = Sky([component.open() for component in self.components])
        bands = list(self.bands.values())
        basis = choose_basis(sky, bands)
        members = [bands[index] for index in basis.members]
        job.log(
            f"{len(members)} basis maps reproduce {len(bands)} bands with an error of "
            f"{basis.error.max():.1e}"
        )

        if self.form.lmax is None:
            accuracies = save_maps(job, sky, members)
        else:
            accuracies = save_coefficients(self, job, sky, members, self.form.lmax)
        # Which other bands share a basis depends on earlier runs. A header must not show that,
        # so the lines and tables that only some bands see are recorded for each band.
        selective = [each for each in self.components if each.is_selective]
        common = job.provenance_of([each for each in self.components if not each.is_selective])
        job.receipt.inputs, job.receipt.notes = common.inputs, common.notes

        mixing = {}
        for key, weights, nearest in zip(self.bands, basis.mixing, basis.nearest, strict=True):
            accuracy = accuracies[nearest] if members else ("", 0.0, 0.0)
            band = self.bands[key]
            own = job.provenance_of(
                [each for each in selective if band_mean(each.law, band, each.fixed)]
            )
            entry = Mixing(weights.tolist(), *accuracy, sky.is_nonnegative, own.inputs, own.notes)
            mixing[key] = entry._asdict()
        job.save_json("mixing", mixing)


def save_maps(job: Job, sky: Sky, bands: Sequence[Bandpass]) -> list[Accuracy]:
    rows, pixels = sky.shape
    with job.new_array("members", (len(bands) * rows, pixels)) as members:
        for band, member in zip(bands, members.split(len(bands)), strict=True):
            BandMap(sky, band).write(member, job.threads)
    return [("pixel by pixel", 0.0, 0.0) for _ in bands]


def save_coefficients(
    spec: Basis, job: Job, sky: Sky, bands: Sequence[Bandpass], lmax: int
) -> list[Accuracy]:
    rows, _ = sky.shape
    form = spec.form
    pairs = list(zip(spec.components, sky.components, strict=True))
    in_pixels = [component for stored, component in pairs if not stored.alm]
    given = [(component, stored.alm.load()) for stored, component in pairs if stored.alm]
    analysed: Sky | None = sky
    if given:
        analysed = Sky(in_pixels) if in_pixels else None

    accuracies: list[Accuracy] = []

    def in_output_frame(some: Sequence[Bandpass]) -> Array:
        analyses = band_coefficients(
            analysed, given, some, lmax, form.is_continued, threads=job.threads
        )
        accuracies.extend((each.method, each.residual, each.solver_error) for each in analyses)
        alm = np.concatenate(
            [resized(each.alm, form.cut) if form.cut else each.alm for each in analyses]
        )
        return rotate(alm, form.source_frame, form.frame, threads=job.threads)

    shape = len(bands) * rows, mode_count(form.cut or lmax)
    with job.new_array("members", shape, np.complex64) as stored:
        for part in chunks(len(bands), _at_once(form, lmax, rows)):
            stored[rows * part.start : rows * part.stop, :] = in_output_frame(bands[part])
    return accuracies


def _at_once(form: BasisForm, lmax: int, rows: int) -> int:
    """How many basis maps are analysed and rotated together."""
    return 1 if form.is_continued else batch_size(form.nside, lmax, rows, is_synthesis=False)
