"""The channels, the multipoles and the sky that the study of B modes can use."""

from dataclasses import replace

import numpy as np

from skyloom.engine.specs import StoredArray
from skyloom.errors import InputError
from skyloom.instrument.channel import Beam
from skyloom.instrument.common_beam import Rebeaming
from skyloom.instrument.pixelisations import HealpixGrid
from skyloom.planning.observe.channel_noise import plan_footprint, plan_hits, plan_noise
from skyloom.scripts.bmode.bmode_masks import Mask
from skyloom.scripts.bmode.stored_sky import StoredSky
from skyloom.scripts.stored_maps import StoredMap
from skyloom.scripts.studies.common_beam import BeamedMap, CommonBeam
from skyloom.scripts.studies.observed_sky import ObservedSky
from skyloom.separation.ilc.masking import GUARD, grid_for
from skyloom.settings.base import MapFile
from skyloom.sphere.analysis import band_limit
from skyloom.sphere.grid import Array
from skyloom.studies.bmode.settings import MIN_LMAX, BMode
from skyloom.studies.bmode.shared_noise import SharedNoise
from skyloom.studies.designs import Design
from skyloom.studies.study import Study, coarsest_taper

DEFAULT_LMAX = 150
LEAST_WINDOW = 0.3  # dividing by less would amplify the leakage from larger scales too much
PARTIAL_LMIN = 10  # below this, the pure estimator is dominated by leakage from higher multipoles
PLANCK_FRACTIONS = (0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99)  # of the sky, in its Galactic masks


class Survey:
    """A design at the common beam. Settings that it cannot support are refused."""

    def __init__(self, study: Study, settings: BMode, design: Design) -> None:
        self.study = study
        self.settings = settings
        self.design = design
        self.channels = design.channels
        if len(self.channels) < 3:
            raise self.error("the ILC needs at least three channels")
        self.fwhm = settings.fwhm or max(each.channel.beam.fwhm for each in self.channels)
        self.own_maps = self._own_maps() if settings.maps else []
        """The user's maps, as a list of the channels for each split."""
        self.lmax = self._lmax()
        self.distance, self.variance = self._coverage()
        """The files of `ObservedSky`, if some sky is unobserved and if there are hits."""
        self.is_partial = self.distance is not None
        self.is_uniform = not (self.distance or self.variance)
        self.ell = self._multipoles()
        """The multipoles that are fitted."""
        self.cmb = replace(study.cmb(self.lmax), r=0)

    def error(self, message: str) -> InputError:
        """Make an error that names the design."""
        return self.study.error(f"{self.design.name}: {message}")

    def sky(
        self,
        name: str,
        splits: list[list[BeamedMap]],
        shared_noise: SharedNoise,
        drawn_lmax: int,
        is_observed: bool,
    ) -> StoredSky:
        """Bring the maps of each split to the common beam, and describe the channels."""
        study = self.study
        specs = (CommonBeam(m, self.fwhm, lmax=self.lmax, distance=self.distance) for m in splits)
        alm = tuple(study.common_beam(spec, name) for spec in specs)
        noises = []
        rebeamings = []
        for planned, beamed in zip(self.channels, splits[0], strict=True):
            grid = HealpixGrid(beamed.nside, False)
            experiment = planned.experiment.model_copy(update={"unit": "uK_CMB"})
            in_microkelvin = replace(planned, experiment=experiment)
            noise = plan_noise(study.context, in_microkelvin, grid, self.lmax, 1)
            noises.append(shared_noise(noise, experiment.name))
            # Pixels do not smooth the noise, so dividing by their window amplifies it. The same
            # goes for the taper of an observed map. A simulation's noise is added afterwards.
            taper = beamed.taper if is_observed else None
            rebeamings.append(Rebeaming(planned.channel.beam, self.fwhm, beamed.pixel_nside, taper))
        systematics = tuple(each.systematics(study.seed) for each in self.channels)
        return StoredSky(
            alm,
            is_observed,
            splits=len(splits) if is_observed else self._simulated_splits(),
            fwhm=self.fwhm,
            ell_min=int(self.ell[0]),
            lmax=self.lmax,
            drawn_lmax=drawn_lmax,
            cmb=self.cmb,
            noises=tuple(noises),
            rebeamings=tuple(rebeamings),
            systematics=() if is_observed else systematics,
            variance=self.variance,
        )

    def mask(self, asked: float | MapFile, nside: int) -> Mask:
        """Choose the user's file, Planck's mask of that sky fraction, or the faintest sky."""
        if isinstance(asked, MapFile):
            return Mask(map=self.study.mask(asked, nside), own_file=asked.file)
        dataset = self.study.project.dataset
        is_plancks = asked in PLANCK_FRACTIONS and not dataset.mock_nside and not self.is_partial
        if dataset.galactic_masks and is_plancks:
            column = f"GAL{round(100 * asked):03}"
            file = dataset.galactic_masks.model_copy(update={"columns": [column]})
            return Mask(asked, self.study.mask(file, nside, own=False))
        return Mask(asked)

    def _simulated_splits(self) -> int:
        counts = {each.splits for each in self.design.experiments}
        if len(counts) > 1:
            raise self.error("give its experiments the same number of 'splits'")
        return counts.pop()

    def _own_maps(self) -> list[list[BeamedMap]]:
        study = self.study
        by_channel = study.by_channel("maps", self.settings.maps, self.channels)
        if len({len(files) for files in by_channel}) > 1 or not by_channel[0]:
            raise study.error("maps: give every channel one map, or the same number of splits")
        for files in by_channel:
            if any(files.count(file) > 1 for file in files):
                raise study.error(f"maps: the splits that begin with {files[0].file} repeat a file")
        splits = [self._own_split(files) for files in zip(*by_channel, strict=True)]
        for experiment in self.design.experiments:
            if "pixel_window" not in experiment.model_fields_set:
                raise study.error(
                    f"say whether your maps have a pixel window: give {experiment.name} "
                    "'pixel_window: true' if they were binned or averaged down, as real maps are, "
                    "or 'false' if they were sampled at the pixels' centres"
                )
        return splits

    def _own_split(self, files: tuple[MapFile, ...]) -> list[BeamedMap]:
        # Blank pixels are checked later, once the observed sky is known.
        zeroed = [file.model_copy(update={"blank": file.blank or "zero"}) for file in files]
        maps = self.study.observed(zeroed, self.channels)
        if any(isinstance(each.map, StoredMap) and each.map.rows == 1 for each in maps):
            raise self.study.error("every file in 'maps' must contain Q and U")
        return [replace(each, file_name=file.file) for each, file in zip(maps, files, strict=True)]

    def _lmax(self) -> int:
        """A taper or a wide beam lowers the default lmax, and makes a stated one an error."""
        asked = self.settings.lmax
        lmax = asked or min(DEFAULT_LMAX, band_limit(self.settings.nside))
        taper = coarsest_taper(each for split in self.own_maps for each in split)
        if taper:
            lmax = _last_usable(taper.window(lmax))
            if asked and lmax < asked:
                raise self.study.error(
                    f"the taper of 'maps' falls below {LEAST_WINDOW} beyond ell = {lmax}; "
                    "lower 'lmax'"
                )
        _, _, b_beam = Beam(self.fwhm).window(lmax)
        lmax = _last_usable(b_beam)
        if lmax < (asked or MIN_LMAX):
            raise self.error(
                f"a beam of {self.fwhm:g} arcmin falls below {LEAST_WINDOW} beyond ell = {lmax}; "
                "lower 'lmax' or 'fwhm'"
            )
        nsides = {each.nside for each in self.channels}
        if not self.own_maps and len(nsides) > 1 and lmax == band_limit(min(nsides)):
            # The coarsest maps are tapered to zero there, so only the others have foregrounds.
            return lmax - 1
        return lmax

    def _coverage(self) -> tuple[StoredArray | None, StoredArray | None]:
        """Use each experiment's hits and footprint or, without them, the fields of its table."""
        context = self.study.context
        channels = self.channels
        nside = grid_for(self.lmax)
        nsides = [each.nside for each in (self.own_maps[0] if self.own_maps else channels)]
        hits = [
            plan_hits(context, each, HealpixGrid(own_nside, False))
            for each, own_nside in zip(channels, nsides, strict=True)
        ]
        footprints = [plan_footprint(context, each, HealpixGrid(nside, False)) for each in channels]
        frames = {each.frame for each in self.design.mapped.values()}
        fields = self.design.fields
        if not (frames or fields):
            return None, None
        if len(frames) > 1:
            raise self.error("give the same 'frame' to its experiments with hits or a footprint")
        stored_footprints = {each.stored for each in footprints if each.stored}
        if len(stored_footprints) > 1:
            raise self.error("its experiments have different footprints; give them the same one")

        frame = next(iter(frames), channels[0].experiment.frame)
        footprint = next(iter(stored_footprints), None)
        stored = tuple(each.stored for each in hits)
        fractions = tuple(
            seen.share if each.channel.depth_fsky else None
            for each, seen in zip(channels, hits, strict=True)
        )
        spec = ObservedSky(stored, fractions, footprint, frame, fields, nside, max(nsides))
        step = self.study.graph.add(spec, "r")
        is_partial = bool(fields) or min(each.share for each in (*footprints, *hits)) < 1
        distance = step.array("distance") if is_partial else None
        return distance, step.array("variance") if any(stored) else None

    def _multipoles(self) -> Array:
        first = self.settings.lmin or max(each.channel.ell_min for each in self.channels)
        last = self.lmax if self.is_uniform else self.lmax - GUARD
        if self.is_partial:
            first = max(first, PARTIAL_LMIN)
        if last - first < MIN_LMAX - 2:
            raise self.error(f"only the multipoles {first} to {last} can be fitted; raise 'lmax'")
        return np.arange(first, last + 1)


def _last_usable(window: Array) -> int:
    """Return the last multipole at which a window may be divided out."""
    return int(np.flatnonzero(window >= LEAST_WINDOW)[-1])
