"""Make the FITS map of one channel, from its band integrals, the CMB, the window and the noise."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from skyloom.errors import InputError
from skyloom.instrument.bandlimit import Truncation, band_limit_report
from skyloom.instrument.channel import Beam
from skyloom.instrument.noise_maps import draw_noise
from skyloom.instrument.observation import (
    PaintedSources,
    Signal,
    WeightedSum,
)
from skyloom.instrument.pixelisations import AlmGrid, HealpixGrid, Pixelisation
from skyloom.instrument.preview import statistics
from skyloom.instrument.shared_synthesis import kept_maps
from skyloom.instrument.systematics import Systematics
from skyloom.instrument.window import Window
from skyloom.io.maps.channel_files import write_values
from skyloom.scripts import UNKEYED, Cost, Job, Jobs, Spec, StoredArray, StoredJson, costs
from skyloom.scripts.inputs.stored_sources import ObservedSources
from skyloom.scripts.observe.channel_batch import Batch
from skyloom.scripts.observe.channel_setup import ChannelSetup, Split
from skyloom.scripts.observe.stored_basis import BandIntegral, BasisForm, Mixing, StoredBasis
from skyloom.scripts.provenance import map_cards, provenance_cards
from skyloom.sphere.grid import Array
from skyloom.sphere.points import delta_alm
from skyloom.sphere.synthesis import batch_size, is_batched


class ChannelMap(Spec):
    is_result = True
    setup: ChannelSetup
    integrals: tuple[BandIntegral, ...]
    sources: tuple[ObservedSources, ...]
    calibration: float
    """Multiplies the foregrounds in a shifted band, which is calibrated on the CMB."""
    systematics: Systematics
    seed: int | None
    split: Split | None
    cmb_alm: StoredArray | None = None
    """The seed's scalar modes, if they are so slow to lens or rotate that a step has made them."""
    bases: tuple[StoredBasis, ...] = field(default=(), metadata=UNKEYED)
    """Where each integral is stored. It is not in the key, so a new channel disturbs no other."""

    def cost(
        self, written: float = 1, campaign_channels: int = 0, splits: int = 1, maps: int = 1
    ) -> Cost:
        """`written` is the footprint's fraction of the sky, and `maps` how many may share a job."""
        setup = self.setup
        grid = setup.pixelisation.grid
        nside = grid.nside
        cmb_lmax = setup.cmb.lmax if setup.cmb else 0
        lmax = setup.window.reach(max([2, cmb_lmax, *(i.form.lmax or 0 for i in self.integrals)]))
        map_mb = costs.map_mb(nside, 3)

        seconds = 0.003 + costs.transform_seconds(nside, lmax, 3) + 6e-7 * nside**2
        memory = 70 + costs.alm_mb(lmax, 3) + costs.alm_mb(cmb_lmax, 3)
        memory += max(map_mb + costs.series_mb(nside, lmax, 2), costs.alm_mb(lmax, 6))
        together = min(maps, batch_size(nside, lmax, 3, is_synthesis=True))
        if isinstance(grid, HealpixGrid) and is_batched(nside, lmax, 3 * together):
            seconds *= costs.BATCHED_TIME
            memory += costs.KERNELS_MB - 70 + costs.batch_mb(nside, lmax, 3, together, True)
        memory += 3 * min(campaign_channels, kept_maps(nside)) * map_mb
        if setup.noise:
            memory += map_mb * (3 if splits > 1 else 1)
        if setup.noise and (setup.noise.red is not None or setup.noise.filter):
            lmax = setup.window.lmax
            seconds += costs.transform_seconds(nside, lmax, 3) + 1e-7 * lmax**2
            memory += max(map_mb, costs.series_mb(nside, lmax, 2)) + costs.alm_mb(lmax, 9)
        for sources in self.sources:
            extra = sources.cost(grid)
            seconds += extra.cpu_seconds
            memory += extra.memory_mb
        return Cost(seconds, costs.MARGIN * memory, costs.file_mb(grid, written))

    @classmethod
    def run_batch(cls, jobs: "Jobs[ChannelMap]") -> None:
        Batch(jobs).make_all()

    @property
    def foregrounds(self) -> Hashable:
        """Maps for which this is equal differ only in their CMB, systematics and noise."""
        return self.setup, self.integrals, self.sources, self.calibration

    def draw_cmb(self, threads: int, draw: Callable[..., Array]) -> Array | None:
        """The a_lm of the seed's CMB, in uK_CMB and in the frame of the map.

        `draw` is `Cmb.draw` with a cache, since the channels of a seed share their CMB.
        """
        cmb = self.setup.cmb
        return draw(cmb, self.seed or 0, self.cmb_alm, threads) if cmb else None

    def draw_noise(self, pixelisation: Pixelisation, threads: int) -> Iterator[Array] | None:
        """The noise of the whole map, and then of each split up to this map's own."""
        if self.setup.noise is None:
            return None
        number, count = self.split or (0, 1)
        return draw_noise(
            self.setup.noise, pixelisation, self.seed or 0, count, number, threads=threads
        )

    def signal(self, cmb: Array | None, mixings: Sequence[Mixing], threads: int) -> Signal:
        """Gather the foregrounds, the point sources, the dipole and the `cmb` in the map's unit."""
        setup = self.setup
        signal = Signal()
        gain = setup.conversion * self.calibration
        for integral, basis, mixing in zip(self.integrals, self.bases, mixings, strict=True):
            if not any(mixing.weights):
                continue
            basis_maps = basis.members.open().split(len(mixing.weights))
            term = WeightedSum(basis_maps, gain * np.array(mixing.weights))
            if integral.form.lmax is None:
                signal.in_pixels.append(term)
            else:
                signal.harmonic.append((term, self._window_for(integral.form)))

        for sources in self.sources:
            points, flux = sources.in_band.load(sources.frame)
            flux *= gain
            if sources.painted:
                signal.sources.append(PaintedSources(points, flux, sources.painted, sources.pole))
            if window := sources.harmonic:
                alm = delta_alm(points, flux, window.reach(window.lmax), threads=threads)
                signal.harmonic.append((WeightedSum([alm], [1]), window))

        gain = setup.conversion * setup.cmb_gain
        if cmb is not None:
            signal.harmonic.append((WeightedSum([cmb], [gain]), setup.window))
        if setup.dipole:
            window = setup.window if setup.dipole.has_beam else replace(setup.window, beam=Beam(0))
            signal.harmonic.append((WeightedSum([setup.dipole.load()], [gain]), window))
        return signal

    def mixings(self, load: Callable[[StoredJson], Any] = StoredJson.load) -> list[Mixing]:
        """For each band integral, the weights of the basis maps that add up to it."""
        pairs = zip(self.integrals, self.bases, strict=True)
        return [Mixing(**load(basis.mixing)[integral.key]) for integral, basis in pairs]

    def write(
        self, job: Job, values: Array, pixelisation: Pixelisation, mixings: Sequence[Mixing]
    ) -> None:
        """Measure the finished map for the manifest, and write it with its header."""
        setup = self.setup
        is_alm = isinstance(pixelisation.grid, AlmGrid)
        summary = {} if is_alm else statistics(values)
        if not np.isfinite(values if is_alm else list(summary.values())).all():
            raise InputError(f"{job.name} would have NaN or infinite pixels; check its models")

        has_both_signs = setup.noise or setup.cmb or setup.dipole or setup.window.filter
        may_be_negative = has_both_signs or self.sources
        extremes = None if may_be_negative or is_alm else (summary["min_i"], summary["max_i"])
        truncations = self._truncations(mixings)
        limits, warnings = band_limit_report(truncations, setup.window, extremes, setup.is_sharp)
        job.receipt.figures = {"limits": limits, "statistics": summary}
        for mixing in mixings:
            warnings = [*mixing.notes, *warnings]
            for name, sha256 in mixing.inputs.items():
                job.receipt.add_input(name, sha256)
        for note in (*setup.notes, *warnings):
            job.note(note)

        planned = {**setup.cards, **map_cards(self.seed, self.split, self.systematics)}
        cards = provenance_cards(job, planned, limits)
        job.receipt.sha256 = write_values(job.output, values, pixelisation, setup.unit, cards)

    def _window_for(self, form: BasisForm) -> Window:
        """The window for a band integral, less any beam that its maps already have."""
        window = self.setup.window
        if not form.smoothing:
            return window
        beam = self.setup.radio_beam or window.beam
        return replace(window, beam=beam.over_gaussian(form.smoothing, window.lmax))

    def _truncations(self, mixings: Sequence[Mixing]) -> list[Truncation]:
        """How each term of the sky was limited in ell."""
        found = []
        for (_, label, form), mixing in zip(self.integrals, mixings, strict=True):
            accuracy = mixing.method, mixing.residual, mixing.solver_error, mixing.is_nonnegative
            if any(mixing.weights):
                lmax = form.cut or form.lmax
                found.append(Truncation(label, lmax, form.nside, *accuracy, form.is_continued))
        found += [Truncation(s.in_band.label, None, method="point sources") for s in self.sources]
        if self.setup.cmb:
            found.append(Truncation("cmb", self.setup.cmb.lmax))
        return found
