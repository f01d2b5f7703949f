"""Fetching many large files from servers that may be down for a while."""

import os
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from multiprocessing.pool import ThreadPool
from pathlib import Path
from urllib.parse import urlsplit

from tqdm import tqdm

from skyloom.errors import InputError, describe
from skyloom.io.atomic import PARTIAL
from skyloom.io.digests import file_digest
from skyloom.io.disk_space import Need, check_room
from skyloom.io.downloads.cache import ERROR_REPLY_FAULT, Download, content_fault, expected_format
from skyloom.io.downloads.transfer import Outage, Partial, Refusal, transfer
from skyloom.io.locks import holding

CONNECTIONS = 3  # The most that are open to one host.
MAX_THREADS = 128  # Most of them wait for a connection.
TIMEOUT_SECONDS = 60
OPTIONAL_TIMEOUT_SECONDS = 5
FIRST_PAUSE_SECONDS = 1.0
LONGEST_PAUSE_SECONDS = 120
LONGEST_RETRY_AFTER_SECONDS = 3600
PATIENCE_VARIABLE = "SKYLOOM_RETRY_MINUTES"
PATIENCE_MINUTES = 10
# A host that never answers gets this fraction of the time, as the network is probably absent.
SILENT_HOST_FRACTION = 0.05
STALE_SECONDS = 7 * 86400


class Host:
    """The connections to one server, and what is known of its state."""

    def __init__(self) -> None:
        self.connections = threading.Semaphore(CONNECTIONS)
        self.closed_until = 0.0
        """The monotonic time before which the server's Retry-After forbids new requests."""
        self.has_answered = False
        self.is_given_up = False


class Fetcher:
    """Parallel downloads that share one progress bar and a limit on connections to each host."""

    def __init__(self, downloads: Sequence[Download]) -> None:
        self.downloads = downloads
        self.patience = _patience_seconds()
        self.hosts: dict[str, Host] = {}
        self.stop = threading.Event()
        self._bar_lock = threading.Lock()
        self._stored = {download.path: 0 for download in downloads}
        self._sizes = {download.path: int(1e6 * download.megabytes) for download in downloads}
        total = sum(self._sizes.values())
        self.bar = tqdm(total=total, unit="B", unit_scale=True, disable=None, leave=False)

    def fetch(self) -> dict[Path, str]:
        """Download every file, and return the reason for each failure."""
        downloads = self.downloads
        for folder in {download.path.parent for download in downloads}:
            _prepare(folder)
        # Unlike an executor's threads, these do not keep an interrupted process alive.
        with self.bar, ThreadPool(min(len(downloads), MAX_THREADS)) as pool:
            try:
                reasons = pool.map(self._fetch_one, downloads, chunksize=1)
            finally:
                self.stop.set()
        return {each.path: why for each, why in zip(downloads, reasons, strict=True) if why}

    def host(self, url: str) -> Host:
        return self.hosts.setdefault(urlsplit(url).netloc, Host())

    def say(self, message: str) -> None:
        self.bar.write(message, file=sys.stderr)

    def show_progress(self, path: Path, stored: int, size: int | None) -> None:
        """Update the bar, whose total starts as an estimate and is corrected by each true size."""
        with self._bar_lock:
            self._sizes[path] = max(stored, size or self._sizes[path])
            self.bar.total = sum(self._sizes.values())
            self.bar.update(stored - self._stored[path])
            self._stored[path] = stored

    def _fetch_one(self, download: Download) -> str | None:
        path = download.path
        partial = Partial(download.partial_path)
        # The cache ensures that each holder is announced only once.
        announce = cache(lambda holder: self.say(f"Waiting for {holder} to download {path.name}"))
        try:
            with holding(path.with_name(f".{path.name}.lock"), announce) as claim:
                try:
                    # Another run that shares the cache may have fetched it meanwhile.
                    if download.is_done:
                        return None
                    return _Attempts(self, download, partial, claim).run()
                finally:
                    if claim.exists() and not (partial.size and partial.version):
                        partial.remove()
        except (InputError, OSError) as error:
            return describe(error)


class _Attempts:
    """The attempts to download one file. Each round tries every address that has not refused."""

    def __init__(self, fetcher: Fetcher, download: Download, partial: Partial, claim: Path) -> None:
        self.fetcher = fetcher
        self.download = download
        self.partial = partial
        self.claim = claim
        self.failures: dict[str, Exception] = {}

    def run(self) -> str | None:
        """Retry until the file arrives and return None, or else return the reasons for failure."""
        fetcher = self.fetcher
        furthest = -1
        while not any(map(self._try, self.download.urls)):
            # The patience and the pauses start again whenever the download makes progress.
            if self.partial.size > furthest:
                furthest = self.partial.size
                failing_since = time.monotonic()
                backoff = FIRST_PAUSE_SECONDS
            outages = {url: why for url, why in self.failures.items() if isinstance(why, Outage)}
            if self._should_give_up(outages, time.monotonic() - failing_since):
                for url, outage in outages.items():
                    fetcher.host(url).is_given_up |= outage.is_silent
                return "\n  ".join(f"{url}: {reason}" for url, reason in self.failures.items())
            pause = max(backoff, min(outage.retry_after for outage in outages.values()))
            first, *_ = outages.values()
            fetcher.say(f"{self.download.path.name}: {first}; trying again in {pause:.0f} s")
            fetcher.stop.wait(pause)
            backoff = min(2 * backoff, LONGEST_PAUSE_SECONDS)
        return None

    def _try(self, url: str) -> bool:
        if isinstance(self.failures.get(url), Refusal):
            return False
        host = self.fetcher.host(url)
        try:
            with host.connections:
                is_end_marked = self._transfer(url, host)
            self._check(is_end_marked)
        except (Outage, Refusal) as failure:
            self.failures[url] = failure
            host.has_answered |= isinstance(failure, Outage) and not failure.is_silent
            return False
        self.download.record_addresses()
        self.partial.path.replace(self.download.path)
        return True

    def _transfer(self, url: str, host: Host) -> bool:
        fetcher = self.fetcher
        if host.is_given_up:
            raise Refusal("the host does not answer")
        if fetcher.stop.wait(max(0, host.closed_until - time.monotonic())):
            raise Refusal("it was interrupted")
        if url not in self.failures:
            fetcher.say(f"Downloading {url}")
        timeout = OPTIONAL_TIMEOUT_SECONDS if self.download.is_optional else TIMEOUT_SECONDS
        try:
            is_end_marked = transfer(url, self.partial, timeout, self._on_progress, fetcher.stop)
        except Outage as outage:
            if outage.retry_after > LONGEST_RETRY_AFTER_SECONDS:
                hours = outage.retry_after / 3600
                raise Refusal(f"{outage}; the server asks to wait {hours:.1f} hours") from None
            host.closed_until = max(host.closed_until, time.monotonic() + outage.retry_after)
            raise
        host.has_answered = True
        return is_end_marked

    def _on_progress(self, stored: int, size: int | None) -> None:
        path = self.download.path
        if size and not stored:
            # The true size may be well above the estimate that was checked at the start.
            check_room([Need("downloads", size / 1e6, path.parent, "SKYLOOM_CACHE")])
        self.fetcher.show_progress(path, stored, size)

    def _check(self, is_end_marked: bool) -> None:
        """Check the finished file. A wrong MD5 only warns, as those sums are second-hand."""
        download = self.download
        if not self.claim.exists():
            raise InputError("another process took over the download while this one was stopped")
        failure = _failure(self.partial.path, download, is_end_marked)
        if failure:
            self.partial.remove()
            raise failure
        if download.md5 and file_digest(self.partial.path, "md5") != download.md5:
            name = download.path.name
            self.fetcher.say(f"Warning: {name} is complete, but its MD5 is not {download.md5}")

    def _should_give_up(self, outages: Mapping[str, Outage], failing_seconds: float) -> bool:
        if not outages or self.download.is_optional or self.fetcher.stop.is_set():
            return True
        is_reachable = any(self.fetcher.host(url).has_answered for url in outages)
        patience = self.fetcher.patience * (1 if is_reachable else SILENT_HOST_FRACTION)
        return failing_seconds >= patience


def _failure(path: Path, download: Download, is_end_marked: bool) -> Exception | None:
    """Return the reason why a downloaded file may not enter the cache, if there is one."""
    expected = download.format or expected_format(download.path.name)
    if download.sha256:
        digest = file_digest(path)
        if digest == download.sha256.lower():
            return None
        fault: str | None = f"its SHA-256 is {digest}, not {download.sha256}"
    else:
        fault = content_fault(path, expected)

    if fault == ERROR_REPLY_FAULT or (fault and is_end_marked):
        return Refusal(fault)
    if fault:
        # The transfer may have been cut, so another attempt can succeed.
        return Outage(fault)
    if not (is_end_marked or expected):
        return Refusal(
            "the server does not state the file's length, so the download may be incomplete; give "
            "its 'sha256', or download it yourself"
        )
    return None


def _prepare(folder: Path) -> None:
    """Create a download folder, and delete the partial files that were abandoned in it."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK):
        raise InputError(f"cannot write downloads to {folder}; set SKYLOOM_CACHE to another folder")
    for path in folder.glob(f".*{PARTIAL}"):
        with suppress(OSError):  # Another run may have just finished it.
            if path.stat().st_mtime < time.time() - STALE_SECONDS:
                path.unlink()


def _patience_seconds() -> float:
    try:
        return 60 * float(os.environ.get(PATIENCE_VARIABLE) or PATIENCE_MINUTES)
    except ValueError:
        raise InputError(f"{PATIENCE_VARIABLE} must be a number of minutes, with no unit") from None
