"""The columns of an instrument table: those that are read, and the checks on the others."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan
from pathlib import Path
from typing import NamedTuple

from skyloom.errors import InputError, unknown
from skyloom.instrument.systematics import SYSTEMATICS
from skyloom.io.numbers import ANGLE, DEPTH, FREQUENCY, PLAIN, split_number
from skyloom.io.remarks import Remarks
from skyloom.io.tables.columns import BLANKS, Layout, Table
from skyloom.io.tables.table_files import read_text_table


class Declaration(NamedTuple):
    """A column of an instrument table. A blank cell leaves the channel without that property."""

    unit: str | None
    """The unit of a cell that states none, or None for text."""
    description: str
    """Its entry in the manual."""
    spellings: str = ""
    """Its other names, from mapsims, litebird_sim and forecasting codes."""
    is_signed: bool = False


COLUMNS = {
    "band": Declaration(None, "The name of the channel.", "channel name channel_name"),
    "tag": Declaration(None, "The name of the channel, if several rows have the same `band`."),
    "telescope": Declaration(None, "The name of the telescope, for headers and file names."),
    "survey": Declaration(
        None, "The only survey of the study `parametric` in which this channel is used."
    ),
    "center_frequency": Declaration(
        FREQUENCY,
        "The nominal frequency. A channel that has no bandpass or width observes only this one.",
        "centre_frequency central_frequency center_freq centre_freq bandcenter band_center "
        "band_centre frequency freq nu",
    ),
    "bandpass_file": Declaration(
        None, "A measured bandpass, in place of a top-hat.", "bandpass passband passband_file"
    ),
    "bandwidth": Declaration(
        FREQUENCY, "The full width of a top-hat band, which has ten samples.", "band_width"
    ),
    "fractional_bandwidth": Declaration(
        PLAIN,
        "The width of the top-hat divided by its centre, such as `0.25` or `25%`.",
        "relative_bandwidth frac_bandwidth bandwidth_fraction",
    ),
    "low_frequency": Declaration(
        FREQUENCY,
        "The lower edge of the top-hat.",
        "low_freq freq_low freq_min min_freq frequency_low frequency_min nu_min min_frequency "
        "nu_low bandpass_low band_low",
    ),
    "high_frequency": Declaration(
        FREQUENCY,
        "The upper edge of the top-hat.",
        "high_freq freq_high freq_max max_freq frequency_high frequency_max nu_max max_frequency "
        "nu_high bandpass_high band_high",
    ),
    "beam_file": Declaration(None, "A tabulated beam, in place of a Gaussian."),
    "fwhm": Declaration(ANGLE, "The FWHM of a Gaussian beam, or 0 for no beam.", "beam_fwhm"),
    "nside": Declaration(PLAIN, "The Nside of the maps, unless the experiment gives one."),
    "car_resol": Declaration(ANGLE, "The size of CAR pixels, unless the experiment gives one."),
    "depth_t": Declaration(
        DEPTH, "The white noise in temperature. By default it is `depth_p` / sqrt(2).", "depth_i"
    ),
    "depth_p": Declaration(
        DEPTH,
        "The white noise in each of Q and U. By default it is `depth_t` times sqrt(2).",
        "pol_sensitivity_channel",
    ),
    "depth_q": Declaration(DEPTH, "The white noise in Q. With `depth_u`, it replaces `depth_p`."),
    "depth_u": Declaration(DEPTH, "The white noise in U."),
    "ell_knee_t": Declaration(
        PLAIN,
        "The multipole at which the 1/f noise of T equals its white noise.",
        "lknee_t l_knee_t",
    ),
    "alpha_t": Declaration(
        PLAIN, "The slope of the 1/f noise of T, from -6 to just below 0.", is_signed=True
    ),
    "ell_knee_p": Declaration(PLAIN, "The same multipole for polarisation.", "lknee_p l_knee_p"),
    "alpha_p": Declaration(PLAIN, "The slope of the 1/f noise of polarisation.", is_signed=True),
    "depth_fsky": Declaration(
        PLAIN, "The fraction of the sky for which the depths hold. It rescales a hit map's noise."
    ),
    "noise_file": Declaration(None, "A table of the noise spectra N_ell, in place of the knees."),
    "noise_deconvolved": Declaration(
        None, "Whether the `noise_file` has been divided by the squared beam: `true` or `false`."
    ),
    "noise_group": Declaration(None, "A label shared by channels whose 1/f noise is correlated."),
    "noise_correlation": Declaration(
        PLAIN,
        "The correlation coefficient of the 1/f noise between any two channels of the group.",
        is_signed=True,
    ),
    "hits_file": Declaration(None, "The channel's hit map, in place of the experiment's `hits`."),
    "ell_min": Declaration(
        PLAIN,
        "The multipole below which the noise spectrum is constant. The studies `bmode` and "
        "`forecast` do not use the channel below it.",
        "lmin l_min",
    ),
    "field_ra": Declaration(
        "deg",
        "The right ascension of the disc that a study analyses if there is no hit map or "
        "footprint. The disc does not change the channel's maps.",
        is_signed=True,
    ),
    "field_dec": Declaration("deg", "The declination of that disc.", is_signed=True),
    "field_radius": Declaration("deg", "The radius of that disc."),
    **{
        name: Declaration(
            s.metadata["unit"],
            f"The {s.metadata['description']}. The default is {s.default:g}.",
            is_signed=not s.default,
        )
        for name, s in SYSTEMATICS.items()
    },
    **{
        f"{name}_sigma": Declaration(
            s.metadata["unit"],
            f"The standard deviation of an error in `{name}`, drawn for each seed and channel.",
        )
        for name, s in SYSTEMATICS.items()
    },
}
INSTRUMENT = Layout(
    units={name: column.unit for name, column in COLUMNS.items()},
    spellings={name: column.spellings for name, column in COLUMNS.items()},
    is_curve=False,
)
# Whoever writes one of these expects it to change the maps.
EFFECTS = re.compile(
    r"(gain|hits|ell_knee|l_?knee|band_shift|alpha_[tp]|noise_(group|correlation))(_.*)?"
    r"|(pol\w*?_)?(angle|efficiency)(_.*)?|.*_file|beam"
)
# These may be meant as the width of a band.
ENDS = "min|max|lo|low|lower|hi|high|upper|start|stop"
WIDTHS = re.compile(
    rf"bandpass|passband|(?<!beam)(?<!beam_)width|edge|delta|(^|_)(bw|dnu)($|_)"
    rf"|^((f|nu|freq|frequency|band)_?)?({ENDS})(_?(f|nu|freq|frequency))?(_ghz)?$"
)
WIDTH_COLUMNS = ("bandpass_file", "bandwidth", "fractional_bandwidth", "low_frequency")
FRACTIONS_FROM = 10  # GHz; below, a band may well be narrower than 1 GHz


@dataclass(frozen=True)
class Row:
    """One channel of a table. A column that the table lacks reads as blank."""

    table: Table
    index: int

    @property
    def place(self) -> str:
        return self.table.place(self.index)

    @property
    def names(self) -> tuple[str, str]:
        """The channel's name and its band's. Either may name a table or column in its files."""
        name = self.text("tag") or self.written("band")
        return name, self.text("band") or name

    def written(self, name: str) -> str:
        column = self.table.named(name)
        # The apostrophe is what keeps a spreadsheet from taking text for a formula.
        return re.sub(r"^'(?=[-+=@])", "", column.cells[self.index]) if column else ""

    def text(self, name: str) -> str:
        return "" if self.written(name).lower() in BLANKS else self.written(name)

    def optional(self, name: str) -> float | None:
        """In the column's default unit."""
        column = self.table.named(name)
        value = self.table.number(column, self.index, COLUMNS[name].unit or "") if column else nan
        return None if isnan(value) else value

    def number(self, name: str) -> float:
        value = self.optional(name)
        if value is None:
            raise InputError(f"{self.place}: the column {name} is missing or has no value")
        return value


def read_table(path: Path) -> Table:
    return read_text_table(
        path, INSTRUMENT, "a text table, such as a CSV, with a column center_frequency"
    )


def read_rows(whole: Table, ignored: Collection[str], remarks: Remarks) -> list[Row]:
    """Return the rows of a table without its `ignored` columns, and check the others."""
    path = whole.path
    dropped = {INSTRUMENT.identify(name)[0] for name in ignored}
    for name in dropped - {each.name for each in whole.columns}:
        raise InputError(f"{path}: ignore_columns: {unknown('column', name, whole.unused())}")
    table = replace(whole, columns=[each for each in whole.columns if each.name not in dropped])
    table.check_spelling(INSTRUMENT)
    if not table.named("center_frequency"):
        raise InputError(f"{path} has no column headed center_frequency")
    rows = [Row(table, index) for index in range(len(table.columns[0].cells))]
    _check_bandwidths(path, rows)
    used = [each for each in table.columns if each.name in INSTRUMENT.units]
    facts = [each.described(each.name, INSTRUMENT.units[each.name]) for each in used]
    remarks.read(path.name, facts, _passed_over(path, rows) + sorted(dropped))
    return rows


def _passed_over(path: Path, rows: Sequence[Row]) -> list[str]:
    """List the unknown columns. Refuse one whose name suggests that it should change the maps."""
    names = [each.name for each in rows[0].table.columns if each.name not in INSTRUMENT.units]
    names = [name for name in names if any(row.text(name) for row in rows)]
    has_widths = any(row.text(column) for row in rows for column in WIDTH_COLUMNS)
    for name in names:
        remedy = f"add 'ignore_columns: [{name}]' to the experiment"
        if EFFECTS.fullmatch(name):
            raise InputError(
                f"{path}: skyloom does not apply the column {name!r}; "
                "docs/reference/instruments.md lists the supported columns. "
                f"To make the maps without it, {remedy}"
            )
        if WIDTHS.search(name) and not has_widths:
            raise InputError(
                f"{path}: the column {name!r} looks like a bandwidth, but is not recognised; use "
                f"bandwidth, low_frequency and high_frequency, or bandpass_file, or else {remedy}"
            )
    return [name or "one with no heading" for name in names]


def _check_bandwidths(path: Path, rows: Sequence[Row]) -> None:
    """Catch fractional bandwidths, which forecasting codes also call `bandwidth`."""
    given = [row for row in rows if row.optional("bandwidth")]
    column = rows[0].table.named("bandwidth")
    if not (given and column) or column.unit:
        return
    has_units = any((split_number(row.text("bandwidth")) or (0, ""))[1].isalpha() for row in given)
    widest = max(row.number("bandwidth") for row in given)
    highest = max(row.number("center_frequency") for row in given)
    if not has_units and widest < 1 and highest > FRACTIONS_FROM:
        raise InputError(
            f"{path}: no bandwidth is above {widest:g}, so they look like fractional bandwidths; "
            "rename the column 'fractional_bandwidth', or 'bandwidth [GHz]' if they are in GHz"
        )
