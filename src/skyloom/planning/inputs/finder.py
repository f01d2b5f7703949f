"""Finding input files: on disk, among the downloads to come, or from the toy Galaxy."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeGuard

from skyloom.engine import specs
from skyloom.engine.graph import Graph
from skyloom.errors import InputError
from skyloom.io.digests import settled_signature, signature
from skyloom.io.downloads.cache import (
    DATA_VARIABLES,
    Download,
    cache_path,
    content_fault,
    expected_format,
    in_astropy_cache,
)
from skyloom.io.formats import FITS
from skyloom.io.maps.fits_tables import check_complete
from skyloom.scripts import costs
from skyloom.scripts.inputs.mock import Mock
from skyloom.settings.base import File, MapFile
from skyloom.settings.catalogue import expand
from skyloom.settings.project import Project

HOSTED_NSIDE = 512  # assumed for a file that is not yet downloaded and states no Nside
NERSC_FOLDER = Path("/global/cfs/cdirs/cmb/www/pysm-data")  # where pysm3 looks for its files


class Finder:
    """Finds the input files of a plan, and collects the downloads that it still needs."""

    def __init__(self, project: Project, graph: Graph) -> None:
        self.project = project
        self.graph = graph
        self.downloads: dict[Path, Download] = {}
        """The missing input files. The plan's keys are provisional until they are fetched."""
        self.optional_downloads: list[Download] = []
        """Missing files that a run uses if it can download them."""
        self.has_nominal_channels = False
        """Whether nominal values replace any bandpass or beam that is not yet downloaded."""
        self.users_files: dict[tuple[str, bool], specs.InputFile] = {}
        """The files that were found beside the suite file or the user's dataset file.

        Each key is the name as written, and whether the suite file (not the dataset) names it.
        """
        self.found: dict[tuple[object, ...], specs.File] = {}

    def find(self, file: File, own: bool = False) -> specs.File:
        """A file of the dataset or, if `own`, one that the suite file names."""
        identity = file.file, tuple(file.urls), file.sha256, own
        if identity not in self.found:
            self.found[identity] = self._locate(file, own)
        return self.found[identity]

    def pinned(self, file: File, is_optional: bool = False) -> specs.InputFile | None:
        """A bandpass, a beam, or a file that a run can do without. None if it is not here yet."""
        cache = self.project.places.cache
        download = _download(file, cache / file.file, file.urls)
        cached = _first_existing(file, [cache])
        path = _first_existing(file, data_folders()) or self._first_sound(file, [cached])
        if path:
            return self._verified(file, path, path.name)
        if is_optional:
            self.optional_downloads.append(replace(download, is_optional=True))
        else:
            self.downloads[download.path] = download
            self.has_nominal_channels = True
        return None

    def expected_nside(self, file: File, own: bool) -> int:
        """The Nside to plan for, until a file is there to be read."""
        nside = (file.nside if isinstance(file, MapFile) else None) or HOSTED_NSIDE
        return nside if own else min(nside, self.project.dataset.mock_nside or nside)

    def _first_sound(self, file: File, copies: Iterable[Path | None]) -> Path | None:
        """The first downloaded copy that passes the same checks as a new download."""
        facts = self.graph.facts
        expected = _format_of(file)
        for path in filter(None, copies):
            with suppress(OSError):  # It is missing, or cannot be read.
                if file.sha256:
                    is_sound = facts.sha256(path) == file.sha256.lower()
                else:
                    find_fault = partial(content_fault, expected=expected)
                    is_sound = not facts.recall(path, f"fault as {expected}", find_fault)
                if is_sound:
                    return path
        return None

    def _locate(self, file: File, own: bool) -> specs.File:
        project = self.project
        name = Path(file.file).name
        beside = [project.path.parent] if own else list(project.dataset_folders)
        if project.dataset.mock_nside and not own and not _first_existing(file, beside):
            # The paper's splice cannot allow for noise, so it is given GNILC without any.
            is_noisy = project.is_matched and "gnilc-varres" in name
            mock = Mock(file.file, self.expected_nside(file, own), is_noisy)
            return self.graph.add(mock, name).file("survey")
        folders = [*beside, *data_folders()]
        path = _first_existing(file, folders) or self._cached(file, own, folders)
        if path in self.downloads:
            return specs.InputFile(name, path, None)
        found = self._verified(file, path, name)
        if path == _first_existing(file, beside):
            self.users_files[file.file, own] = found
        return found

    def _cached(self, file: File, own: bool, searched: Sequence[Path]) -> Path:
        """A sound copy in skyloom's cache or astropy's, or else the place of a new download."""
        cache = self.project.places.cache
        hosts = [] if own else self.project.dataset.hosts
        urls = file.urls or [host + file.file for host in hosts]
        name = expand(file.file)
        if not urls or name.is_absolute() or ".." in name.parts:
            path = None if own else _first_existing(file, [cache])
            if path is None:
                places = ", ".join(map(str, searched)) or "no folder"
                raise InputError(f"{file.file} is missing; looked for it in {places}")
            return path

        # A name that a suite makes up says nothing of where a file of that name came from.
        names = [name, *map(expand, file.also)]
        paths = [cache_path(cache, each, urls, trust_unknown=not own) for each in names]
        download = _download(file, paths[0], urls)
        # pysm3 may have downloaded it under any of its names.
        addresses = [*urls, *(host + other for host in hosts for other in file.also)]
        sound = self._first_sound(file, chain(paths, map(in_astropy_cache, addresses)))
        if sound:
            return sound

        path = download.path
        if path in self.downloads and self.downloads[path].urls != urls:
            raise InputError(f"two downloads are both called {file.file}; rename one")
        columns = len(file.columns or [0]) if isinstance(file, MapFile) else 1
        megabytes = costs.map_mb(self.expected_nside(file, own), columns)
        self.downloads[path] = replace(download, megabytes=megabytes)
        return path

    def _verified(self, file: File, path: Path, name: str) -> specs.InputFile:
        settled = settled_signature(path)
        if _format_of(file) == FITS and not file.sha256:
            self.graph.facts.recall(path, "complete", check_complete)
        try:
            digest = self.graph.facts.sha256(path)
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if file.sha256 and digest != file.sha256.lower():
            raise InputError(f"{path} has the SHA-256 {digest}, but should have {file.sha256}")
        return specs.InputFile(name, path, digest, settled)


def is_here(file: specs.File) -> TypeGuard[specs.InputFile]:
    """Whether the planner can read a file: it is neither awaited nor made by a step."""
    return isinstance(file, specs.InputFile) and bool(file.sha256)


def data_folders() -> list[Path]:
    """The folders that are searched before the cache."""
    listed = (os.environ.get(name, "").split(os.pathsep) for name in DATA_VARIABLES)
    chosen = [expand(folder) for folders in listed for folder in folders if folder]
    return [*chosen, NERSC_FOLDER] if os.access(NERSC_FOLDER, os.X_OK) else chosen


def _format_of(file: File) -> str | None:
    return FITS if isinstance(file, MapFile) else expected_format(Path(file.file).name)


def _download(file: File, path: Path, urls: Sequence[str]) -> Download:
    """The download that is needed if no copy proves sound. It replaces what is now at `path`.

    Call this before checking the copies. Otherwise a file that another process delivers in between
    would be taken for a damaged one.
    """
    damaged = signature(path) if path.is_file() else None
    return Download(path, urls, file.sha256, file.md5, format=_format_of(file), damaged=damaged)


def _first_existing(file: File, folders: Sequence[Path]) -> Path | None:
    names = [expand(name) for name in (file.file, *file.also)]
    candidates = (
        folder / name for name in names for folder in ([Path()] if name.is_absolute() else folders)
    )
    return next((path for path in candidates if path.is_file()), None)
