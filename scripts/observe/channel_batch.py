"""Making many channel maps in one job.

A single map takes one synthesis. A batch shares as much work as it can:

- Maps on the same pixels are synthesised together.
- The whole map and its splits share their sky.
- Skies that are observed by one channel at one seed share their noise.
- In a campaign, the foregrounds of each channel are synthesised once for all the seeds, and the
  CMB of each seed is synthesised for all the channels together.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, groupby, product
from operator import attrgetter
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from skyloom.instrument.observation import Signal, apply_windows, observe
from skyloom.instrument.pixelisations import HealpixGrid
from skyloom.instrument.shared_synthesis import LEAST_SEEDS, SharedSynthesis, kept_maps
from skyloom.scripts import Jobs, StoredJson
from skyloom.scripts.observe.channel_setup import ChannelSetup, StoredPixelisation
from skyloom.sky.cmb_model import Cmb
from skyloom.sphere.grid import Array, chunks

if TYPE_CHECKING:
    from skyloom.scripts.observe.channel_map import ChannelMap

T = TypeVar("T")


Sky = tuple[list["ChannelMap"], Signal]
"""The steps of a whole map and of its splits, with the signal that they share."""


class Batch:
    """The steps of one job, made in an order that lets them share work."""

    def __init__(self, jobs: Jobs["ChannelMap"]) -> None:
        self.jobs = jobs
        self.threads = jobs.threads
        self.load_json = lru_cache(8)(StoredJson.load)
        self.open_pixelisation = lru_cache(2)(StoredPixelisation.open)
        self.draw_cmb = lru_cache(1)(Cmb.draw)

    def make_all(self) -> None:
        campaigns = []
        singles = []
        for series in grouped(self.jobs.specs, attrgetter("foregrounds")):
            grid = series[0].setup.pixelisation.grid
            has_seeds = len({spec.seed for spec in series}) >= LEAST_SEEDS
            if has_seeds and isinstance(grid, HealpixGrid) and kept_maps(grid.nside):
                campaigns.append(series)
            else:
                singles += series
        for same_pixels in grouped(campaigns, lambda series: series[0].setup.pixelisation):
            # Skies that share their noise are kept together, so that it is drawn once.
            by_noise = grouped(same_pixels, lambda series: series[0].setup.noise)
            ordered = [series for group in by_noise for series in group]
            for part in chunks(
                len(ordered), kept_maps(ordered[0][0].setup.pixelisation.grid.nside)
            ):
                self.make_campaign([spec for series in ordered[part] for spec in series])
        self.make_singly(singles)

    def make_singly(self, specs: Sequence["ChannelMap"]) -> None:
        """Synthesise each sky from its own a_lm. The channels of a seed share its CMB."""
        skies = []
        for same_cmb in grouped(specs, attrgetter("setup.cmb", "seed")):
            for same_pixels in grouped(same_cmb, attrgetter("setup.pixelisation")):
                # Narrow beams come first, so that those of a batch have similar band limits.
                same_pixels.sort(key=lambda spec: spec.setup.window.beam.fwhm)
                skies += grouped(same_pixels, attrgetter("setup"))

        for stored, consecutive in groupby(skies, lambda splits: splits[0].setup.pixelisation):
            group = list(consecutive)
            signals = (self.signal(splits[0], self.cmb_of(splits[0])) for splits in group)
            maps = apply_windows(signals, self.open_pixelisation(stored), threads=self.threads)
            for splits in group:
                self.observe_and_write([(splits, Signal(smoothed=next(maps)))])

    def make_campaign(self, specs: Sequence["ChannelMap"]) -> None:
        """Keep the foregrounds of some channels in memory, and add each seed's CMB and noise."""
        pixelisation = self.open_pixelisation(specs[0].setup.pixelisation)
        examples = {spec.setup: spec for spec in specs}
        signals = (self.signal(spec, None) for spec in examples.values())
        maps = apply_windows(signals, pixelisation, threads=self.threads)
        foregrounds = dict(zip(examples, maps, strict=True))

        channels = {each[0].cut_cmb: each for each in grouped(examples, attrgetter("cut_cmb"))}
        shared = {cmb: _shared_synthesis(each) for cmb, each in channels.items() if each[0].cmb}
        by_seed = grouped(specs, attrgetter("seed"))
        seeds = [grouped(each, attrgetter("setup.cut_cmb")) for each in by_seed]

        def filtered_cmbs() -> Iterator[Array]:
            for first, *_ in chain.from_iterable(seeds):
                if first.setup.cmb:
                    alms = shared[first.setup.cut_cmb].filtered(self.cmb_of(first))
                    cut = first.setup.window.filter
                    yield from map(cut.cut_orders, alms) if cut else alms

        # One stream serves all the seeds, so that its batches are full.
        filtered = pixelisation.synthesise(filtered_cmbs(), threads=self.threads)
        for same_seed in seeds:
            skies: list[Sky] = []
            for same_cmb in same_seed:
                cmb = same_cmb[0].setup.cut_cmb
                cmb_maps = {}
                if cmb in shared:
                    cmb_maps = dict(zip(channels[cmb], shared[cmb].combine(filtered), strict=True))
                for splits in grouped(same_cmb, attrgetter("setup")):
                    values = foregrounds[splits[0].setup] + cmb_maps.get(splits[0].setup, 0)
                    skies.append((splits, Signal(smoothed=values)))
            for alike in grouped(skies, lambda sky: (sky[0][0].setup.noise, sky[0][0].systematics)):
                self.observe_and_write(alike)

    def signal(self, spec: "ChannelMap", cmb: Array | None) -> Signal:
        return spec.signal(cmb, spec.mixings(self.load_json), self.threads)

    def cmb_of(self, spec: "ChannelMap") -> Any:
        return spec.draw_cmb(self.threads, self.draw_cmb)

    def observe_and_write(self, skies: Sequence[Sky]) -> None:
        """Make the maps of skies that have the same pixelisation, systematics and noise."""
        wanted = {
            (spec.split.number if spec.split else 0, index): spec
            for index, (splits, _) in enumerate(skies)
            for spec in splits
        }
        last_split, _ = last = max(wanted)
        pixelisation = self.open_pixelisation(wanted[last].setup.pixelisation)
        noise = wanted[last].draw_noise(pixelisation, self.threads)
        signals = [signal for _, signal in skies]
        systematics = wanted[last].systematics
        maps = observe(
            signals, pixelisation, systematics, noise, last_split + 1, threads=self.threads
        )
        for place, values in zip(
            product(range(last_split + 1), range(len(skies))), maps, strict=True
        ):
            if spec := wanted.get(place):
                with self.jobs.making(spec) as job:
                    spec.write(job, values, pixelisation, spec.mixings(self.load_json))


def _shared_synthesis(setups: Sequence[ChannelSetup]) -> SharedSynthesis:
    cmb = setups[0].cmb
    assert cmb is not None
    windows = [s.conversion * s.cmb_gain * s.window.on_coefficients(cmb.lmax) for s in setups]
    known = np.einsum("iil->il", cmb.model.covariance())[:, : cmb.lmax + 1]
    spectra = np.pad(known, ((0, 0), (0, cmb.lmax + 1 - known.shape[1])))
    return SharedSynthesis(np.array(windows), spectra)


def grouped(items: Iterable[T], shared: Callable[[T], Hashable]) -> list[list[T]]:
    """Divide items into the groups that have the same value of `shared`, in their order."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(shared(item), []).append(item)
    return list(groups.values())
