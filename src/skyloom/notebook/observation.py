"""The map that a run would write for a channel, made in memory."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from skyloom.errors import InputError
from skyloom.instrument.observation import observe
from skyloom.io.maps.channel_files import as_read
from skyloom.notebook.builder import Builder
from skyloom.planning.context import Context
from skyloom.planning.observe.bases import Bases, stored_basis
from skyloom.planning.observe.channel_maps import PlannedSeries
from skyloom.planning.observe.experiments import plan_channels
from skyloom.planning.observe.series import Series
from skyloom.scripts.observe.channel_map import ChannelMap
from skyloom.settings.suite import Experiment
from skyloom.sky.cmb_model import Cmb
from skyloom.sphere.grid import Array, in_threads


class Observer:
    def __init__(self, builder: Builder, sky: str, seed: int) -> None:
        self.builder = builder
        self.sky = sky
        self.seed = seed
        self._draw_cmb = lru_cache(1)(Cmb.draw)

    def observe(self, experiment: Experiment, channel: str, split: int, threads: int) -> Array:
        """Make one map, on the experiment's first pixelization. Split 0 is the whole map."""
        spec = self.builder.built(partial(self._plan, experiment, channel, split), threads)
        pixelisation = spec.setup.pixelisation.open()

        def draw_noise() -> deque[Array] | None:
            """Only the last of the realisations is wanted: that of this split."""
            realisations = spec.draw_noise(pixelisation, threads)
            return deque(realisations, maxlen=1) if realisations else None

        # Each draw takes a single thread, so the two are made at once.
        draws: list[Callable[[], Any]] = [lambda: spec.draw_cmb(1, self._draw_cmb), draw_noise]
        cmb, noise = in_threads(lambda draw: draw(), draws, threads)
        signal = spec.signal(cmb, spec.mixings(), threads)
        (values,) = observe([signal], pixelisation, spec.systematics, noise, threads=threads)
        if not np.isfinite(values.sum()):
            raise InputError(f"{channel} would have pixels that are not finite; check its models")
        values = as_read(values, pixelisation)
        is_car = experiment.pixelization[0] == "car"
        return values.astype(experiment.car_dtype, copy=False) if is_car else values

    def _plan(
        self, experiment: Experiment, channel: str, split: int, context: Context
    ) -> ChannelMap:
        planned, *others = plan_channels(experiment, context, only=channel)
        if others:
            raise InputError(f"{channel!r} stands for {1 + len(others)} channels; name one")
        series = Series(planned, experiment.pixelization[0], self.sky)
        seed = None if series.is_fixed(context.project, self.sky) else self.seed
        specs, foregrounds = PlannedSeries(context, series).specs(seed)
        bases = Bases(context.graph, reuse=False)
        bases.provide(foregrounds.planned, is_outdated=True)
        stored = tuple(stored_basis(bases.steps[each.key]) for each in foregrounds.planned)
        # The splits of a sky with no noise are all the whole map.
        return replace(specs[min(split, len(specs) - 1)], bases=stored)
