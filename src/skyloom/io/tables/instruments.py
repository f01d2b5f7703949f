"""The channels of an instrument table, with the bandpass and beam files that it names."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from skyloom.emission.bandpass import Bandpass
from skyloom.errors import InputError, listed, unknown
from skyloom.instrument.channel import Beam, Channel
from skyloom.instrument.coverage import Field
from skyloom.instrument.systematics import SYSTEMATICS, Systematics
from skyloom.io.numbers import split_number
from skyloom.io.remarks import Remarks, assumed
from skyloom.io.tables.bandpasses import BandConventions, read_samples
from skyloom.io.tables.beams import read_beam
from skyloom.io.tables.columns import Table, split_choice
from skyloom.io.tables.instrument_columns import COLUMNS, Row, read_rows, read_table
from skyloom.io.tables.noise_curves import Groups, noise_groups, read_noise

ConventionsOf = Callable[[Path | None, BandConventions], BandConventions]
"""Given a bandpass file, or None for a top-hat, and what its kind of file implies."""
Locate = Callable[[str], Path | None]
EDGE_SLACK = 0.1  # of the width, since nominal figures are rounded
FIELD = ("field_ra", "field_dec", "field_radius")
MOST_GAIN = 10
MOST_GAIN_SIGMA = 0.5


def read_channels(
    source: Path | Table,
    wanted: Sequence[str] | None = None,
    conventions_of: ConventionsOf = lambda _, implied: implied,
    locate: Locate | None = None,
    *,
    ignored: Collection[str] = (),
    remarks: Remarks | None = None,
) -> list[Channel]:
    """The `wanted` channels of a table; the files of the others are not looked for.

    `locate` finds a file that the table names, by default beside it. If it answers None, the
    channel's nominal band or beam stands in. `remarks` is told how each file was read.
    """
    remarks = remarks or Remarks()
    table = read_table(source) if isinstance(source, Path) else source
    rows = rows_by_name(read_rows(table, ignored, remarks))
    groups = noise_groups(rows)
    find = locate or beside(table.path)
    chosen = _chosen(table.path, list(rows), wanted)
    return [_channel(rows[name], groups, conventions_of, find, remarks) for name in chosen]


def beside(table: Path) -> Locate:
    return lambda name: table.parent / name.replace("\\", "/")


def named_file(row: Row, locate: Locate, column: str) -> tuple[Path | None, list[str]]:
    """Return the file that a cell names, and the table or columns chosen in brackets after it."""
    written = row.text(column)
    if not written:
        return None, []
    number = split_number(written)
    if number and not number[1]:
        raise InputError(f"{row.place}: {column} must be a file name, not the number {written}")
    path = locate(written)
    name, choice = split_choice(written)
    if choice and not (path and path.exists()):
        return locate(name), choice
    return path, []


def _chosen(path: Path, names: list[str], patterns: Sequence[str] | None) -> list[str]:
    chosen = []
    for pattern in patterns or ():
        matches = [name for name in names if fnmatchcase(name.lower(), pattern.lower())]
        if not matches and set(pattern) & set("*?["):
            raise InputError(f"{path}: no channel matches {pattern!r}; it has {listed(names)}")
        if not matches:
            raise InputError(f"{path}: {unknown('channel', pattern, names)}")
        chosen += matches
    return list(dict.fromkeys(chosen)) or names


def _channel(
    row: Row, groups: Groups, conventions_of: ConventionsOf, locate: Locate, remarks: Remarks
) -> Channel:
    for name, column in COLUMNS.items():
        if column.unit is not None and not column.is_signed and (row.optional(name) or 0) < 0:
            raise InputError(f"{row.place}: {name} cannot be negative")
    nside = row.optional("nside") or 0
    if nside % 1:
        raise InputError(f"{row.place}: nside {row.text('nside')!r} is not a whole number")
    depth_fsky = row.optional("depth_fsky")
    if depth_fsky is not None and not 0 < depth_fsky <= 1:
        raise InputError(f"{row.place}: depth_fsky must be a sky fraction, such as 0.1 or 10%")

    name, band_label = row.names
    band, band_origin, response = _band(row, conventions_of, locate, remarks)
    beam, beam_origin = _beam(row, locate, remarks)
    red_noise, depth = read_noise(
        row, *named_file(row, locate, "noise_file"), beam, groups, remarks
    )
    hits_file, hits_columns = named_file(row, locate, "hits_file")
    systematics, sigma = _systematics(row)
    return Channel(
        name,
        row.number("center_frequency"),
        band,
        beam,
        band_origin,
        beam_origin,
        nside=int(nside) or None,
        car_resolution=row.optional("car_resol"),
        depth=depth,
        telescope=row.text("telescope"),
        band_label=band_label,
        survey=row.text("survey"),
        response=response,
        red_noise=red_noise,
        depth_fsky=depth_fsky,
        hits_file=str(hits_file) if hits_file else None,
        hits_columns=tuple(hits_columns),
        systematics=systematics,
        systematics_sigma=sigma,
        field=_field(row),
        ell_min=red_noise.ell_min,
    )


def _band(
    row: Row, conventions_of: ConventionsOf, locate: Locate, remarks: Remarks
) -> tuple[Bandpass, str, str]:
    """Return the bandpass, a description of its origin, and its `response` convention."""
    centre = row.number("center_frequency")
    path, choice = named_file(row, locate, "bandpass_file")
    if path:
        samples = read_samples(path, choice, centre, row.names)
        conventions = conventions_of(path, samples.conventions)
        band = samples.bandpass(conventions.is_rayleigh_jeans)
        origin = samples.origin
        if not 0.5 * band.centre < centre < 2 * band.centre:
            raise InputError(
                f"{path} is centred on {band.centre:g} GHz, but {row.place} says {centre:g} GHz; "
                "state the unit in a heading, as in 'frequency [MHz] weight'"
            )
        if samples.conventions.is_rayleigh_jeans and conventions.is_rayleigh_jeans:
            remarks.note(
                f"{path.name} is read with 'response: rayleigh_jeans', the convention in which it "
                "was published"
            )
        response = assumed(f"response: {conventions.response}", not conventions.is_stated)
        remarks.read(origin, [*samples.facts, response], samples.unused)
    else:
        conventions = conventions_of(None, BandConventions())
        band = _top_hat(row, conventions.is_rayleigh_jeans)
        origin = "top-hat" if len(band.frequency) > 1 else "single frequency"
    if conventions.radiance_convention == "iras":
        band = replace(band, iras_frequency=centre)
    return band, origin, conventions.response


def _beam(row: Row, locate: Locate, remarks: Remarks) -> tuple[Beam, str]:
    path, choice = named_file(row, locate, "beam_file")
    if not path:
        return Beam(row.number("fwhm")), "Gaussian"
    window, origin = read_beam(path, choice, row.number("center_frequency"), row.names, remarks)
    return Beam(row.optional("fwhm") or 0, window), origin


def rows_by_name(table: Sequence[Row]) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    seen = set()
    for row in table:
        name, _ = row.names
        if not name:
            raise InputError(f"{row.place}: the channel has no name in a column 'band' or 'tag'")
        if name.lower() in ("total", "sum"):
            raise InputError(f"{row.place}: {name!r} looks like a row of totals; delete it")
        if name.lower() in seen:
            raise InputError(
                f"{row.place}: duplicate channel {name!r}; give each row a unique name, for "
                "example in a column 'tag'"
            )
        seen.add(name.lower())
        rows[name] = row
    return rows


def _field(row: Row) -> Field | None:
    if not any(row.text(column) for column in FIELD):
        return None
    field = Field(*(row.number(column) for column in FIELD))
    if abs(field.dec) > 90 or not 0 < field.radius <= 180:
        raise InputError(
            f"{row.place}: field_dec must be from -90 to 90 degrees, and field_radius from 0 to 180"
        )
    return field


def _systematics(row: Row) -> tuple[Systematics, dict[str, float]]:
    """A channel's systematics, and the sigma of each one that is drawn anew for each seed."""
    values = {name: row.number(name) for name in SYSTEMATICS if row.text(name)}
    sigma = {name: width for name in SYSTEMATICS if (width := row.optional(f"{name}_sigma"))}
    for name in (name for name, each in SYSTEMATICS.items() if each.default == 1):
        if not 0 < values.get(name, 1) <= MOST_GAIN:
            raise InputError(
                f"{row.place}: the {name} multiplies the sky, so it should be near 1, not "
                f"{values[name]:g}; write it like 0.98 or 98%"
            )
        if sigma.get(name, 0) > MOST_GAIN_SIGMA:
            raise InputError(
                f"{row.place}: {name}_sigma must be a fraction of at most {MOST_GAIN_SIGMA:g}; "
                "write it like 0.01 or 1%"
            )
    return Systematics(**values), sigma


def _top_hat(row: Row, rayleigh_jeans: bool) -> Bandpass:
    """Make a top-hat from the first width that the row gives. Any others must agree with it."""
    centre = row.number("center_frequency")
    spans = {}  # the centre and the width, by the column that gives them
    width = row.optional("bandwidth")
    if width:
        spans["bandwidth"] = (centre, width)
    fraction = row.optional("fractional_bandwidth")
    if fraction:
        spans["fractional_bandwidth"] = (centre, fraction * centre)
    edges = [row.optional("low_frequency"), row.optional("high_frequency")]
    if all(edges) or (any(edges) and not spans):
        low = row.number("low_frequency")
        high = row.number("high_frequency")
        if not low <= centre <= high:
            raise InputError(
                f"{row.place}: the center_frequency, {centre:g} GHz, is not between the "
                f"low_frequency, {low:g}, and the high_frequency, {high:g}"
            )
        spans["low_frequency and high_frequency"] = ((low + high) / 2, high - low)

    centre, width = next(iter(spans.values()), (centre, 0))
    for other_centre, other_width in spans.values():
        if max(abs(other_centre - centre), abs(other_width - width)) > EDGE_SLACK * width:
            raise InputError(f"{row.place}: {' contradicts '.join(spans)}; keep one of them")
    try:
        return Bandpass.top_hat(centre, width, rayleigh_jeans)
    except InputError as error:
        raise InputError(f"{row.place}: {error}") from None
