"""The designs that a study compares. Each is one experiment, or several joined with `+`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from skyloom.errors import unknown
from skyloom.instrument.coverage import Field
from skyloom.planning.observe.channel_noise import hits_file
from skyloom.planning.observe.experiments import PlannedChannel
from skyloom.settings.catalogue import shipped
from skyloom.settings.suite import Experiment
from skyloom.studies.study import Study

Words = tuple[str, ...]
"""A name in lower case, divided at each `+`."""


@dataclass(frozen=True, eq=False)
class Design:
    """Experiments whose channels are analysed together."""

    experiments: tuple[Experiment, ...]
    channels: tuple[PlannedChannel, ...]
    """In order of frequency. Two may have the same name, but each has its own `label`."""

    @property
    def name(self) -> str:
        """The names of its experiments as the suite spells them, joined with `+`."""
        return "+".join(each.name for each in self.experiments)

    @property
    def mapped(self) -> dict[str, Experiment]:
        """Those of its experiments that have a hit map or a footprint, by name."""
        channels = (each for each in self.channels if hits_file(each) or each.experiment.footprint)
        return {each.experiment.name: each.experiment for each in channels}

    @property
    def fields(self) -> tuple[Field, ...]:
        """The fields in the tables of the other experiments, which stand in for such maps."""
        mapped = self.mapped
        channels = (each for each in self.channels if each.experiment.name not in mapped)
        return tuple(sorted({each.channel.field for each in channels if each.channel.field}))


def plan_designs(study: Study, names: Sequence[str]) -> list[Design]:
    """Find the experiments and the channels of each design.

    Parameters
    ----------
    study
        The study that compares the designs.
    names
        The designs as the user wrote them, such as `mine+planck`, in any case. The name of an
        experiment always means that experiment, even if it contains `+`. With no names, each
        experiment of the suite is a design.

    Returns
    -------
    list
        The designs, in the order of `names`.

    Raises
    ------
    InputError
        If a name is unknown or ambiguous, if an experiment or a design is repeated, or if a channel
        has no depth.
    """
    experiments = study.project.suite.experiments
    if not experiments:
        raise study.error("the suite needs 'experiments'")
    groups = [_experiments_in(study, name) for name in names] or [(each,) for each in experiments]

    designs: dict[frozenset[str], Design] = {}
    for group in groups:
        channels = [channel for each in group for channel in study.experiment(each.name)]
        channels.sort(key=lambda each: each.channel.frequency)
        design = Design(group, tuple(channels))
        members = frozenset(each.name for each in group)
        if len(members) < len(group):
            raise study.error(f"the design {design.name} has the same experiment twice")
        if members in designs:
            raise study.error(f"the designs {designs[members].name} and {design.name} are the same")
        designs[members] = design
    return list(designs.values())


def _experiments_in(study: Study, name: str) -> tuple[Experiment, ...]:
    known = {_words(each.name): each for each in study.project.suite.experiments}
    words = _words(name)
    if words in known:
        return (known[words],)
    readings = list(_readings(words, known))
    if len(readings) == 1:
        return readings[0]
    if readings:
        first, second, *_ = (" and ".join(each.name for each in group) for group in readings)
        raise study.error(
            f"the design {name} is ambiguous: it could mean {first}, or {second}; rename one of "
            "the experiments"
        )
    if "" in words:
        raise study.error(f"the design {name!r} lacks the name of an experiment")
    known_words = {word for each in known for word in each}
    stray = next((word for word in words if word not in known_words), name)
    message = unknown("experiment", stray, [each.name for each in known.values()])
    if stray.lower() in shipped("instrument"):
        message = f"add the instrument {stray} to the suite's 'experiments'"
    raise study.error(f"the design {name}: {message}" if len(words) > 1 else message)


def _words(name: str) -> Words:
    return tuple(word.strip() for word in name.lower().split("+"))


def _readings(words: Words, known: Mapping[Words, Experiment]) -> Iterator[tuple[Experiment, ...]]:
    """Yield each way in which the words can be grouped into the names of experiments."""
    if not words:
        yield ()
    for name, experiment in known.items():
        if words[: len(name)] == name:
            for rest in _readings(words[len(name) :], known):
                yield experiment, *rest
