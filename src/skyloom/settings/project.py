"""A suite file together with the dataset and the presets that it uses."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from platformdirs import user_cache_path

from skyloom.engine.places import INPUTS, Places
from skyloom.errors import InputError, unknown
from skyloom.io.text import read_yaml
from skyloom.settings.base import lower_keys
from skyloom.settings.catalogue import CONFIG, MANIFEST, descriptions, expand, find
from skyloom.settings.datasets import Dataset
from skyloom.settings.suite import Pixelization, Suite
from skyloom.settings.surveys import SURVEY_KEYS
from skyloom.settings.variants import Model, models_of, presets


@dataclass(frozen=True)
class Project:
    """A validated suite, with its dataset, its models and its folders."""

    path: Path
    suite: Suite
    dataset: Dataset
    dataset_name: str
    dataset_folders: tuple[Path, ...]
    """The folders of the user's own dataset files, beside which inputs may lie."""
    models: Mapping[str, Model]
    skies: Mapping[str, tuple[str, ...]]
    """The names of the models in each sky."""
    places: Places

    @property
    def model_nside(self) -> int:
        return self.suite.model_nside or self.dataset.model_nside

    @property
    def default_splice(self) -> str:
        return "paper" if self.suite.conventions == "pysm" else self.dataset.splice

    @property
    def splice(self) -> str:
        return self.suite.splice or self.default_splice

    @property
    def is_matched(self) -> bool:
        return self.splice == "matched"

    @property
    def is_record(self) -> bool:
        """Whether this suite was stored in a folder of results, which may have moved since."""
        return self.path.parent.name == INPUTS and (self.path.parents[1] / MANIFEST).exists()

    @property
    def is_stored(self) -> bool:
        """Whether this suite is stored in the same folder of results that it writes to."""
        return self.path.resolve().parent == (self.places.results / INPUTS).resolve()

    def sky_named(self, name: str) -> str:
        """Return the suite's own spelling of a sky's name, which may be given in any case."""
        spellings = {sky.lower(): sky for sky in self.skies}
        if name.lower() not in spellings:
            raise InputError(f"{self.path}: {unknown('sky', name, self.skies)}")
        return spellings[name.lower()]

    def models_named(self, text: str) -> tuple[str, ...]:
        """Return the models of one of the suite's skies, or of sets and models joined by +.

        A preset that reads files is refused unless the suite names a dataset.
        """
        names = self.skies.get(text) or _sky_models(text, self.models, self.path)
        for name in names:
            if self.models[name].needs_dataset:
                self.require_dataset(f"the model {name}")
        return names

    def models_summed_with(self, name: str) -> set[str]:
        """Return the models of a sky or a sum, and of every sky that sums link to it."""
        groups = [{total.name, *self.terms(total.name)} for total in self.suite.sums]
        linked = {name}
        for _ in groups:
            linked = linked.union(*(group for group in groups if group & linked))
        return {model for sky in linked for model in self.skies.get(sky, ())}

    def refused_pixelizations(self, name: str) -> set[str]:
        """Return the pixelizations that a sky excludes, or that any term of a sum excludes."""
        limits = [sky.pixelization for sky in self.suite.skies if sky.name in self.terms(name)]
        return {each for kept in limits if kept for each in set(get_args(Pixelization)) - set(kept)}

    def terms(self, name: str) -> list[str]:
        """Return the skies that a sum adds and then subtracts. A sky is its own only term."""
        total = next((each for each in self.suite.sums if each.name == name), None)
        return [*map(self.sky_named, (*total.add, *total.subtract))] if total else [name]

    def require_dataset(self, needed_by: str) -> None:
        """Refuse a suite that names no dataset, and list those that it could name."""
        if self.suite.dataset is None:
            datasets = descriptions("dataset").items()
            choices = "".join(f"\n  {name:<11}{text}" for name, text in datasets)
            raise InputError(
                f"{self.path}: {needed_by} needs input maps, but the suite has no 'dataset'. Add "
                f"one of these, as in 'dataset: published':{choices}"
            )

    def is_mock(self, *skies: str) -> bool:
        """Tell whether any of these skies is made from the mock Galaxy."""
        models = (self.models[name] for sky in skies for name in self.skies[sky])
        return bool(self.dataset.mock_nside) and any(each.needs_dataset for each in models)

    def generated(self, sky: str, kind: str) -> str | None:
        """Return the name of a sky's CMB, dipole or noise model, if it has one."""
        return next((name for name in self.skies[sky] if self.models[name].generated == kind), None)

    def seeds(self, *skies: str) -> list[int | None]:
        """Return the suite's seeds if any model of these skies is stochastic, or else [None]."""
        return list(self.suite.seeds) if self.is_stochastic(*skies) else [None]

    def is_stochastic(self, *skies: str) -> bool:
        return any(self.models[model].stochastic for sky in skies for model in self.skies[sky])


def project_of(suite: Suite, path: Path) -> Project:
    """Resolve a suite's dataset and models. Its relative paths start from the folder of `path`."""
    dataset, dataset_name, own_folders = _open_dataset(suite.dataset, path.parent)
    models = models_of(suite, path)
    skies = {sky.name: _sky_models(sky.models, models, path) for sky in suite.skies}
    places = _places(suite)
    project = Project(path, suite, dataset, dataset_name, own_folders, models, skies, places)
    for sky in skies:
        project.models_named(sky)
    return project


def _open_dataset(name: str | None, folder: Path) -> tuple[Dataset, str, tuple[Path, ...]]:
    """Return the dataset, its name, and the folders of the user's own dataset files."""
    if name is None:
        return Dataset.model_construct(), "none", ()
    path = find("dataset", name, folder)
    content, files = _read_dataset(path, ())
    own_folders = tuple(file.parent for file in files if not file.is_relative_to(CONFIG))
    return Dataset.parse(content, path), path.stem, own_folders


def _read_dataset(path: Path, visited: tuple[Path, ...]) -> tuple[dict[str, Any], tuple[Path, ...]]:
    """Merge a dataset's keys one level deep over those it extends, and list the files read."""
    if path.resolve() in map(Path.resolve, visited):
        raise InputError(f"{path} extends itself")
    content = lower_keys(read_yaml(path))
    files = (*visited, path)
    if "extends" not in content:
        return content, files
    merged, files = _read_dataset(find("dataset", str(content["extends"]), path.parent), files)
    for key, value in content.items():
        inherited = merged.get(key) if key in ("dust", "synchrotron", "released") else None
        if isinstance(inherited, dict) and isinstance(value, dict):
            dropped = SURVEY_KEYS if "polarisation" in lower_keys(value) else ()
            kept = {name: each for name, each in inherited.items() if name.lower() not in dropped}
            merged[key] = kept | value
        else:
            merged[key] = value
    return merged, files


def _sky_models(sky: str, models: Mapping[str, Model], path: Path) -> tuple[str, ...]:
    known = {name.lower(): [name] for name in models} | presets().sets
    found: list[str] = []
    for word in map(str.strip, sky.split("+")):
        if word.lower() not in known:
            raise InputError(f"{path}: {unknown('model', word, [*presets().sets, *models])}")
        found += known[word.lower()]
    for name in found:
        if found.count(name) > 1:
            raise InputError(f"{path}: the sky {sky!r} includes {name} twice")
    for kind in ("cmb", "dipole", "noise"):
        alike = [name for name in found if models[name].generated == kind]
        if len(alike) > 1:
            raise InputError(
                f"{path}: the sky {sky!r} includes {kind} twice, as {' and '.join(alike)}"
            )
    return tuple(found)


def cache_folder(chosen: str | None = None) -> Path:
    """Return the download cache: the `chosen` folder, SKYLOOM_CACHE or the user's cache."""
    return _folder("cache", chosen, user_cache_path("skyloom"))


def _places(suite: Suite) -> Places:
    results = _folder("results", suite.folders.results, Path("results")) / suite.name
    work = _folder("work", suite.folders.work, Path("work"))
    return Places(results, work, cache_folder(suite.folders.cache))


def _folder(name: str, chosen: str | None, default: Path) -> Path:
    chosen = chosen or os.environ.get(f"SKYLOOM_{name.upper()}")
    path = expand(chosen) if chosen else default
    problem = re.search(r"[{}]|\$\w*", str(path))
    if problem:
        raise InputError(
            f"the {name} folder {path} contains {problem[0]!r}; braces and unset environment "
            "variables are not allowed"
        )
    return path
