"""One attempt to download a file over HTTP, which resumes where the last attempt ended."""

import os
import re
import threading
from collections.abc import Callable
from pathlib import Path

import requests
import urllib3

from skyloom.io.atomic import PARTIAL

CHUNK = 2**20  # bytes
PROXY_WANTS_LOGIN = 407
RANGE_NOT_SATISFIABLE = 416
TRANSIENT_STATUSES = (408, 425, 429, 500, 502, 503, 504)


class Refusal(Exception):
    """A permanent failure: the address will not give the file if it is asked again."""


class Outage(Exception):
    """A temporary failure: the address may give the file later."""

    def __init__(self, reason: str, retry_after: float = 0, is_silent: bool = False) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
        """The time for which the server asks clients to wait, in seconds."""
        self.is_silent = is_silent
        """Whether the server did not answer at all."""


class Partial:
    """The start of a download, in a hidden file that only the holder of its lock writes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._version_path = path.with_name(f"{path.stem}.version{PARTIAL}")

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    @property
    def version(self) -> str:
        """The version of the server's file, or an empty string if the server identifies none."""
        return self._version_path.read_text(errors="replace") if self._version_path.exists() else ""

    def restart(self, version: str) -> None:
        # A new file is made, since a process that lost its lock may have the old one open.
        self.remove()
        self.path.touch()
        self._version_path.write_text(version)

    def remove(self) -> None:
        self._version_path.unlink(missing_ok=True)
        self.path.unlink(missing_ok=True)


def transfer(
    url: str,
    partial: Partial,
    timeout: float,
    on_progress: Callable[[int, int | None], object],
    stop: threading.Event,
) -> bool:
    """Complete `partial`, or raise a Refusal or an Outage.

    `on_progress` is given the bytes that are stored, and the size of the file if that is known.
    Returns whether the server marked the end of the file. If it only closed the connection, a cut
    transfer looks like a whole one.
    """
    # Some servers label a .gz file as gzip-encoded. Decoding it would give another file.
    is_gzipped = url.endswith(".gz") or partial.path.stem.endswith(".gz")
    try:
        with _request(url, partial, timeout) as response, partial.path.open("r+b") as file:
            body = response.raw
            start = file.seek(0, os.SEEK_END)
            length = body.length_remaining
            total = None if length is None else start + length
            on_progress(start, total)
            while block := body.read1(CHUNK, decode_content=not is_gzipped):
                file.write(block)
                file.flush()
                on_progress(file.tell(), total)
                if stop.is_set():
                    raise Refusal("it was interrupted")
            return length is not None or body.chunked
    except requests.exceptions.ProxyError as error:
        status = re.search(r"Tunnel connection failed: (\d+)", str(error))
        if status:
            raise _failure(int(status[1]), " from the proxy") from None
        raise Outage("the proxy does not answer", is_silent=True) from None
    except requests.exceptions.SSLError as error:
        if "EOF" in str(error):
            raise Outage("the connection was dropped during the TLS handshake") from None
        raise Refusal("no secure connection could be made") from None
    except (requests.ConnectionError, requests.Timeout):
        raise Outage("the host does not answer", is_silent=True) from None
    except urllib3.exceptions.HTTPError as error:
        raise Outage(f"the transfer failed ({type(error).__name__})") from None
    except requests.RequestException as error:
        raise Refusal(f"the transfer failed ({type(error).__name__})") from None


def _request(url: str, partial: Partial, timeout: float) -> requests.Response:
    """Request the rest of `partial`. If the server cannot resume, start again from nothing."""
    start = partial.size if partial.version else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    response = requests.get(url, headers=headers, stream=True, timeout=timeout)
    if response.status_code == requests.codes.ok:
        partial.restart(_version(response))
        return response
    is_rest = response.headers.get("Content-Range", "").startswith(f"bytes {start}-")
    if start and response.ok and is_rest and _version(response) == partial.version:
        return response
    response.close()
    if start and (response.ok or response.status_code == RANGE_NOT_SATISFIABLE):
        partial.remove()
        return _request(url, partial, timeout)
    raise _failure(response.status_code, retry_after=_retry_after(response))


def _failure(status: int, origin: str = "", retry_after: float = 0) -> Exception:
    if status == PROXY_WANTS_LOGIN:
        return Refusal(
            "the proxy requires a user name and a password (HTTP status 407); give them in "
            "https_proxy or http_proxy"
        )
    reason = f"HTTP status {status}{origin}"
    return Outage(reason, retry_after) if status in TRANSIENT_STATUSES else Refusal(reason)


def _version(response: requests.Response) -> str:
    """Identify the server's file. Two responses may be joined only if they share a version."""
    headers = response.headers
    size = headers.get("Content-Range", "").partition("/")[2] or headers.get("Content-Length")
    tag = headers.get("ETag")
    date = headers.get("Last-Modified")
    # The size alone would not show a change, and a weak ETag does not promise the same bytes.
    is_identified = date or (tag and not tag.startswith("W/"))
    is_encoded = headers.get("Content-Encoding", "identity") != "identity"
    return f"{size} {tag} {date}" if size and is_identified and not is_encoded else ""


def _retry_after(response: requests.Response) -> float:
    """Return the Retry-After header in seconds, whether it is a number or a date."""
    try:
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    except urllib3.exceptions.InvalidHeader:
        return 0
