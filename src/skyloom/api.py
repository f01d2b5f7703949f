"""Simulated skies as arrays. Missing templates are computed on first use and cached.

Every public name can also be imported from `skyloom`. The examples assume these imports:

>>> import astropy.units as u
>>> from skyloom import Bandpass, InputError, Sky, list_models, load_sky, read_bandpass
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skyloom.emission.bandpass import Bandpass, Quantity
from skyloom.emission.component import Component
from skyloom.emission.units import as_unit
from skyloom.errors import InputError, unknown
from skyloom.io.remarks import Remarks
from skyloom.io.tables.bandpasses import read_bandpass
from skyloom.notebook.builder import Builder
from skyloom.notebook.emission import Emission, smoothed_and_rotated
from skyloom.notebook.observation import Observer
from skyloom.notebook.values import (
    AstropyUnit,
    Band,
    as_band,
    as_count,
    as_frame,
    as_fwhm,
    as_nside,
    as_written,
)
from skyloom.planning.observe.experiments import plan_channels
from skyloom.planning.skies.resolution import Resolution
from skyloom.settings.catalogue import shipped
from skyloom.settings.effects import check_effects, idle_in_experiment
from skyloom.settings.project import Project
from skyloom.settings.suite import Experiment
from skyloom.settings.variants import presets
from skyloom.sphere.grid import Array
from skyloom.sphere.rotation import Frame
from skyloom.suite import STUDIES, open_project, project_from

__all__ = ["Bandpass", "BuiltSky", "InputError", "Sky", "list_models", "load_sky", "read_bandpass"]


# A sky of its own is never run, so these keys of a suite would do nothing.
RUN_KEYS = {"name", "description", "skies", "seeds", "sums", "export", "header", *STUDIES}


class BuiltSky:
    """One sky at one seed. This is the base class of `Sky`, and what `load_sky` returns.

    A sky cannot be changed. Its settings are copied when it is made, and each call reads the
    current contents of the files that they name.

    Attributes
    ----------
    names
        The names of the models that the sky is the sum of.
    seed
        The seed of the CMB, the noise and the random models.
    nside
        The default Nside of the maps, or None if that is left to the templates.

    Examples
    --------
    >>> load_sky("demo", "medium").names
    ('d10', 's5', 'f1', 'a1', 'co3')
    """

    names: tuple[str, ...]
    seed: int
    nside: int | None
    _builder: Builder
    _emission: Emission
    _observer: Observer

    def __init__(
        self, project: Project, sky: str, seed: int, resolution: Resolution, nside: int | None
    ) -> None:
        names = project.models_named(sky)
        seed = as_count("seed", seed, 0, 2**32 - 1)
        builder = Builder(replace(project, skies={**project.skies, sky: names}))
        vars(self).update(names=names, seed=seed, nside=nside, _builder=builder)
        vars(self).update(_emission=Emission(builder, seed, resolution))
        vars(self).update(_observer=Observer(builder, sky, seed))

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a sky cannot be changed; make another with the new {name}")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pool's workers get the settings, and find the rest in the cache."""
        project = self._builder.original
        arguments = project, self._observer.sky, self.seed, self._emission.resolution, self.nside
        return _unpickled, (type(self), *arguments)

    def __repr__(self) -> str:
        dataset = self._builder.project.suite.dataset
        arguments = f"dataset={dataset!r}, nside={self.nside}, seed={self.seed}"
        return f"{type(self).__name__}({'+'.join(self.names)!r}, {arguments})"

    def in_band(
        self,
        band: Band,
        unit: str | AstropyUnit = "uK_CMB",
        nside: int | None = None,
        threads: int | None = None,
        *,
        fwhm: float | Quantity = 0,
        frame: Frame = "galactic",
    ) -> Array:
        """Compute the sky at one frequency or through a band, with no noise.

        Parameters
        ----------
        band
            A `Bandpass`, or one frequency in GHz or as an astropy Quantity.
        unit
            The unit of the maps: K_CMB, K_RJ or Jy/sr, with any prefix.
        nside
            The Nside of the maps. The default is the sky's, or else that of its finest component.
        threads
            The number of threads to use. The default is OMP_NUM_THREADS, or else every core.
        fwhm
            The FWHM of a Gaussian beam, in arcmin or as an astropy Quantity.
        frame
            The coordinate system: "galactic", "equatorial" or "ecliptic".

        Returns
        -------
        maps
            I, Q and U in RING order and float32, of shape (3, pixels).

        Examples
        --------
        >>> sky = Sky(["d10", "s5"], dataset="published", nside=16)
        >>> iqu = sky.in_band(Bandpass.top_hat(150, 40))
        >>> sky.in_band(150 * u.GHz, "MJy/sr", fwhm=10 * u.deg, frame="equatorial").shape
        (3, 3072)
        """
        band = as_band(band)
        conversion = self._builder.context.conventions.conversion(band, as_unit(unit))
        nside = self.nside if nside is None else as_nside(nside)
        arcmin = as_fwhm(fwhm)
        frame = as_frame(frame)
        maps = self._emission.in_band(self.names, band, nside, threads)
        maps *= conversion
        return smoothed_and_rotated(maps, arcmin, frame, threads or self._builder.threads)

    def observe(
        self,
        experiment: str,
        channel: str,
        split: int | None = None,
        *,
        threads: int | None = None,
        **changes: Any,
    ) -> Array:
        """Simulate the map of one channel, with its bandpass, beam, frame, systematics and noise.

        Parameters
        ----------
        experiment
            The name of one of the suite's experiments, or of an instrument that skyloom ships.
        channel
            The name of one of its channels.
        split
            The number of a split, counted from 1. The default is the whole map.
        threads
            The number of threads to use. The default is OMP_NUM_THREADS, or else every core.
        **changes
            Keys of the experiment to change, such as `nside`, `splits` or `pixelization`.

        Returns
        -------
        maps
            What healpy or pixell would read from the file that a run writes. By default this is
            I, Q and U in uK_CMB and RING order, of shape (3, pixels). There is noise only if the
            sky includes the model `noise`.

        Examples
        --------
        >>> sky = Sky(["d10", "noise"], dataset="published", nside=16, seed=3)
        >>> sky.observe("litebird", "M1-140", split=1, splits=2).shape
        (3, 3072)
        """
        chosen = self._experiment(str(experiment), as_written(changes))
        if split is not None and chosen.splits == 1:
            raise InputError(f"{chosen.name} has no splits; give it 'splits'")
        number = 0 if split is None else as_count("split", split, 1, chosen.splits)
        return self._observer.observe(
            chosen, str(channel), number, threads or self._builder.threads
        )

    def components(self, band: Band = 100.0) -> list[Component]:
        """List the foreground components, with their amplitudes, laws and parameters.

        Parameters
        ----------
        band
            A `Bandpass` or one frequency in GHz. Of a model that is tabulated in frequency, only
            the maps that this band needs are listed.

        Returns
        -------
        components
            Each has an `amplitude`, the name of its `law`, and the law's `fixed` and `varying`
            parameters. The brightness in uK_RJ is `scale` times the amplitude times the law. Maps
            are read from disk when they are sliced, as in `amplitude[:, :]`.

        Examples
        --------
        >>> (dust,) = Sky("d10", dataset="published", nside=16).components()
        >>> dust.law, sorted(dust.varying)
        ('modified_blackbody', ['beta', 'temperature'])
        >>> beta = dust.varying["beta"][:, :]
        """
        return [each.open() for each in self._emission.components(self.names, as_band(band))]

    def _experiment(self, name: str, changes: dict[str, Any]) -> Experiment:
        project = self._builder.project
        own = {each.name.lower(): each for each in project.suite.experiments}.get(name.lower())
        if own:
            stated = {key: getattr(own, key) for key in own.model_fields_set}
        else:
            instruments = shipped("instrument")
            if name.lower() in instruments:
                # The name seeds the noise, which must not depend on how an instrument is spelt.
                name = name.lower()
            elif not changes.keys() & {"table", "instrument"}:
                known = [*(each.name for each in project.suite.experiments), *instruments]
                raise InputError(unknown("experiment", name, known))
            stated = {"name": name, "model_nside": self._emission.resolution.given}
        defaults = {"nside": self.nside} | {k: v for k, v in stated.items() if v is not None}
        chosen = Experiment.parse(defaults | changes, "observe")
        first = chosen.model_copy(update={"pixelization": chosen.pixelization[:1]})
        alone = replace(project, suite=project.suite.model_copy(update=dict.fromkeys(STUDIES)))
        idle = dict(idle_in_experiment(alone, first, [self._observer.sky]))
        idle |= dict.fromkeys(["channels", "file_name"], "one map is returned, and not written")
        for key in sorted(idle.keys() & map(str.lower, changes)):
            raise InputError(f"observe: '{key}' has no effect, as {idle[key]}; remove it")
        return chosen


class Sky(BuiltSky):
    """A sum of models, which needs no suite file. Its methods are those of `BuiltSky`.

    Parameters
    ----------
    sky
        The names of presets, sets or your own `models`, in a list or joined by "+".
    dataset
        The name or the file of the dataset whose templates the presets read, such as "published".
    nside
        The default Nside of the maps.
    seed
        The seed of the CMB, the noise and the random models.
    **settings
        The keys of a suite, such as `models`, `cmb`, `conventions` and `experiments`. With
        `model_nside`, the templates are resampled first, which is faster but less accurate.

    Examples
    --------
    >>> Sky(["d10", "s5"], dataset="published", nside=16, seed=3)
    Sky('d10+s5', dataset='published', nside=16, seed=3)
    """

    def __init__(
        self,
        sky: str | Sequence[str],
        dataset: str | Path | None = None,
        nside: int | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> None:
        nside = None if nside is None else as_nside(nside)
        for key in sorted(RUN_KEYS & set(map(str.lower, settings))):
            advice = "give it one 'seed'" if key == "seeds" else "that belongs in a suite file"
            raise InputError(f"a Sky takes no '{key}'; {advice}")
        if isinstance(sky, list | tuple):
            sky = "+".join(map(str, sky))
        # A suite must ask for something, and an export is never planned here.
        content: dict[str, Any] = {
            "name": "sky",
            "skies": {"name": "sky", "models": sky},
            "export": "sky",
        }
        content |= {"dataset": dataset, **settings}
        project = project_from(as_written(content), Path("Sky()"))
        remarks = Remarks()
        check_effects(project, remarks)
        for warning in remarks.warnings:
            warnings.warn(warning, stacklevel=2)
        requested = project.suite.model_nside
        if not requested and (nside or 0) > project.model_nside:
            project = replace(
                project, suite=project.suite.model_copy(update={"model_nside": nside})
            )
        output = min(nside or project.model_nside, project.model_nside)
        resolution = Resolution(output, requested, project.model_nside)
        super().__init__(project, "sky", seed, resolution, nside)


def load_sky(
    suite: str | Path, sky: str, seed: int | None = None, experiment: str | None = None
) -> BuiltSky:
    """Open one of the skies of a suite.

    Parameters
    ----------
    suite
        The path of a suite file, or the name of a suite that skyloom ships.
    sky
        The name of one of its skies, or any of its models joined by "+".
    seed
        Any seed. The default is the suite's first.
    experiment
        The experiment at whose resolution `in_band` evaluates the models. The default is the
        suite's first.

    Returns
    -------
    sky
        The sky. It reuses any intermediate files that a run of the suite has made.

    Examples
    --------
    >>> load_sky("demo", "d10+cmb", seed=1234)
    BuiltSky('d10+cmb', dataset='mock', nside=None, seed=1234)
    """
    project = open_project(suite)
    resolution = Resolution(project.model_nside, None, project.model_nside)
    experiments = {each.name: each for each in project.suite.experiments}
    if experiments:
        experiment = experiment or next(iter(experiments))
        if experiment not in experiments:
            raise InputError(unknown("experiment", experiment, experiments))
        first, *_ = plan_channels(experiments[experiment], Builder(project).context)
        resolution = first.resolution
    seed = project.suite.seeds[0] if seed is None else seed
    return BuiltSky(project, sky, seed, resolution, None)


def list_models() -> dict[str, str]:
    """List the presets and the sets that a `Sky` can be made of.

    Returns
    -------
    descriptions
        A one-line description for each name. The description of a set lists its models.

    Examples
    --------
    >>> list_models()["medium"]
    'The set d10+s5+f1+a1+co3'
    """
    models = {name: preset.description for name, preset in presets().models.items()}
    sets = {name: f"The set {'+'.join(members)}" for name, members in presets().sets.items()}
    return models | sets


def _unpickled(kind: type[BuiltSky], *arguments: Any) -> BuiltSky:
    sky = kind.__new__(kind)
    BuiltSky.__init__(sky, *arguments)
    return sky
