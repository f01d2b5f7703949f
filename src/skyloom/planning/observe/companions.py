"""Planning the files that a pipeline needs beside the maps, and that the manifest names."""

from dataclasses import replace

import numpy as np

from skyloom.emission.units import as_unit
from skyloom.engine.costs import Cost
from skyloom.engine.specs import Spec, Stored
from skyloom.instrument.noise_maps import Noise
from skyloom.instrument.pixelisations import AlmGrid, CarGrid
from skyloom.planning.observe.channel_maps import PlannedSeries
from skyloom.planning.observe.channel_noise import plan_footprint
from skyloom.planning.observe.headers import channel_cards
from skyloom.planning.observe.series import SUFFIXES, Series
from skyloom.planning.plan import Plan
from skyloom.scripts.cmb.cmb_table import CmbTable
from skyloom.scripts.cmb.convergence import Convergence
from skyloom.scripts.noise.inverse_variance import InverseVariance
from skyloom.scripts.observe.curves import Curves
from skyloom.scripts.provenance import seed_cards
from skyloom.scripts.summary.manifest import ManifestRow
from skyloom.settings.catalogue import COORDSYS
from skyloom.sky.cmb_model import Scalars
from skyloom.sphere.grid import ARCMIN, Array


class Companions:
    """The windows, bandpasses, noise curves and CMB spectra that go with the maps."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.graph = plan.graph
        self.files: dict[str, Stored] = {}

    def row(self, series: Series) -> ManifestRow:
        """The manifest's cells for a series. A sum names the CMB or noise of just one term."""
        terms = [self.plan.series[each] for each in self.plan.sums.get(series, [series])]
        with_cmb = [each for each in terms if each.setup.cmb]
        with_noise = [each for each in terms if each.setup.noise]
        cells = series.row | {"dataset": self.plan.project.dataset_name}
        window = terms[0].window
        if window.path not in self.files:
            self._add(window.path, Curves("ell T E B", _with_ell(window.window.whole())))
        cells |= {"window": window.path, "bandpass": self._bandpass(series)}
        if len(with_noise) == 1:
            cells |= self._noise(*with_noise)
        if len(with_cmb) != 1:
            return ManifestRow(cells, None)
        (term,) = with_cmb
        assert term.setup.cmb is not None
        path = f"cmb/{self.plan.project.generated(term.series.sky, 'cmb')}/spectra.txt"
        cells["cmb_spectra"] = self._add(path, CmbTable(term.setup.cmb.model))
        cells["r"] = term.setup.cmb.model.r
        return ManifestRow(cells, self._convergence(term.series, term.setup.cmb.scalars))

    def _add(self, path: str, spec: Spec, cost: Cost | None = None) -> str:
        """Plan a file, unless another series has done so already."""
        if path not in self.files:
            self.files[path] = self.graph.add_result(spec, path, cost).result
        return path

    def _bandpass(self, series: Series) -> str:
        band = series.planned.band
        heading = "The nominal response to spectral radiance\nfrequency[GHz] weight"
        spec = Curves(heading, np.array([band.frequency, band.response]))
        return self._add(f"bandpasses/{series.planned.label}.txt", spec)

    def _noise(self, planned: PlannedSeries) -> dict[str, str]:
        series = planned.series
        setup = planned.setup
        noise = setup.noise
        assert noise is not None
        name = self.plan.project.generated(series.sky, "noise")
        stem = f"noise/{series.planned.label}" + ("" if name == "noise" else f"+{name}")
        path = f"{stem}.txt"
        t, e, b = noise.power(setup.window.lmax)
        columns = {"N_T": t, "N_P": (e + b) / 2} | ({"N_E": e, "N_B": b} if (e != b).any() else {})
        heading = (
            f"Noise power of the full map (not of a split), in ({setup.unit})^2 sr\nell "
            f"{' '.join(columns)}"
        )
        spectra = np.array(list(columns.values()))
        cells = {"noise_spectra": self._add(path, Curves(heading, _with_ell(spectra)))}

        pixelisation = setup.pixelisation
        grid = pixelisation.grid
        depth = _white_depth(noise)
        is_plain = not (pixelisation.hits or isinstance(grid, CarGrid) or len(planned.splits) > 1)
        if is_plain or isinstance(grid, AlmGrid) or not all(depth):
            return cells
        path = f"{stem}{SUFFIXES[series.pixelization]}_ivar.fits"
        cards = channel_cards(series, as_unit(setup.unit))
        white = replace(noise, depth=depth, stream="", red=None, red_streams=(), filter=None)
        spec = InverseVariance(pixelisation, white, setup.unit, cards)
        footprint = plan_footprint(self.plan.context, series.planned, grid)
        cost = spec.cost(footprint.share if isinstance(grid, CarGrid) else 1)
        return cells | {"inverse_variance": self._add(path, spec, cost)}

    def _convergence(self, series: Series, scalars: Scalars) -> str | None:
        """Plan each seed's convergence, up to the highest lmax of the experiment's channels."""
        if scalars.unlensed_lmax is None:
            return None
        project = self.plan.project
        experiment = series.planned.experiment
        name = project.generated(series.sky, "cmb")
        row = ManifestRow({}, f"cmb/{name}/{experiment.name}/convergence_seed")
        if row.convergence_of(project.suite.seeds[0]) in self.files:
            return row.convergence
        lmax = max(
            each.setup.cmb.scalars.unlensed_lmax or 0
            for other, each in self.plan.series.items()
            if each.setup.cmb and other.sky == series.sky and other.planned.experiment is experiment
        )
        scalars = Scalars(scalars.drawn, lmax, scalars.frame, lmax)
        for seed in project.suite.seeds:
            cards = {"COORDSYS": (COORDSYS[experiment.frame], experiment.frame), **seed_cards(seed)}
            self._add(str(row.convergence_of(seed)), Convergence(scalars, seed, cards))
        return row.convergence


def _with_ell(curves: Array) -> Array:
    return np.vstack([np.arange(curves.shape[1]), curves])


def _white_depth(noise: Noise) -> tuple[float, ...]:
    """The depths for the inverse variance. With no white noise, the last N_ell is used."""
    if noise.red is None:
        return noise.depth
    last = np.sqrt(noise.red[:, -1].clip(0)) / ARCMIN
    return tuple(depth or float(other) for depth, other in zip(noise.depth, last, strict=True))
