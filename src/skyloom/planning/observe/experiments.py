"""An experiment's channels, each with its Nside and its CAR pixel size."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.laws import band_mean
from skyloom.engine.keys import array_digest
from skyloom.errors import InputError
from skyloom.instrument.channel import Channel
from skyloom.instrument.pixelisations import HALF_TURN
from skyloom.instrument.systematics import Systematics
from skyloom.io.digests import file_digest
from skyloom.io.remarks import Remarks
from skyloom.io.tables.bandpasses import BandConventions
from skyloom.io.tables.columns import Table
from skyloom.io.tables.instrument_columns import read_table
from skyloom.io.tables.instruments import Locate, beside, read_channels
from skyloom.io.tables.suite_tables import table_of_rows, with_changes
from skyloom.io.text import read_yaml
from skyloom.planning.context import Context
from skyloom.planning.skies.resolution import Resolution
from skyloom.settings.base import MAX_NSIDE, File, check_name, check_nside
from skyloom.settings.catalogue import CONFIG, expand, find
from skyloom.settings.suite import Experiment
from skyloom.sphere.grid import Array

FINEST_CAR = 0.25
MOST_CAR_RINGS = 8  # over Nside, before a note; the default is 4
PINNED = CONFIG / "instruments" / "pinned.yaml"


@dataclass(frozen=True, eq=False)
class PlannedChannel:
    """A channel as one experiment observes with it."""

    experiment: Experiment
    channel: Channel
    resolution: Resolution

    @property
    def nside(self) -> int:
        return self.resolution.output

    @property
    def car_resolution(self) -> float:
        """The size of CAR pixels in arcmin. By default a little finer than HEALPix's."""
        stated = self.experiment.car_resolution or self.channel.car_resolution
        return stated or HALF_TURN / (4 * self.nside)

    @property
    def label(self) -> str:
        return f"{self.experiment.name}/{self.channel.name}"

    @cached_property
    def band(self) -> Bandpass:
        """The bandpass with a peak of 1, so that rescaling a file's weights changes no key."""
        band = self.channel.band
        return Bandpass(band.frequency, band.response / np.abs(band.response).max())

    @cached_property
    def cmb_gain(self) -> float:
        """The factor from uK_CMB to uK_RJ, in the nominal band."""
        return rounded(band_mean("cmb", self.band, {}))

    @cached_property
    def has_drawn_systematics(self) -> bool:
        return bool(self.channel.systematics_sigma)

    def systematics(self, seed: int | None) -> Systematics:
        """The channel's systematics, with the errors that this seed draws."""
        channel = self.channel
        if seed is None or not self.has_drawn_systematics:
            return channel.systematics
        return channel.systematics.with_errors(channel.systematics_sigma, seed, self.label)


def rounded(value: float | Array) -> float:
    """Round to the ten digits that a key holds, so that equal keys give identical files."""
    return float(f"{float(value):.10g}")


def band_digest(band: Bandpass) -> str:
    return array_digest(np.array([band.frequency, band.response]))


def instrument_table(experiment: Experiment, context: Context) -> tuple[Table, Locate]:
    """An experiment's table with the suite's changes, and a function that finds the files in it."""

    def locate_pinned(name: str) -> Path | None:
        if name not in _pinned_files():
            return Path(name)
        found = context.finder.pinned(_pinned_files()[name])
        return found.path if found else None

    suite = context.project.path
    if isinstance(experiment.table, list):
        table = table_of_rows(experiment.table, suite)
    elif experiment.table:
        table = read_table(suite.parent / expand(experiment.table))
    else:
        table = read_table(find("instrument", experiment.instrument or experiment.name))
    own = {"nside": experiment.nside, "car_resol": experiment.car_resolution}
    replaced = [column for column, value in own.items() if value]
    table = with_changes(table, experiment.columns, experiment.channels or (), suite, replaced)
    return table, beside(table.path) if experiment.table else locate_pinned


def plan_channels(
    experiment: Experiment, context: Context, only: str | None = None
) -> list[PlannedChannel]:
    """Read an experiment's channels from its table, and settle their grids.

    If a pinned bandpass or beam has not been downloaded yet, the nominal figures stand in for it.
    `only` chooses any one channel of the table, in place of the experiment's `channels`.
    """
    project = context.project

    def conventions_of(file: Path | None, known: BandConventions) -> BandConventions:
        if file and file.is_file() and context.conventions.knows_published_bands:
            known = _published_conventions().get(file_digest(file), known)
        return BandConventions(
            experiment.response or known.response,
            experiment.radiance_convention or known.radiance_convention,
            is_stated=experiment.response is not None,
        )

    rows, locate = instrument_table(experiment, context)
    table = rows.path
    remarks = Remarks()
    channels = read_channels(
        rows,
        [only] if only else experiment.channels,
        conventions_of,
        locate,
        ignored=experiment.ignore_columns,
        remarks=remarks,
    )
    if not (experiment.table or experiment.columns):
        remarks.readings.clear()  # the files are skyloom's own
    context.graph.remarks.extend(remarks)

    for channel in () if project.is_record else channels:
        red = channel.red_noise
        if red.correlation and red.table is None and not any(red.knees):
            raise InputError(
                f"{table}: noise_correlation has no effect, because it applies to 1/f noise and "
                f"{channel.name} has none"
            )
    if experiment.hits and all(channel.hits_file for channel in channels) and not project.is_record:
        raise InputError(f"{table}: every channel has a hits_file, so 'hits' would have no effect")

    found = []
    for channel in channels:
        try:
            found.append(_planned(experiment, channel, project.model_nside))
        except ValueError as error:
            raise InputError(f"{table}, channel {channel.name!r}: {error}") from None
    if any(map(_has_needless_car_pixels, found)):
        context.graph.remarks.warn(
            f"{experiment.name}: CAR maps use the pixel size in the instrument table, not 'nside'; "
            "for smaller files, set car_resolution"
        )
    return found


def _has_needless_car_pixels(planned: PlannedChannel) -> bool:
    experiment = planned.experiment
    if "car" not in experiment.pixelization or experiment.car_resolution or not experiment.nside:
        return False
    return planned.car_resolution < HALF_TURN / (MOST_CAR_RINGS * planned.nside)


def _planned(experiment: Experiment, channel: Channel, model_nside: int) -> PlannedChannel:
    check_name(channel.name)
    nside = experiment.nside or channel.nside
    car = experiment.car_resolution or channel.car_resolution
    if not nside and car and experiment.pixelization == ["car"]:
        nside = min(MAX_NSIDE, 2 ** max(0, int(np.log2(HALF_TURN / 2.5 / car))))
    if not nside:
        raise ValueError(
            "no Nside is given; add a column nside to the table, or set 'nside' for the experiment "
            f"{experiment.name}"
        )
    if experiment.pixel_window and (experiment.lmax or 0) > 4 * nside:
        raise ValueError("the pixel window is available only up to ell = 4 Nside; lower 'lmax'")
    resolution = Resolution(check_nside(nside), experiment.model_nside, model_nside)
    planned = PlannedChannel(experiment, channel, resolution)
    rings = HALF_TURN / planned.car_resolution
    if "car" in experiment.pixelization and (
        abs(rings - round(rings)) > 1e-6 or not 2 <= rings <= HALF_TURN / FINEST_CAR
    ):
        raise ValueError(f"CAR pixels must divide 180 degrees, and be {FINEST_CAR} arcmin or more")
    return planned


@cache
def _pinned_files() -> dict[str, File]:
    files = {}
    for group, pins in read_yaml(PINNED).items():
        folder = pins.get("folder", group)
        for name, sha256 in pins["files"].items():
            urls = [prefix + name for prefix in pins["hosts"]]
            files[f"{folder}/{name}"] = File(
                file=f"instruments/{folder}/{name}", urls=urls, sha256=sha256
            )
    return files


@cache
def _published_conventions() -> dict[str, BandConventions]:
    """The conventions of published bandpasses, by the SHA-256 of their files."""
    return {
        sha256: BandConventions(**pins.get("conventions", {}))
        for pins in read_yaml(PINNED).values()
        for sha256 in pins["files"].values()
    }
