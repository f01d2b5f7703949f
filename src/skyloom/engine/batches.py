"""Grouping steps into batches, each of which is one job. Rebuilding is still step by step."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from math import ceil, isinf, log2

from skyloom.engine.costs import START_SECONDS, Cost
from skyloom.engine.steps import Step
from skyloom.errors import InputError

# A cluster job asks for this many times its estimate, and these minutes more.
TIME_MARGIN = 4
MINIMUM_MINUTES = 5
BATCHES = 100  # A large run aims for this many, as clusters limit the jobs that a user may queue.
SHORT_SECONDS = 120  # a batch is not split below this, except to fill a machine's cores
MAX_STEPS = 5000  # so that a job's memory does not grow with the campaign
SMALL_MB = 1000  # jobs below this are alike, whatever their memory


@dataclass(frozen=True, eq=False)
class Batch:
    """The steps that one job does, with the time, memory and threads that it needs."""

    name: str
    """The value of the wildcard. A batch of one has its step's name, and its step's rule."""
    steps: Sequence[Step]
    """They all belong to one rule."""

    @property
    def rule(self) -> str:
        return self.steps[0].rule

    @property
    def label(self) -> str:
        first, *others = self.steps
        more = f" and {len(others)} more" if others else ""
        return f"{self.rule} {first.label}{more}"

    @cached_property
    def cpu_seconds(self) -> float:
        return START_SECONDS + sum(step.cost.cpu_seconds for step in self.steps)

    @cached_property
    def memory_mb(self) -> float:
        return max(step.cost.memory_mb for step in self.steps)

    @cached_property
    def threads(self) -> int:
        return max(step.cost.threads for step in self.steps)

    def minutes(self, threads: int) -> float:
        """The time to request from a queue, with a margin over the estimate."""
        seconds = sum(step.cost.wall_seconds(threads) for step in self.steps)
        return MINIMUM_MINUTES + TIME_MARGIN * seconds / 60


def form_batches(steps: Sequence[Step], cores: int, time_limit: float) -> list[Batch]:
    """Group the steps that have the same rule and a similar size, keeping their order.

    No rule depends on itself, however indirectly, so no batch can wait for itself.

    Parameters
    ----------
    cores
        The cores that the run may use, or on a cluster that one job may use.
    time_limit
        The longest job that the queue takes, in minutes. It is infinite for a local run.
    """
    groups: dict[tuple[str, int, int], list[Step]] = {}
    for step in steps:
        groups.setdefault((step.rule, *_size_class(step.cost)), []).append(step)
    seconds = {step: step.cost.wall_seconds(cores) for step in steps}
    total = sum(seconds.values())
    most_that_fits = 60 * (time_limit - MINIMUM_MINUTES) / TIME_MARGIN
    longest = min(most_that_fits, max(SHORT_SECONDS, total / BATCHES))

    batches: list[Batch] = []
    for group in groups.values():
        group.sort(key=lambda step: step.spec.shared_work())
        times = [seconds[step] for step in group]
        count = max(ceil(sum(times) / longest), ceil(len(group) / MAX_STEPS))
        if isinf(time_limit):
            count = _count_to_fill_cores(group, sum(times), count, cores)
        for part in _split(group, times, count, most_that_fits):
            batches.append(Batch(f"{part[0].rule}-{len(batches) + 1}", part))
    return batches


def check_time_limit(steps: Iterable[Step], cores: int, time_limit: float) -> None:
    """Refuse a step that is expected to take longer than a cluster's queue allows."""
    for step in steps:
        minutes = step.cost.wall_seconds(cores) / 60
        if minutes > time_limit:
            raise InputError(
                f"the {step.rule} job for {step.label} takes about {minutes:.0f} minutes, but the "
                f"time limit is {time_limit:g}; raise it with --time-limit"
            )


@cache
def _size_class(cost: Cost) -> tuple[int, int]:
    """Round the threads to a power of four, and the memory to a power of two."""
    return ceil(log2(cost.threads) / 2), ceil(log2(max(cost.memory_mb, SMALL_MB) / SMALL_MB))


def _count_to_fill_cores(steps: Sequence[Step], seconds: float, count: int, cores: int) -> int:
    at_once = max(1, cores // max(step.cost.threads for step in steps))
    if count > 1:
        return at_once * ceil(count / at_once)
    # Another process is worthwhile only if its work takes longer than starting it.
    return max(1, min(at_once, int(seconds / (2 * START_SECONDS))))


def _split(
    steps: Sequence[Step], seconds: Sequence[float], count: int, limit: float
) -> Iterator[list[Step]]:
    """Split steps into `count` parts of about equal time, or more if one would exceed `limit`."""
    per_part = sum(seconds) / count
    part: list[Step] = []
    in_part = 0.0
    so_far = 0.0
    parts = 0
    for step, own in zip(steps, seconds, strict=True):
        is_full = so_far + own / 2 > (parts + 1) * per_part or in_part + own > limit
        if part and is_full:
            yield part
            part = []
            in_part = 0.0
            parts += 1
        part.append(step)
        in_part += own
        so_far += own
    yield part
