"""Everything that skyloom needs from Snakemake's internals.

Other modules use only Snakemake's logger and its plugin interface, the workflow's `cores`,
`main_snakefile` and `is_main_process`, and what a Snakefile can write: `rules`, `ancient`, `report`
and `unpack`. They pass the workflow, and its rules, to the functions here.

Ten methods are wrapped, each for the reason that its function gives:

    Workflow       execute, _prepare_dag
    DAG            register_running, check_and_touch_output
    OutputIndex    match_producers
    Rule           run_func
    Persistence    started, finished, incomplete, has_metadata

The handlers `onstart` and `onsuccess` cannot replace them, because they run neither in a module nor
when there is nothing to do. A profile cannot replace them, because a module cannot bring one. The
remaining functions read options and state that Snakemake does not show to a Snakefile.
"""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from snakemake.common.configfile import load_configfile
from snakemake.exceptions import InputFunctionException, WorkflowError

from skyloom.errors import InputError, describe

Owns = Callable[[Any], bool]
"""Tells whether a rule is one of skyloom's. The user's own rules are never affected."""


def around_run(workflow: Any, context: Callable[[], AbstractContextManager[None]]) -> None:
    """Wrap a run or a dry run, so that the lock is released however it ends."""

    def execute(original: Any, *arguments: Any, **options: Any) -> Any:
        with without_tracebacks(), context():
            try:
                return original(*arguments, **options)
            finally:
                _cancel_timers()

    _wrap(workflow, execute)


def before_dag(workflow: Any, action: Callable[[Callable[[], list[Any]]], None]) -> None:
    """Call `action` once the targets are known, but before Snakemake looks for jobs.

    Downloads and batches depend on the targets, which a Snakefile is not told. `action` may call
    its argument to build a trial graph, and so learn which files the targets ask for. Call this
    after the other functions that wrap methods, so that they apply to the trial graph too.
    """

    def _prepare_dag(original: Any, *arguments: Any, **options: Any) -> None:
        def trial() -> list[Any]:
            workflow.async_run(workflow.dag.init())
            jobs = list(workflow.dag.jobs)
            original(*arguments, **options)
            return jobs

        original(*arguments, **options)
        with without_tracebacks():
            action(trial)

    _wrap(workflow, _prepare_dag)


def before_jobs_start(workflow: Any, owns: Owns, action: Callable[[set[str]], None]) -> None:
    """Call `action` with the wildcards of those of skyloom's jobs that are about to start.

    Snakemake deletes the outputs of a job before it starts. A result that the user has edited must
    be set aside before that, even if a checkpoint asked for it late in the run.
    """

    def register_running(original: Any, jobs: set[Any]) -> None:
        if not runs_jobs(workflow):
            return original(jobs)
        with without_tracebacks():
            if any(owns(each.rule) for job in jobs if job.is_group() for each in job.jobs):
                raise InputError("skyloom batches its own jobs, so its rules cannot be in groups")
            action({job.wildcards.step for job in jobs if _is_own(job, owns)})
        return original(jobs)

    _wrap_for_each_dag(workflow, "dag", register_running)


def replace_shell(workflow: Any, owns: Owns, run: Callable[[list[str], str], bool]) -> None:
    """Give the command and the log of each local job to `run`, which says if it succeeded.

    A `run:` block cannot do this, as Snakemake starts a copy of itself for each. The shell stays
    where it has more to do: to enter a container or an environment, or to time a benchmark.
    """

    def run_func(_: Any, *arguments: Any) -> None:
        _input, _output, params, _wildcards, threads, _resources, log, *_ = arguments
        if not run([*params.command, str(threads)], log[0]):
            raise Refusal(f"the job failed; its log is {log[0]}")

    for rule in filter(owns, workflow.rules):
        if not (workflow.deployment_settings.deployment_method or rule.benchmark):
            _wrap(rule, run_func)


def leave_to_user(workflow: Any, owns: Owns, is_unplanned: Callable[[str], bool]) -> None:
    """Let the user have a path among the results that the plan does not contain.

    A wildcard constraint could say this only by listing up to a million paths.
    """

    def match_producers(original: Any, path: str) -> set[Any]:
        rules = original(path)
        theirs = {rule for rule in rules if not owns(rule)}
        return theirs if is_unplanned(path) and (theirs or Path(path).exists()) else rules

    _wrap_for_each_dag(workflow, "dag.output_index", match_producers)


def leave_bookkeeping_to_receipts(workflow: Any, owns: Owns) -> None:
    """Keep Snakemake from writing or heeding records of skyloom's jobs, and from touching files.

    Its records, including any that an earlier version left, would rerun a job whose key has not
    changed, and would mark the files of a killed job as incomplete. A new modification time would
    make skyloom read the file again to check it.
    """

    def started(original: Any, job: Any, *arguments: Any, **options: Any) -> None:
        if not _is_own(job, owns):
            original(job, *arguments, **options)

    async def finished(original: Any, job: Any) -> None:
        if not _is_own(job, owns):
            await original(job)

    async def incomplete(original: Any, job: Any) -> list[Any]:
        return [] if _is_own(job, owns) else await original(job)

    def has_metadata(original: Any, job: Any) -> bool:
        return not _is_own(job, owns) and original(job)

    async def check_and_touch_output(original: Any, job: Any, **options: Any) -> None:
        if _is_own(job, owns):
            options.update(no_touch=True, check_output_mtime=False)
        await original(job, **options)

    _wrap_for_each_dag(workflow, "persistence", started, finished, incomplete, has_metadata)
    _wrap_for_each_dag(workflow, "dag", check_and_touch_output)


def module_name(workflow: Any) -> str:
    """The name of the module that is being read, or an empty string."""
    return workflow.modifier.namespace or ""


def check_module(workflow: Any) -> None:
    """Refuse a module that is moved by a prefix, or is not imported whole."""
    modifier = workflow.modifier
    if modifier.path_modifier.prefix or modifier.path_modifier._prefix_replacements:
        raise InputError("a module's `prefix` is not supported; set the suite's `folders` instead")
    if modifier.rule_whitelist or set(modifier.rule_exclude_list or ()) - {"all"}:
        raise InputError(
            "skyloom's rules depend on one another; import them with `use rule * from`"
        )


def config_files(workflow: Any, config: Any) -> dict[str, Any]:
    """Read the configuration files, by path. There are none if a module has its own `config`."""
    modifier = workflow.modifier
    while modifier.parent_modifier:
        modifier = modifier.parent_modifier
    if config != modifier.globals["config"]:
        return {}
    return {os.path.relpath(file): load_configfile(file) for file in workflow.configfiles}


def refuse_unsupported_options(workflow: Any) -> None:
    """Raise an error for the options that cannot work with content keys and job files."""
    if workflow.touch:
        raise InputError("--touch is not supported: skyloom compares file contents, not times")
    if workflow.remote_execution_settings.immediate_submit:
        raise InputError("--immediate-submit is not supported: jobs need the main process running")


def is_run(workflow: Any) -> bool:
    """True for a run or a dry run, and False for a drawing, a summary or a report."""
    return bool(workflow.executor_plugin)


def runs_jobs(workflow: Any) -> bool:
    """True for a run, and False for a dry run, a drawing, a summary or a report."""
    return is_run(workflow) and not workflow.dryrun


def runs_locally(workflow: Any) -> bool:
    """Whether this process starts the jobs itself, on this machine."""
    return workflow.local_exec and workflow.is_main_process


def has_targets(workflow: Any) -> bool:
    """Whether the command line names any target."""
    return bool(workflow.dag_settings.targets)


def memory_limit(workflow: Any) -> int | None:
    """The value of --resources mem_mb, if it was given."""
    return workflow.global_resources.get("mem_mb").value


def limit_memory(workflow: Any, megabytes: int) -> None:
    """Let no more jobs run at once than fit in this much memory."""
    workflow.register_resource("mem_mb", megabytes)


def rule_named(rules: Any, name: str) -> Any:
    """The rule behind `rules.NAME`, which a module may have renamed."""
    try:
        return getattr(rules, name).rule
    except (AttributeError, WorkflowError):
        raise InputError(f"the plan has a step of {name}, but no rule has that name") from None


def is_for_cluster(workflow: Any) -> bool:
    """Whether jobs go to a queue. In a dry run, only the limit on jobs shows it."""
    return bool(workflow.resource_settings.nodes) if workflow.dryrun else not workflow.local_exec


def is_local(workflow: Any, rule: Any) -> bool:
    """Whether the jobs of a rule run on the submitting host."""
    return rule.name in workflow._localrules


def is_named_in_options(workflow: Any, rule: Any) -> bool:
    """Whether an option such as --set-threads applies to the rule, and would miss a batch."""
    dag = workflow.dag
    settings = workflow.resource_settings
    cuts_the_graph = dag.untilrules or dag.untilfiles or dag.omitrules or dag.omitfiles
    is_overridden = rule.name in (*settings.overwrite_threads, *settings.overwrite_resources)
    return bool(cuts_the_graph or workflow.dag_settings.allowed_rules or is_overridden)


def jobs_to_run(workflow: Any) -> dict[int, Any]:
    """The jobs that Snakemake will run, by the numbers that its log gives them."""
    return {workflow.dag.jobid(job): job for job in workflow.dag.needrun_jobs()}


def forced(workflow: Any) -> tuple[set[Any], set[str]]:
    """The rules and the files that --forceall, --forcerun and --force name."""
    return workflow.dag.forcerules, workflow.dag.forcefiles


def force_rerun(workflow: Any, output: Path) -> None:
    """Make Snakemake run the job of an output that exists but is out of date."""
    workflow.dag.forcefiles.add(str(output))


class Refusal(WorkflowError):  # type: ignore[misc]
    """An error with no traceback, since Snakemake prints the stack of every error."""

    __traceback__ = property(lambda _: None, lambda *_: None)


@contextmanager
def without_tracebacks() -> Iterator[None]:
    """Turn an error that the user can correct into a single message."""
    try:
        yield
    except InputFunctionException as error:
        cause = re.search("InputError: (.*)", str(error))
        if not cause:
            raise
        raise Refusal(f"skyloom: {cause[1]}") from None
    except (InputError, OSError) as error:
        raise Refusal(f"skyloom: {describe(error)}") from None


def _wrap(owner: Any, *wrappers: Callable[..., Any]) -> None:
    """Replace each method by the wrapper of its name, which gets the original as an argument."""
    for wrapper in wrappers:
        setattr(owner, wrapper.__name__, partial(wrapper, getattr(owner, wrapper.__name__)))


def _wrap_for_each_dag(workflow: Any, part: str, *wrappers: Callable[..., Any]) -> None:
    """Wrap the methods of an attribute of the workflow that Snakemake renews with each graph."""

    def _prepare_dag(original: Any, *arguments: Any, **options: Any) -> None:
        original(*arguments, **options)
        _wrap(attrgetter(part)(workflow), *wrappers)

    _wrap(workflow, _prepare_dag)


def _is_own(job: Any, owns: Owns) -> bool:
    return not job.is_group() and owns(job.rule)


def _cancel_timers() -> None:
    """The scheduler leaves a timer running, which would delay the exit by a second."""
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer) and "snakemake" in str(thread.function.__module__):
            thread.cancel()
