"""The object `jobs` in the process that holds the plan: which steps run, and in which jobs.

Snakemake builds its graph twice. In the first, trial graph, skyloom's rules have no inputs, so its
jobs are just the steps that the targets and the user's rules ask for by path. Each of those gets a
job of its own rule. Every other step that is out of date goes into a batch, which Snakemake sees as
one job with one empty output file. The second graph is the one that runs.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from functools import cache, cached_property
from math import inf
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from skyloom.engine.batches import Batch, check_time_limit, form_batches
from skyloom.engine.graph import Graph
from skyloom.engine.job_files import done_path
from skyloom.engine.places import INPUTS, RECEIPTS, WORKFLOW
from skyloom.engine.snakemake import internals
from skyloom.engine.snakemake.rule_jobs import Producers, RuleJobs
from skyloom.engine.specs import File, InputFile, Stored
from skyloom.engine.steps import Step
from skyloom.errors import InputError


class PlannedJobs(RuleJobs):
    """The jobs of a plan, as the main process of a run sees them."""

    def __init__(
        self, workflow: Any, rules: Any, graph: Graph, run_folder: Path, studies: Sequence[str]
    ) -> None:
        super().__init__(workflow, graph.places, run_folder, studies)
        self.rules = rules
        self.graph = graph
        self._has_batches = False
        self._targets: dict[Step, None] = {}
        """The steps that target rules, such as `all`, asked for in the trial graph."""
        self._forced: set[Step] = set()
        self._batches: dict[str, Batch] = {}
        self._done_file_of: dict[str, str] = {}
        """For each step in a batch, the output of that batch."""

    def use(self, graph: Graph) -> None:
        """Take the final plan, and mark the steps that are forced and all that depend on them."""
        self.graph = graph
        rules, files = internals.forced(self.workflow)
        if not rules and not files:
            return

        @cache
        def is_forced(step: Step) -> bool:
            is_named = self._rule_of(step) in rules or not files.isdisjoint(map(str, step.files))
            return is_named or any(map(is_forced, self.graph.needs(step)))

        self._forced = set(filter(is_forced, self.graph.steps.values()))

    def form_batches(self, trial_graph: Callable[[], list[Any]]) -> None:
        """Find the steps that must run, and group those that no one asks for by path."""
        self._has_batches = False
        by_path = [self._step(job.wildcards.step) for job in trial_graph() if self.owns(job.rule)]
        self._has_batches = True

        pending = self.graph.pending([*by_path, *self._targets], self._forced)
        is_cluster = internals.is_for_cluster(self.workflow)
        cores = self.workflow.cores or 1
        if is_cluster:
            check_time_limit(pending, cores, self.time_limit)

        separate = set(by_path)
        is_named = cache(lambda rule: internals.is_named_in_options(self.workflow, rule))
        free = [s for s in pending if s not in separate and not is_named(self._rule_of(s))]
        self._batches = {}
        self._done_file_of = {}
        for batch in form_batches(free, cores, self.time_limit if is_cluster else inf):
            if len(batch.steps) == 1:
                continue
            if is_cluster and internals.is_local(self.workflow, self._rule_of(batch.steps[0])):
                batch = Batch(f"{batch.name}-local", batch.steps)  # for the rule local_batch
            self._batches[batch.name] = batch
            done = str(done_path(self.run_folder, batch.name))
            self._done_file_of |= {step.name: done for step in batch.steps}

    def batches_to_run(self) -> dict[int, Batch]:
        """The steps of each of skyloom's jobs, by Snakemake's number for the job."""
        jobs = internals.jobs_to_run(self.workflow).items()
        return {n: self.batch(job.wildcards.step) for n, job in jobs if self.owns(job.rule)}

    def is_unplanned(self, path: str) -> bool:
        """Whether a path among the results is neither planned nor left from an earlier run."""
        name = path.removeprefix(f"{self.places.results}/")
        is_result = name != path and not name.startswith(RECEIPTS)
        # A stored suite that is run in its own folder reads the inputs that it was stored with.
        is_left = self.places.receipt_of(name).exists() and not name.startswith(f"{INPUTS}/")
        return is_result and not (name in self.graph.steps or is_left)

    def step_names(self, rule: str) -> list[str]:
        return [step.name for step in self.graph.steps.values() if step.rule == rule]

    def batch(self, name: str) -> Batch:
        return self._batches.get(name) or Batch(name, [self._step(name)])

    def all(self, *names: str) -> Callable[[Any], list[str]]:
        return lambda wildcards: self._ask_for(self._steps_of(names))

    def batch_needs(self, wildcards: Any) -> list[Any]:
        steps = self._batches[wildcards.step].steps
        return self._paths({file: None for step in steps for file in (*step.inputs, *step.after)})

    def inputs_of(self, name: str, allowed: Producers) -> dict[str, list[Any]]:
        step = self._step(name)
        must_run = self._is_outdated(step) if self._is_run else step in self._pending
        # A run need not look behind a finished step, but a drawing or a summary shows everything.
        if self._is_trial or (self._is_run and not must_run):
            return {}
        if must_run and name not in self._done_file_of and any(map(Path.exists, step.files)):
            internals.force_rerun(self.workflow, step.receipt_path)

        parts = {each.name: getattr(step.spec, each.name) for each in fields(step.spec)}  # type: ignore[arg-type]
        inputs = {}
        for field, part in (parts | {"checks": (parts.get("checks"), step.after)}).items():
            files = self.graph.keys.summarise(part).files
            self._check_producers(step, field, files, allowed)
            if paths := self._paths(files):
                # Modification times decide nothing, so no input may set off a finished step.
                inputs[field] = paths if must_run else list(map(ancient, paths))
        return inputs

    @property
    def _is_run(self) -> bool:
        return internals.is_run(self.workflow)

    @property
    def _is_trial(self) -> bool:
        """Whether Snakemake is building a trial graph, for this module or an earlier one."""
        return self._is_run and not self._has_batches

    def _paths(self, files: Iterable[File]) -> list[str]:
        """What Snakemake must wait for. In a run, that leaves out the files of finished steps."""
        paths = []
        for file in files:
            if isinstance(file, InputFile):
                # Snakemake would take a name with braces for a pattern.
                if file.sha256 and "{" not in str(file.path):
                    paths.append(str(file.path))
            elif file.step in self._done_file_of:
                paths.append(self._done_file_of[file.step])
            elif not self._is_run or self._is_outdated(self._step(file.step)):
                paths.append(file.location)
        return list(dict.fromkeys(paths))

    def _steps_of(self, names: Sequence[str]) -> list[Step]:
        steps = self.graph.steps.values()
        if names:
            return [step for step in steps if step.rule in names or _stage(step) in names]
        # The results that no other step needs lead to all the rest.
        needed = {file.step for step in steps for file in step.inputs if isinstance(file, Stored)}
        return [step for step in steps if step.is_result and step.name not in needed]

    def _ask_for(self, steps: Sequence[Step]) -> list[str]:
        """The paths by which a target rule asks for these steps."""
        if self._is_trial:
            self._targets |= dict.fromkeys(steps)
            return []
        if self._is_run:
            steps = list(filter(self._is_outdated, steps))
            if not steps:
                # Snakemake always runs a target that has no input, so give it one that exists.
                return [str(WORKFLOW / "Snakefile")]
        paths = (self._done_file_of.get(step.name) or step.receipt_location for step in steps)
        return list(dict.fromkeys(paths))

    def _step(self, name: str) -> Step:
        if name not in self.graph.steps:
            raise InputError(f"{name} is not an output of this suite; see `skyloom plan --all`")
        return self.graph.steps[name]

    def _rule_of(self, step: Step) -> Any:
        return internals.rule_named(self.rules, step.rule)

    def _is_outdated(self, step: Step) -> bool:
        return step in self._forced or self.graph.is_outdated(step)

    @cached_property
    def _pending(self) -> set[Step]:
        return set(self.graph.pending())

    def _check_producers(
        self, step: Step, field: str, files: Iterable[File], allowed: Producers
    ) -> None:
        """Stop if a rule does not describe the inputs that the plan gives it."""
        outputs = allowed.get(field, [])
        for file in () if outputs is None else files:
            if not any(output.match(str(file.path)) for output in outputs or ()):
                raise InputError(
                    f"the rule {step.rule} disagrees with the plan, which gives it {file.path} as "
                    f"'{field}'; list that input in its jobs.needs"
                )


def _stage(step: Step) -> str:
    """The folder of the step's job, in scripts/."""
    return step.spec.__module__.split(".")[-2]
