"""Planning the steps that read maps into skyloom's one convention."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast

from skyloom.emission.bandpass import Bandpass
from skyloom.emission.units import UK_CMB, Kind, Unit
from skyloom.engine.specs import InputFile
from skyloom.errors import InputError
from skyloom.io.maps.healpix_files import MapHeader
from skyloom.io.maps.ingest import (
    Interpretation,
    Quantity,
    Reading,
    column_layouts,
    interpret,
    read_tables,
)
from skyloom.planning.context import Context
from skyloom.planning.inputs.finder import is_here
from skyloom.scripts.inputs.ingest import Ingest, MapSource
from skyloom.scripts.inputs.ingest_alm import IngestAlm
from skyloom.scripts.inputs.inspect_map import InspectMap
from skyloom.scripts.stored_maps import StoredMap, map_of
from skyloom.settings.base import MAX_NSIDE, MapFile
from skyloom.sphere.rotation import Frame

OTHER_UNITS: tuple[Kind, ...] = ("K_RJ", "Jy/sr")


def ingest(
    context: Context,
    files: Sequence[MapFile],
    quantity: Quantity,
    frequency: float | None = None,
    *,
    nside: int | None = None,
    frame: Frame | None = "galactic",
    own: bool = False,
    as_angle: bool = False,
    by_pixel: bool = False,
    partial: bool = False,
    band: Bandpass | None = None,
    alm_nside: Callable[[int], int] = lambda resolving: resolving,
) -> StoredMap:
    """Plan the reading of some files as one map: RING, COSMO, in uK_RJ, with no blank pixels.

    Parameters
    ----------
    files
        Their columns are stacked as I, as Q and U, or as I, Q and U.
    quantity, frequency
        What the map holds, and the frequency in GHz at which its unit is converted.
    nside, frame
        Those of the result. None keeps those of the files.
    own
        Whether the suite names the files, rather than its dataset.
    as_angle
        Whether the map is an angle, which is stored as the Q and U of a unit vector.
    by_pixel
        Whether to rotate by moving pixels, since the edges of a mask would otherwise ring.
    partial
        Whether blank pixels are kept as NaN. The map must then keep its own Nside and frame.
    band
        For a channel's map, the band through which it is converted to uK_CMB.
    alm_nside
        Chooses the Nside for a file of a_lm, given that of a grid which resolves them.
    """
    gains: dict[str, float] = {
        kind: band.conversion(UK_CMB, Unit("", kind)) for kind in OTHER_UNITS if band
    }
    reading = Reading(quantity, frequency, band_gains=gains, blank="keep" if partial else "refuse")
    sources = tuple(_source(context, file, reading, own) for file in files)
    meanings = [_interpret(context, each, own) for each in sources if is_here(each.file)]
    # A file that is yet to be downloaded or generated is expected to be as its settings say.
    awaited = [each for each in sources if not is_here(each.file)]
    parts: list[Interpretation | Reading] = [*meanings, *(each.reading for each in awaited)]
    rows = sum(len(each.columns or [0]) for each in parts)
    frames = {each.frame for each in parts if each.frame}
    nsides = {each.nside for each in meanings} or {context.finder.expected_nside(files[-1], own)}
    is_alm = any(each.is_alm for each in meanings)

    names = ", ".join(file.file for file in files)
    if is_alm and len(files) > 1:
        raise InputError(f"{names}: a_lm must be in a single file, with T alone or T, E and B")
    if len(nsides) > 1 or len(frames) > 1:
        raise InputError(f"{names} differ in Nside or frame")
    if rows > 3 or (rows > 1 and quantity == "kelvin"):
        raise InputError(f"{names}: too many columns for one map; set 'columns'")
    if frame not in (None, "galactic") and not frames:
        raise InputError(
            f"{names} has no COORDSYS, and the model's amplitude map is {frame}; give the file a "
            "'frame'"
        )
    (own_nside,) = nsides
    own_frame = cast(Frame, min(frames, default="galactic"))
    nside = nside or (alm_nside(own_nside) if is_alm else own_nside)
    frame = frame or own_frame
    label = f"{Path(files[0].file).name.partition('.fits')[0][:48]}-n{nside}"

    if is_alm:
        step = context.graph.add(IngestAlm(sources[0], rows, nside, frame), label)
        stored = map_of(step, nside, rows, frame)
        context.alm_of[stored] = step.array("alm")
        return stored

    is_unchanged = (nside, frame) == (own_nside, own_frame) and not as_angle
    # PySM's templates are plain RING maps. Any other download is budgeted a copy.
    are_hosted = all(isinstance(each.file, InputFile) and each.reading.hosted for each in awaited)
    if is_unchanged and are_hosted and all(each.layouts for each in meanings):
        in_place = InspectMap(sources, tuple(column_layouts(meanings)), rows, nside)
        return in_place.stored_map(context.graph.add(in_place, label).file("layout.json"), frame)

    by_pixel = by_pixel and frame != own_frame
    as_scalars = context.conventions.resamples_as_scalars and nside != own_nside
    spec = Ingest(sources, rows, own_nside, own_frame, nside, frame, as_angle, by_pixel, as_scalars)
    return map_of(context.graph.add(spec, label), nside, 2 if as_angle else rows, frame)


def _source(context: Context, file: MapFile, reading: Reading, own: bool) -> MapSource:
    """Find a file, and add its own settings to the `reading`."""
    if own:
        _check_keys(file, reading.quantity)
    stated = file.model_dump(include=set(Reading.__annotations__), exclude_none=True)
    found = context.finder.find(file, own)
    # The mock's files, and those in astropy's cache, are stored under other names.
    is_renamed = not isinstance(found, InputFile) or found.path.name == "contents"
    label = Path(file.file).name if is_renamed and file.blank in ("zero", "fill") else None
    return MapSource(found, replace(reading, label=label, **stated))


def _interpret(context: Context, source: MapSource, own: bool) -> Interpretation:
    path = source.file.path
    reading = source.reading

    def read(path: Path) -> list[dict[str, Any]]:
        return [asdict(table) for table in read_tables(path, reading)]

    fact = f"map tables {reading.table}, hosted {reading.hosted}"
    tables = [MapHeader(**table) for table in context.graph.facts.recall(path, fact, read)]
    meaning = interpret(path, tables, reading)
    if meaning.nside > MAX_NSIDE:
        raise InputError(f"{path} has Nside {meaning.nside}; the limit is {MAX_NSIDE}")
    if own or any(path.is_relative_to(folder) for folder in context.project.dataset_folders):
        context.graph.remarks.read(path.name, meaning.facts)
    if own and meaning.unused:
        context.graph.remarks.note(
            f"{path.name}: columns ignored: {', '.join(meaning.unused)}; to read them, set "
            "'columns' or 'extension'"
        )
    return meaning


def _check_keys(file: MapFile, quantity: Quantity) -> None:
    """Refuse the keys that cannot act on this kind of map."""
    idle = {"brightness": set(), "cmb": {"radiance_per_kelvin"}}.get(
        quantity, {"unit", "convention", "radiance_per_kelvin"}
    )
    for key in sorted(file.changed_keys() & idle):
        raise InputError(f"{file.file}: '{key}' has no effect on this kind of map; remove it")


def version(file: MapFile, wanted: int) -> MapFile:
    """Choose the coarsest version of a file whose Nside is at least `wanted`."""
    if not file.versions:
        return file
    nside = min((each for each in file.versions if each >= wanted), default=max(file.versions))
    return file.model_copy(
        update={"file": file.file.replace("{nside}", str(nside)), "nside": nside}
    )
