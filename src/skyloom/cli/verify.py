"""`skyloom verify`, which checks a folder of results against its manifest and a reference."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
from tqdm import tqdm

from skyloom.cli.reference import Reference, Row, manifest_path
from skyloom.engine.ownership import files_under, is_inside
from skyloom.engine.places import RECEIPTS
from skyloom.engine.receipts import Receipt
from skyloom.errors import InputError
from skyloom.io.digests import file_digest
from skyloom.io.manifest import manifest_rows
from skyloom.io.maps.cards import printable
from skyloom.io.maps.finished_maps import FinishedMap, mapped_hdus, read_finished_map
from skyloom.settings.catalogue import COORDSYS, MANIFEST, REPORT
from skyloom.sphere.grid import chunks

SUMMARIES = (MANIFEST, REPORT)


def verify(
    folder: Path, place: Path | str | None, tolerance: float, patterns: Sequence[str] = ()
) -> tuple[int, list[str]]:
    """Check a folder, and return the number of maps that were checked and a list of faults.

    `place` is the folder or the address of a reference, and `tolerance` limits the relative
    differences from it. If there are `patterns`, only the maps that match one are checked.
    """
    rows = _chosen(list(manifest_rows(folder / MANIFEST)), patterns)
    reference = Reference(str(place), rows, bool(patterns)) if place else None
    if reference and reference.is_published:
        held = list(filter(reference.has, rows))
        print(f"The release has {len(held)} of these {len(rows)} maps.")
        rows = held
    faults = []
    for row in tqdm(rows, unit="map", disable=None, leave=False):
        found: list[str] = []
        try:
            path = folder / manifest_path(row["path"])
            if not is_inside(path, folder):
                raise InputError("it is a link that leads outside the folder")
            if not reference and _is_sound(path, row):
                continue
            ours = read_finished_map(path, row["pixelization"])
            found = _faults(path, row, ours)
            if reference and not reference.has(row):
                found.append("the reference has no such map")
            elif reference and np.isfinite(ours.values).all():
                line, differences = reference.compare(row, ours, tolerance)
                found += differences
                if reference.is_published:
                    tqdm.write(f"{row['path']}: {line}")
        except InputError as error:
            found.append(str(error))
        faults += [f"{row['path']}: {fault}" for fault in found]
    return len(rows), [*faults, *_changed_results(folder)]


def _chosen(rows: Sequence[Row], patterns: Sequence[str]) -> Sequence[Row]:
    """Select the rows in whose path any of the patterns occurs, or else all of them."""
    chosen: dict[str, Row] = {}
    for pattern in patterns:
        matches = {row["path"]: row for row in rows if fnmatchcase(row["path"], f"*{pattern}*")}
        if not matches:
            raise InputError(f"no path in the manifest matches {pattern!r}")
        chosen |= matches
    return list(chosen.values()) or rows


def _changed_results(folder: Path) -> Iterator[str]:
    """Check the results other than maps against the checksums in their receipts."""
    for receipt_name in sorted(files_under(folder / RECEIPTS)):
        name = receipt_name.removesuffix(".json")
        if name == receipt_name or name.startswith(("maps/", "checks/")) or name in SUMMARIES:
            continue
        receipt_path = folder / RECEIPTS / receipt_name
        if not (is_inside(folder / name, folder) and is_inside(receipt_path, folder)):
            yield f"{name}: it or its build record is a link that leads outside the folder"
        elif not (folder / name).is_file():
            yield f"{name}: it is missing"
        elif not (receipt := Receipt.read(receipt_path)):
            yield f"{name}: its build record in {RECEIPTS}/ is damaged"
        elif file_digest(folder / name) != receipt.sha256:
            yield f"{name}: its checksum has changed since skyloom wrote it"


def _is_sound(path: Path, row: Row) -> bool:
    """Check an unmodified map quickly. If this fails, the caller reads the map in full.

    Every four bytes of its data are a finite float, even those of pixel numbers.
    """
    with suppress(InputError, OSError, ValueError, KeyError):
        headers, arrays = zip(*mapped_hdus(path), strict=True)
        blocks = (each.ravel()[part] for each in arrays for part in chunks(each.size))
        return (
            not any(_header_faults(row, headers[-1]))
            and all(np.isfinite(block).all() for block in blocks)
            and file_digest(path) == row["sha256"]
        )
    return False


def _faults(path: Path, row: Row, ours: FinishedMap) -> list[str]:
    faults = []
    if file_digest(path) != row["sha256"]:
        faults.append("its checksum does not match the manifest")
    count = sum(np.count_nonzero(~np.isfinite(plane)) for plane in ours.values)
    if count:
        faults.append(f"{count} pixels are not finite")
    return [*faults, *_header_faults(row, ours.cards)]


def _header_faults(row: Row, cards: Row) -> Iterator[str]:
    expected = {"COORDSYS": COORDSYS.get(row["frame"]), "POLCCONV": "COSMO", "SEED": row["seed"]}
    expected |= {"CHANNEL": row["channel"], "SKY": row["sky"], "LMAX": row["lmax"]}
    if row["split"]:
        expected["SPLIT"] = row["split"]
    if row["pixelization"] == "car":
        expected["BUNIT"] = row["unit"]
    elif row["pixelization"] == "alm":
        expected |= dict.fromkeys(["TUNIT2", "TUNIT3"], row["unit"])
    else:
        expected |= {"NSIDE": row["nside"], "ORDERING": row["ordering"].upper()}
        first = 2 if cards.get("INDXSCHM") == "EXPLICIT" else 1
        expected |= {f"TUNIT{first + stokes}": row["unit"] for stokes in range(3)}
    for key, value in expected.items():
        if cards.get(key, "") != printable(str(value)):
            yield f"its header has {key} = {cards.get(key)!r}, but should have {value!r}"
