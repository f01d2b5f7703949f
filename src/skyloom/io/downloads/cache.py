"""Files to be downloaded, their places in the cache, and the checks that a copy is whole."""

import os
import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import SchemaValidator, core_schema

from skyloom.errors import InputError
from skyloom.io.atomic import PARTIAL, read_json, write_json
from skyloom.io.digests import Signature, short_digest, signature
from skyloom.io.disk_space import Need, check_room, size
from skyloom.io.formats import FITS, HDF5, binary_format, open_hdf5
from skyloom.io.maps.fits_tables import check_complete, open_stream

DATA_VARIABLES = ("SKYLOOM_DATA", "PYSM_LOCAL_DATA")
MAX_FAILURES_SHOWN = 5
# Servers send web pages and JSON in place of a file, with a status that says all is well.
ERROR_REPLY = re.compile(rb'(\xef\xbb\xbf)?\s*(<|\{|\[\s*[{"]|$)')
ERROR_REPLY_FAULT = "it is empty, a web page or a JSON message"
_ADDRESSES = SchemaValidator(core_schema.list_schema(core_schema.str_schema()))


@dataclass(frozen=True)
class Download:
    """A file to download, with the checks that it must pass."""

    path: Path
    urls: Sequence[str]
    sha256: str | None = None
    md5: str | None = None
    megabytes: float = 0.0
    """A lower estimate of the file's size."""
    is_optional: bool = False
    """Whether a run can do without the file, and so should not wait for it."""
    format: str | None = None
    """The format that the file must have, if its name does not show it."""
    damaged: Signature | None = None
    """The signature of a damaged copy in the cache, which the download will replace."""

    @property
    def is_done(self) -> bool:
        return self.path.is_file() and signature(self.path) != self.damaged

    @property
    def partial_path(self) -> Path:
        return self.path.with_name(f".{self.path.name}{PARTIAL}")

    def record_addresses(self) -> None:
        write_json(_addresses_path(self.path), list(self.urls))


def fetch(downloads: Sequence[Download]) -> dict[Path, str]:
    """Download and check the missing files. Return the reason for each failure."""
    missing = [download for download in downloads if not download.is_done]
    if not missing or os.environ.get("SKYLOOM_OFFLINE", "0") not in ("", "0"):
        return {download.path: "SKYLOOM_OFFLINE is set" for download in missing}
    print(f"Downloading {describe_downloads(missing)}, to {_folder_of(missing)}", file=sys.stderr)
    check_room([room_for_downloads(missing)])
    from skyloom.io.downloads.fetching import Fetcher  # requests is slow to import

    return Fetcher(missing).fetch()


def fetch_all(downloads: Sequence[Download]) -> None:
    """Download the inputs of a suite, and raise an error if any of them fails."""
    failures = fetch(downloads)
    folders = " or ".join(DATA_VARIABLES)
    damaged = {download.path for download in downloads if download.damaged}
    lines = []
    for path, reason in list(failures.items())[:MAX_FAILURES_SHOWN]:
        state = "is damaged in the cache" if path in damaged else f"was not found in {folders}"
        lines.append(f"{path.name} {state}, and could not be downloaded:\n  {reason}")
    if failures:
        lines.append(f"{len(failures)} of {len(downloads)} files are missing; run again to resume.")
        raise InputError("\n".join(lines))


def fetch_optional(downloads: Sequence[Download]) -> int:
    """Download files that a run can do without, and return the number that arrived."""
    try:
        return len(downloads) - len(fetch(downloads))
    except InputError:  # The cache is full, or cannot be written.
        return 0


def describe_downloads(downloads: Sequence[Download]) -> str:
    """Describe the number and size of downloads, as in '9 files, about 113 MB'."""
    count = f"{len(downloads)} {'file' if len(downloads) == 1 else 'files'}"
    megabytes = sum(download.megabytes for download in downloads)
    return f"{count}, about {size(megabytes)}" if megabytes >= 1 else count


def room_for_downloads(downloads: Sequence[Download]) -> Need:
    """Return the space that downloads need, less what interrupted transfers have stored."""
    megabytes = sum(download.megabytes for download in downloads)
    for download in downloads:
        with suppress(OSError):
            megabytes -= min(download.megabytes, download.partial_path.stat().st_size / 1e6)
    return Need("downloads", megabytes, _folder_of(downloads), "SKYLOOM_CACHE")


def in_astropy_cache(url: str) -> Path | None:
    """Return the copy that astropy has downloaded from this address for pysm3, if any."""
    from astropy.utils.data import CacheMissingWarning, download_file  # slow to import

    with warnings.catch_warnings(), suppress(KeyError, OSError, ValueError):
        warnings.simplefilter("ignore", CacheMissingWarning)
        # With no sources, astropy looks in its cache and never uses the network.
        return Path(download_file(url, cache=True, sources=[]))
    return None


def cache_path(cache: Path, name: Path, urls: Sequence[str], trust_unknown: bool) -> Path:
    """Return the place of a download in the cache.

    The first file of each name is stored under that name. A file of the same name from other
    addresses goes in a folder of its own. If the cached file has no record of its addresses,
    `trust_unknown` says whether to assume that it is the one wanted.
    """
    apart = cache / "by-address" / short_digest(list(urls)) / name
    if apart.is_file():
        return apart
    plain = cache / name
    if not plain.is_file():
        return plain
    addresses = read_json(_addresses_path(plain), _ADDRESSES)
    is_same = trust_unknown if addresses is None else not set(addresses).isdisjoint(urls)
    return plain if is_same else apart


def expected_format(name: str) -> str | None:
    """Return FITS or HDF5 if the name implies one. Only these formats record their length."""
    if ".fits" in name.lower():
        return FITS
    return HDF5 if name.lower().endswith((".h5", ".hdf5")) else None


def content_fault(path: Path, expected: str | None) -> str | None:
    """Return what is wrong with a file that should have the `expected` format, or None."""
    with path.open("rb") as file:
        start = file.read(2**16)
    if ERROR_REPLY.match(start):
        return ERROR_REPLY_FAULT
    found = binary_format(path)
    if (expected or found) == FITS:
        with suppress(InputError), open_stream(path) as stream:
            check_complete(path)
            stream.seek(0, os.SEEK_END)  # Decompressing to the end checks gzip's CRC.
            return None
        return "it is not a complete FITS file"
    if (expected or found) == HDF5:
        with suppress(InputError), open_hdf5(path):
            return None
        return "it is not a complete HDF5 file"
    is_table = len(start.strip().splitlines()) > 1 and re.search(rb"\d", start)
    return None if found or is_table else "it is a message, not a table of numbers"


def _folder_of(downloads: Sequence[Download]) -> Path:
    return Path(os.path.commonpath([download.path.absolute().parent for download in downloads]))


def _addresses_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.addresses")
