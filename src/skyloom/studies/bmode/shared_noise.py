"""The random numbers that designs share, so that their differences are not those of chance."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

from skyloom.instrument.noise_maps import Noise
from skyloom.studies.designs import Design


class SharedNoise:
    """Gives channels of the same name the random streams of the first of them.

    Two experiments that are joined in any design never share a stream, since their noise must be
    independent there. An experiment has the same noise in all of its designs.
    """

    def __init__(self, designs: Sequence[Design]) -> None:
        self._joined = {
            (first.name, second.name)
            for design in designs
            for first, second in permutations(design.experiments, 2)
        }
        self._users: dict[str, dict[str, set[str]]] = {}
        """For each name without its experiment: the streams in use, and their experiments."""

    def __call__(self, noise: Noise, experiment: str) -> Noise:
        """Return the noise of one of an experiment's channels, with the streams that it shares."""
        red = tuple((self._shared(name, experiment), weight) for name, weight in noise.red_streams)
        return replace(noise, stream=self._shared(noise.stream, experiment), red_streams=red)

    def _shared(self, own: str, experiment: str) -> str:
        anonymous = own.replace(f"{experiment}/", "", 1).lower()
        streams = self._users.setdefault(anonymous, {})
        for stream, users in streams.items():
            if not any((experiment, user) in self._joined for user in users):
                users.add(experiment)
                return stream
        streams[own] = {experiment}
        return own
