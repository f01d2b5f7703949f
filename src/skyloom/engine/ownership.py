"""Which files among the results skyloom wrote. No other file is overwritten or deleted."""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from skyloom.engine.places import Places
from skyloom.engine.receipts import Receipt
from skyloom.errors import InputError
from skyloom.io.digests import FileFacts

SET_ASIDE = "set-aside"


def is_inside(path: Path, folder: Path) -> bool:
    """Whether a path is still in the folder once `..` and symbolic links are followed."""
    return Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder))


def is_as_delivered(places: Places, name: str, facts: FileFacts) -> bool:
    """Whether a result is unchanged since skyloom wrote it, according to its receipt."""
    path = places.results / name
    receipt = Receipt.read(places.receipt_of(name))
    if receipt is None or path.is_symlink() or not path.is_file():
        return False
    return receipt.vouches_for_result(path, facts)


def make_way(places: Places, names: Sequence[str], facts: FileFacts) -> list[str]:
    """Check the paths of results that are about to be made.

    A file that skyloom did not write stops the run. One that the user has altered is moved to
    set-aside/, and a line about it is returned.
    """
    present = [name for name in names if os.path.lexists(f"{places.results}/{name}")]
    foreign = [name for name in present if not _was_delivered(places, name)]
    if foreign:
        more = f" (and {len(foreign) - 1} more)" if len(foreign) > 1 else ""
        raise InputError(
            f"{places.results / foreign[0]}{more} would be overwritten, and skyloom has no record "
            "of having made it; move it away, or delete it"
        )
    altered = [
        name
        for name in present
        if not (is_as_delivered(places, name, facts) or _is_older_than_its_list(places, name))
    ]
    for path in (places.results / name for name in altered):
        if not is_inside(path.parent, places.results):
            raise InputError(
                f"{path} was modified after skyloom wrote it, and a symbolic link puts it outside "
                f"{places.results}; move it away, or delete it"
            )
    return [_set_aside(places, name) for name in altered]


def delivered_names(places: Places) -> Iterator[str]:
    """Yield the name of every result that has a receipt, whether or not its file exists."""
    names = files_under(places.receipts)
    return (name.removesuffix(".json") for name in names if name.endswith(".json"))


def files_under(folder: Path) -> Iterator[str]:
    """Yield the relative path of every file under a folder, except hidden files."""
    for parent, _, names in os.walk(folder):
        prefix = f"{parent}/".removeprefix(str(folder)).lstrip("/")
        yield from [prefix + name for name in names if name[0] != "."]


def _was_delivered(places: Places, name: str) -> bool:
    if not (places.results / name).is_file():
        return False
    return places.receipt_of(name).exists() or _shared_receipt(places, name) is not None


def _is_older_than_its_list(places: Places, name: str) -> bool:
    """Format 1 has no checksums of exported templates, so only their dates can be compared."""
    shared = None if places.receipt_of(name).exists() else _shared_receipt(places, name)
    path = places.results / name
    if shared is None or not is_inside(path, places.results):
        return False
    return path.stat().st_mtime_ns <= shared.stat().st_mtime_ns


def _shared_receipt(places: Places, name: str) -> Path | None:
    """In format 1, the receipt of an exported sky also lists the templates beside it."""
    for path in places.receipt_of(name).parent.glob("*.toml.json"):
        receipt = Receipt.read(path)
        if receipt and Path(name).name in receipt.figures.get("files", []):
            return path
    return None


def _set_aside(places: Places, name: str) -> str:
    candidates = (places.results / SET_ASIDE / str(number) / name for number in count(1))
    target = next(path for path in candidates if not os.path.lexists(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    (places.results / name).rename(target)
    return (
        f"{name} was modified after skyloom wrote it, and will be rebuilt; your version was moved "
        f"to {target}"
    )
