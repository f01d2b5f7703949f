"""The object `jobs`, through which the rules get their files, threads and resources.

Every rule has one wildcard, `step`. It names a step of the plan, or a batch of steps.
"""

import os
import re
import sys
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from math import ceil
from pathlib import Path
from typing import Any

from snakemake.io import report, unpack

from skyloom.engine.batches import MINIMUM_MINUTES, Batch
from skyloom.engine.costs import REUSED_MB, THREAD_MB, TIME_LIMIT_VARIABLE, machine_memory_mb
from skyloom.engine.job_files import done_path, job_file_path, read_job_file, read_lone_steps
from skyloom.engine.places import ABOUT, Places
from skyloom.engine.snakemake import internals
from skyloom.engine.specs import spec_of
from skyloom.errors import InputError

SNAKEMAKE_MB = 300  # what a cluster job spends on the two Snakemakes that wrap it
DEFAULT_TIME_LIMIT = "720"  # minutes
Producers = dict[str, list[Any] | None]
"""For each named input of a rule, the outputs of other rules that it may be, or None for any."""


class RuleJobs:
    """The jobs as a cluster node sees them: it knows the job files, but has no plan."""

    def __init__(
        self, workflow: Any, places: Places, run_folder: Path, studies: Sequence[str]
    ) -> None:
        self.workflow = workflow
        self.places = places
        self.run_folder = run_folder
        self.studies = studies
        self.done = str(done_path(run_folder, "{step}"))
        self.log = f"{places.logs}/{{step}}.log"
        self._read = cache(read_job_file)
        self.time_limit = _time_limit()

    def makes(self, rule: str, in_report: bool = False) -> dict[str, Any]:
        """The outputs of a rule, as its job declares them.

        The file "map.npy" is the output `map`, and "maps.fits" is `maps_fits`. A file in the folder
        of results is `result`, which Snakemake's --report includes if `in_report` is set.
        """
        spec = spec_of(rule)
        if spec.is_result:
            result = f"{self.places.results}/{{step}}"
            prefix = f"{self.places.receipts}/{{step}}."
            outputs = {"result": report(result, category="skyloom") if in_report else result}
            outputs["receipt"] = f"{prefix}json"
        else:
            prefix = f"{self.places.work}/{rule}/{{step}}/"
            outputs = {"receipt": prefix + ABOUT}
        for file in spec.makes:
            outputs[re.sub(r"\.(npy|json)$", "", file).replace(".", "_")] = prefix + file
        return outputs

    def needs(self, *fields: str, **producers: Any) -> Any:
        """The inputs of a rule, each named after the field of its job that holds the files.

        A keyword gives the output, or the list of outputs, that the input comes from. A plain name
        is an input whose source depends on the suite, such as a user's file or a model's maps.
        The name `checks` stands for the checks that must pass before the job runs.
        """
        allowed: Producers = dict.fromkeys(fields)
        for name, outputs in producers.items():
            allowed[name] = outputs if isinstance(outputs, list) else [outputs]
        return unpack(lambda wildcards: self.inputs_of(wildcards.step, allowed))

    def batch_needs(self, wildcards: Any) -> list[Any]:
        """The inputs of all the steps in a batch."""
        return []

    def batch_label(self, wildcards: Any) -> str:
        """Describe a batch by its rule and its first step."""
        return self.batch(wildcards.step).label

    def all(self, *names: str) -> Callable[[Any], list[str]]:
        """The inputs of a target: every step of these rules or stages, or else of the suite."""
        return lambda wildcards: []

    def names(self, rule: str) -> str:
        """A pattern for the results of a rule whose paths have nothing in common."""
        # One pattern serves for every seed, or a campaign's would be megabytes long.
        names = (
            re.sub("/seed[0-9]+/", "/seed[0-9]+/", re.escape(n)) for n in self.step_names(rule)
        )
        return f"(?:{'|'.join(dict.fromkeys(names)) or '(?!)'})"

    def step_names(self, rule: str) -> list[str]:
        """List the steps of a rule. A cluster job needs only those with jobs of their own."""
        return read_lone_steps(self.run_folder).get(rule, [])

    def batch(self, name: str) -> Batch:
        """Find the steps that a value of the wildcard stands for."""
        return self._read(job_file_path(self.run_folder, name))

    def inputs_of(self, name: str, allowed: Producers) -> dict[str, list[Any]]:
        """A cluster job lists no inputs, since the run that submitted it has made them."""
        return {}

    def owns(self, rule: Any) -> bool:
        """Whether a rule is one of these, and not the user's own."""
        return rule.params.get("command") == self.command

    @cached_property
    def local_memory_mb(self) -> int:
        """The memory that the jobs of a local run share."""
        return internals.memory_limit(self.workflow) or machine_memory_mb()

    def command(self, wildcards: Any) -> list[str]:
        """The words that start a job, except for its threads."""
        rule = self.batch(wildcards.step).rule
        job_file = job_file_path(self.run_folder, wildcards.step)
        return [sys.executable, "-P", "-m", "skyloom.engine", rule, str(job_file)]

    def threads(self, wildcards: Any) -> int:
        """The threads that are worth giving to a job."""
        return self.batch(wildcards.step).threads

    def memory(self, wildcards: Any, threads: int, attempt: int) -> int:
        """The memory in MB. On a cluster it grows by half at each retry."""
        needed = self.batch(wildcards.step).memory_mb + THREAD_MB * max(0, threads - 2)
        if internals.runs_locally(self.workflow):
            return min(ceil(needed), self.local_memory_mb)
        return ceil((needed + REUSED_MB + SNAKEMAKE_MB) * 1.5 ** (attempt - 1))

    def runtime(self, wildcards: Any, threads: int, attempt: int) -> int:
        """The time in minutes. It doubles at each retry, up to the queue's limit."""
        minutes = self.batch(wildcards.step).minutes(threads) * 2 ** (attempt - 1)
        return min(ceil(minutes), self.time_limit)


def _time_limit() -> int:
    """The longest job that the queue takes, in minutes."""
    text = os.environ.get(TIME_LIMIT_VARIABLE) or DEFAULT_TIME_LIMIT
    if not text.isdecimal() or int(text) <= MINIMUM_MINUTES:
        raise InputError(
            f"--time-limit must be a whole number of minutes above {MINIMUM_MINUTES}, not {text!r}"
        )
    return int(text)
